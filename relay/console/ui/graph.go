package ui

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"
)

// Box is a node of a graph.
type Box struct {
	// ID is what arrows call it.
	ID, Title, Note string
	// Icon defaults to that of the tone.
	Icon    string
	Tone    Tone
	Address string
	Current bool
}

// Arrow leads from one box to another. One that names a box that is not there is left out.
type Arrow struct {
	From, To, Label string
	Tone            Tone
}

// Graph draws boxes in columns, so that arrows lead to the right. It scrolls if it is too wide.
func Graph(label string, boxes []Box, arrows []Arrow) g.Node {
	longest := 0
	for _, box := range boxes {
		longest = max(longest, utf8.RuneCountInString(box.Title), utf8.RuneCountInString(box.Note)*5/6+1)
	}
	width := min(max(longest, 16), 26)*letterWidth + textIndent + 8
	plan := arrange(boxes, arrows, width)
	return h.Div(h.Class("graph"), h.TabIndex("0"), h.Role("group"), h.Aria("label", label),
		h.SVG(number("width", plan.width), number("height", plan.height),
			g.Map(plan.routes, func(r route) g.Node { return r.draw(width) }),
			g.Map(plan.spots[:len(boxes)], func(s *spot) g.Node { return s.draw(width) })))
}

// Text cannot be measured here, so it is cut by a generous width for a letter, and clipped as well.
const letterWidth, textIndent = 7, 36

func (s *spot) draw(width int) g.Node {
	box, icon := s.box, s.box.Icon
	if icon == "" {
		icon = string(box.Tone)
	}
	letters := (width - textIndent - 8) / letterWidth
	shapes := g.Group{
		h.Class("box " + string(box.Tone)), g.If(box.Current, h.Aria("current", "true")),
		g.Attr("transform", fmt.Sprintf("translate(%d %d)", s.x, s.y-boxHeight/2)),
		tooltip(box.Title + "\n" + box.Note),
		g.El("rect", number("width", width), number("height", boxHeight), number("rx", 8)),
		g.El("g", g.Attr("transform", "translate(12 18)"), g.El("path", h.Class("icon icon-"+icon), g.Attr("d", icons[icon]))),
		h.SVG(number("x", textIndent), number("width", width-textIndent-4), number("height", boxHeight),
			g.El("text", number("y", 23), g.Text(Shorten(box.Title, letters))),
			g.El("text", h.Class("note"), number("y", 39), g.Text(Shorten(box.Note, letters*6/5)))),
	}
	if box.Address == "" {
		return g.El("g", shapes)
	}
	return h.A(h.Href(box.Address), shapes)
}

func (r route) draw(width int) g.Node {
	const head = 6
	x, y := r.through[0].x+width, r.through[0].y
	line := fmt.Sprintf("M%d %d", x, y)
	for i, next := range r.through[1:] {
		line += fmt.Sprintf("C%d %d %d %d %d %d", x+columnGap/2, y, next.x-columnGap/2, next.y, next.x-head, next.y)
		if x, y = next.x, next.y; i < len(r.through)-2 {
			x += width
			line += fmt.Sprintf("H%d", x)
		}
	}
	return g.El("g", h.Class("arrow "+string(r.Tone)), tooltip(r.Label),
		g.El("path", g.Attr("d", line)),
		g.El("polygon", g.Attr("points", fmt.Sprintf("%d,%d %d,%d %d,%d", x, y, x-head-1, y-4, x-head-1, y+4))))
}

func number(name string, value int) g.Node { return g.Attr(name, strconv.Itoa(value)) }
