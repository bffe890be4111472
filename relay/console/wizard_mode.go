package console

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"outflow/protocol/api"
	"outflow/protocol/spec"
	"outflow/relay/console/ui"
	"outflow/relay/draft"
)

const modesAtOnce = 20

// advise asks the agent about entries, unless it has in this turn. Where it cannot say, the advice is empty.
func (w *wizard) advise(capture bool, entries ...int) func(entry int) api.TableAdvice {
	var names []string
	for _, entry := range entries {
		if _, known := w.advice[w.Table(entry)]; w.Single(entry) && !known {
			names = append(names, w.Table(entry))
		}
	}
	batches := slices.Collect(slices.Chunk(names, spec.MaxAdvised))
	if w.advice == nil {
		if w.advice = map[string]api.TableAdvice{}; len(batches) == 0 && capture {
			batches = append(batches, nil)
		}
	}
	for i := 0; i < len(batches) && w.noAdvice == nil; i++ {
		var advice api.Advice
		advice, w.noAdvice = w.Advise(w.r.Context(), spec.Advise{From: w.Job().From, Tables: batches[i], Capture: capture && w.noCapture == nil})
		w.noCapture = cmp.Or(w.noCapture, advice.NoCapture)
		for j, table := range advice.Tables {
			w.advice[batches[i][j]] = table
		}
	}
	return func(entry int) api.TableAdvice { return w.advice[w.Table(entry)] }
}

// changing returns the entries of tables that are not copied in full, from one up to another.
func (w *wizard) changing(from, below int) []int {
	return slices.DeleteFunc(numbers(from, min(below, len(w.Job().Tables))), func(entry int) bool { return w.Job().Settings(entry).Mode == spec.Full })
}

// takeModes adds suggestions to the page that was shown, or with a button that says so to all.
func (w *wizard) takeModes() {
	entries := w.changing(w.offset, w.offset+modesAtOnce)
	if w.verb == "trust" || w.verb == "rest" {
		entries = w.changing(0, spec.MaxTables)
	}
	if len(entries) == 0 {
		return
	}
	advice := w.advise(true, entries...)
	for _, entry := range entries {
		if w.Suggest(entry, advice(entry), w.verb == "trust"); w.verb == "rest" && w.noAdvice == nil && w.Problem(entry, advice(entry)) != nil {
			w.CopyInFull(entry)
		}
	}
}

// sameTables reports whether a saved job's tables are untouched. Its schedule can then be changed while its source is away.
func (w *wizard) sameTables() bool {
	saved, err := w.Service.Definition(w.r.Context(), w.Job().Name)
	if err != nil || saved.Definition.Copy == nil {
		return false
	}
	old, job := saved.Definition.Copy, w.Job()
	return old.From == job.From && reflect.DeepEqual(old.Tables, job.Tables) && reflect.DeepEqual(old.Defaults, job.Defaults)
}

func (w *wizard) checkMode() error {
	if entries := w.changing(0, spec.MaxTables); len(entries) > 0 && !w.sameTables() {
		advice := w.advise(true, entries...)
		for _, entry := range entries {
			w.Suggest(entry, advice(entry), false)
		}
		for _, entry := range entries {
			if w.Job().Settings(entry).Mode == spec.CDC && w.noCapture != nil {
				return w.noCapture.Err()
			}
			if err := w.Problem(entry, advice(entry)); err != nil {
				w.offset = entry - entry%modesAtOnce
				return fmt.Errorf("%s: %w", w.Label(entry), err)
			}
		}
	}
	return w.try(w.Unscheduled())
}

func (w *wizard) showMode() g.Node {
	modes := []choice{
		{value: spec.Full, label: "Everything", detail: "A full copy: each run reads all rows again. Simple, and right for small tables."},
		{value: spec.Incremental, label: "New and changed rows", detail: "An incremental copy: after the first run, it goes by a column such as updated_at."},
		{value: spec.CDC, label: "Every change, deletes too", detail: "Change capture: it reads the database's own log, and needs no such column."},
	}
	if w.Share() {
		modes[0].detail = "A full copy: each run reads all the files again."
		modes[1].label, modes[1].detail = "New and changed files", "An incremental copy: it remembers each file's name, size and time. A changed file replaces its earlier rows."
		return ui.Card("", nil, choices(w.Field("mode"), "Each run copies", modes[:2]))
	}
	entries := numbers(min(w.offset, w.Job().Entries()), min(w.offset+modesAtOnce, w.Job().Entries()))
	if w.Mode == spec.Full {
		entries = nil
	}
	advice := w.advise(true, entries...)
	if w.noCapture != nil {
		modes[2].mark = ui.Tag(ui.Warn, "Not available")
	}
	likely, stuck := false, false
	for _, entry := range entries {
		w.Suggest(entry, advice(entry), false)
		likely = likely || w.EntryField(entry, "watermark").Value == "" && draft.Likely(advice(entry)) != ""
		stuck = stuck || w.Problem(entry, advice(entry)) != nil
	}
	refused := w.Mode == spec.CDC && w.noCapture != nil
	return g.Group{
		ui.Card("", nil,
			choices(w.Field("mode"), "Each run copies", modes, redraws()),
			problem(w.noAdvice),
			g.If(refused && w.problem == nil, problem(w.noCapture.Err())),
			g.Iff(!refused && w.noCapture != nil, func() g.Node {
				return ui.Advice(ui.Capital(w.noCapture.Cause) + ". Choose the third mode to see what would allow it.")
			}),
			g.If(w.Mode == spec.CDC && !refused, tick(w.Field("follow"), "Keep running, and commit changes as they come. Otherwise a run catches up and ends."))),
		g.If(len(entries) > 0 && !refused, ui.Card("Tables", ui.Row(
			g.If(likely, ui.Button("Our application keeps them current: use the likely columns", ui.Plain, does("trust"))),
			g.If(stuck, ui.Button("Copy the undecided tables in full", ui.Plain, does("rest")))),
			g.If(w.Mode == spec.Incremental, ui.Advice("A watermark is a column that rises whenever a row is written. Each run reads on from its highest value, less the lookback.")),
			g.Map(entries, func(entry int) g.Node { return w.tableMode(entry, advice(entry)) }),
			turner(w.offset, modesAtOnce, w.Job().Entries()))),
	}
}

