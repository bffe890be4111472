package ui

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// Charts place things by percentages, so they fill any width and their text keeps its size.

// Unit is what a chart measures.
type Unit struct {
	Format func(float64) string
	// steps are the factors between its larger and larger units.
	steps []float64
}

// The units.
var (
	InNumbers = Unit{Format: Rough}
	InBytes   = Unit{func(n float64) string { return Bytes(int64(n)) }, []float64{1024, 1024, 1024, 1024}}
	InSeconds = Unit{Seconds, []float64{60, 60, 24}}
)

// ceiling returns a round value that is at least the highest, and whose half is round too.
func (u Unit) ceiling(highest float64) float64 {
	if highest <= 0 {
		return 2
	}
	base := 1.0
	for _, step := range u.steps {
		if highest < base*step {
			break
		}
		base *= step
	}
	base *= math.Pow(10, math.Floor(math.Log10(highest/base)))
	for _, factor := range []float64{2, 4, 6, 8} {
		if highest <= base*factor {
			return base * factor
		}
	}
	return base * 10
}

// Part is a share of a bar.
type Part struct {
	Tone  Tone
	Value float64
}

// Bar is one bar of a chart, whose parts are stacked.
type Bar struct {
	At    time.Time
	Parts []Part
	// Title is shown under the pointer, and Address is where a click leads, if anywhere.
	Title, Address string
}

// Bars draws bars at equal distances, oldest first.
func Bars(label string, unit Unit, bars []Bar) g.Node {
	if len(bars) == 0 {
		return nil
	}
	var highest float64
	for _, bar := range bars {
		var sum float64
		for _, part := range bar.Parts {
			sum += part.Value
		}
		highest = max(highest, sum)
	}
	const fewest = 16 // so that a few bars are not huge
	top, slots := unit.ceiling(highest), max(len(bars), fewest)
	width := 1 / float64(slots)
	var marks g.Group
	for i, bar := range bars {
		left, y := float64(slots-len(bars)+i)*width, 1.0
		shapes := g.Group{tooltip(bar.Title), rect("hover", left, 0, width, 1)}
		for _, part := range bar.Parts {
			if part.Value > 0 {
				height := max(part.Value/top, 0.015)
				y -= height
				shapes = append(shapes, rect("mark "+string(part.Tone), left+width*0.15, y, width*0.7, height))
			}
		}
		if bar.Address == "" {
			marks = append(marks, g.El("g", shapes))
		} else {
			marks = append(marks, h.A(h.Href(bar.Address), h.TabIndex("-1"), shapes))
		}
	}
	times := []time.Time{bars[0].At, bars[len(bars)/2].At, bars[len(bars)-1].At}
	if len(bars) < fewest {
		times = times[2:]
	}
	return chart(label, unit, top, times, marks)
}

// Point is a value at a time.
type Point struct {
	At    time.Time
	Value float64
}

// Area draws a value over time. It needs two points.
func Area(label string, unit Unit, points []Point) g.Node {
	if len(points) < 2 {
		return nil
	}
	var highest float64
	for _, point := range points {
		highest = max(highest, point.Value)
	}
	first, last := points[0].At, points[len(points)-1].At
	top, span := unit.ceiling(highest), max(last.Sub(first), 1)
	var line strings.Builder
	var tips g.Group
	width := 1 / float64(len(points)-1)
	for _, point := range points {
		x := float64(point.At.Sub(first)) / float64(span)
		fmt.Fprintf(&line, "%.2f,%.2f ", 100*x, 100-100*point.Value/top)
		left := max(x-width/2, 0)
		tips = append(tips, rect("hover", left, 0, min(x+width/2, 1)-left, 1, tooltip(unit.Format(point.Value)+", after "+Duration(point.At.Sub(first)))))
	}
	return chart(label, unit, top, []time.Time{first, first.Add(span / 2), last}, g.Group{
		h.SVG(g.Attr("viewBox", "0 0 100 100"), g.Attr("preserveAspectRatio", "none"),
			g.El("polygon", h.Class("area"), g.Attr("points", "0,100 "+line.String()+"100,100")),
			g.El("polyline", h.Class("line"), g.Attr("points", line.String()))),
		tips,
	})
}

func chart(label string, unit Unit, top float64, times []time.Time, marks g.Node) g.Node {
	style, layout := "minute", "Jan 2 15:04"
	if len(times) > 1 && times[len(times)-1].Sub(times[0]) < time.Hour {
		style, layout = "second", time.TimeOnly
	}
	levels := []float64{1, 0.5, 0}
	return h.Div(h.Class("chart"),
		h.Div(h.Class("y"), g.Map(levels, func(level float64) g.Node { return h.Span(g.Text(unit.Format(top * level))) })),
		h.SVG(h.Role("img"), h.Aria("label", label),
			g.Map(levels, func(level float64) g.Node {
				return g.El("line", h.Class("grid"), g.Attr("x2", "100%"), percent("y1", level), percent("y2", level))
			}),
			marks),
		h.Div(h.Class("x"), g.Map(times, func(t time.Time) g.Node {
			return h.Time(machineTime(t), h.Data("local", style), g.Text(t.UTC().Format(layout)))
		})),
	)
}

// Legend names a chart's tones by their statuses.
func Legend[S ~string](statuses ...S) g.Node {
	return h.Div(h.Class("legend"), g.Map(statuses, func(status S) g.Node {
		return h.Span(h.Class(string(ToneOf(status))), g.Text(Capital(string(status))))
	}))
}

// Progress is a track that is filled to a share of its length.
func Progress(label string, tone Tone, share float64) g.Node { return Span(label, tone, 0, share) }

// Span is a track that is filled between two shares of its length.
func Span(label string, tone Tone, from, to float64) g.Node {
	const least = 0.006
	from, to = min(max(from, 0), 1-least), min(to, 1)
	return h.SVG(h.Class("track"), h.Role("img"), h.Aria("label", label), tooltip(label),
		g.If(to > 0, rect("mark "+string(tone), from, 0, max(to-from, least), 1)))
}

// rect is a rectangle, in shares of its drawing.
func rect(class string, x, y, width, height float64, children ...g.Node) g.Node {
	return g.El("rect", h.Class(class), percent("x", x), percent("y", y), percent("width", width), percent("height", height), g.Group(children))
}

// tooltip names the shape that it is in.
func tooltip(text string) g.Node { return g.El("title", g.Text(text)) }

func percent(name string, share float64) g.Node {
	return g.Attr(name, strconv.FormatFloat(100*share, 'f', 2, 64)+"%")
}