func (w *wizard) tableMode(entry int, advice api.TableAdvice) g.Node {
	settings := w.Job().Settings(entry)
	field := func(kind string) draft.Field { return w.EntryField(entry, kind) }
	writes := options("merge", "Keep one row for each key", "append", "Add each version as a row")
	if settings.Mode == spec.CDC {
		writes = options("merge", "Mirror the table", "history", "Keep each row's history", "append", "Keep a log of the changes")
	}
	if w.Format() != spec.Delta {
		writes = writes[len(writes)-1:]
	}
	incremental, changes := settings.Mode == spec.Incremental, settings.Mode != spec.Full
	return h.FieldSet(h.Class("table-mode"), h.Legend(g.Text(w.Label(entry))),
		g.If(w.Mode == spec.CDC && !incremental, tick(field("captured"), "Capture its changes; otherwise copy it in full", redraws())),
		h.Div(h.Class("fields"),
			g.If(w.Mode != spec.CDC || incremental, w.watermarkControl(entry, advice)),
			g.If(incremental, ui.Field("Lookback", "", input(field("lookback"), h.Placeholder("None")))),
			g.If(changes, ui.Field("In the lake", "", selection(field("write"), writes, redraws()))),
			g.If(changes && settings.Write.Keyed(), ui.Field("Key", "", input(field("key"), h.Placeholder(cmp.Or(strings.Join(advice.Key, ", "), "None")), redraws())))),
		g.If(incremental && settings.Write == spec.Merge, tick(field("deletes"), "Also remove rows that were deleted at the source, which takes a read of all keys in each run")),
		problem(advice.Unreadable.Err()),
		w.verdict(entry, advice),
	)
}

func (w *wizard) watermarkControl(entry int, advice api.TableAdvice) g.Node {
	field := w.EntryField(entry, "watermark")
	if !w.Single(entry) {
		return ui.Field("Watermark", "", input(field, h.Placeholder("updated_at"), redraws()))
	}
	var offered []ui.Option
	if field.Value == "" {
		offered = options("", "Choose…")
	}
	finds := map[api.Finds]string{api.AllChanges: " (finds every change)", api.LikelyChanges: " (likely)", api.NewRows: " (new rows only)"}
	for _, watermark := range advice.Watermarks {
		offered = append(offered, ui.Option{Value: draft.ColumnChoice(watermark.Column), Label: watermark.Column + finds[watermark.Finds]})
	}
	return ui.Field("Watermark", "", selection(field, append(offered, options(draft.InFull, "None: copy it in full")...), redraws()))
}

// verdict says what an entry's settings would miss, or why they would not work.
func (w *wizard) verdict(entry int, advice api.TableAdvice) g.Node {
	settings := w.Job().Settings(entry)
	watermark, known := w.Watermark(entry, advice)
	switch err, undecided := w.Problem(entry, advice), settings.Mode == spec.Incremental && settings.Watermark == ""; {
	case undecided && draft.Likely(advice) != "":
		return ui.Notice(ui.Warn, h.P(ui.Mono(draft.Likely(advice)), g.Text(" is the likely watermark. "+reliance(advice.Watermarks[0]))))
	case undecided && len(advice.Columns) > 0:
		return ui.Notice(ui.Warn, say("No column is known to change whenever a row does. If rows are only ever added, one that finds new rows will do. Otherwise copy the table in full."))
	case undecided:
		return ui.Notice(ui.Warn, say("Name a column that rises whenever a row is written."))
	case err != nil:
		return problem(err)
	case !known:
		return nil
	}
	tone, lookback := ui.Warn, ""
	switch {
	case watermark.Late == "":
	case settings.Lookback == "":
		lookback = " It needs a lookback, such as " + watermark.Lookback + ", since " + watermark.Late + "."
	default:
		lookback = " Each run looks back " + settings.Lookback + " for late rows, since " + watermark.Late + ". None is doubled; one that comes later still is missed."
	}
	if watermark.Safe() && (watermark.Late == "" || settings.Lookback != "") {
		tone = ui.Good
	}
	return ui.Notice(tone, h.P(g.Text(reliance(watermark)+lookback)))
}

func reliance(watermark api.Watermark) string {
	switch {
	case watermark.Safe():
		return "The database sets this column whenever a row is written, so it finds every new and changed row."
	case watermark.Finds == api.AllChanges:
		return "The database sets it whenever a row is written, but rows can come late. " + watermark.Unbound.Fix
	case watermark.Finds == api.NewRows:
		return "This column finds new rows only: later changes to a row are missed."
	}
	return "The database is not known to set it, so a change is found only if whoever writes the row also raises this column."
}
