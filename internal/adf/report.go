package adf

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"outflow/internal/fault"
)

// Status is how well an object came over.
type Status string

// The statuses.
const (
	Converted Status = "converted"
	Differs   Status = "converted with a difference"
	NeedsWork Status = "needs work"
)

// Report tells what became of each of the factory's objects.
type Report struct {
	Objects []Finding `json:"objects"`
	Secrets []Secret  `json:"secrets"`
	Queries []Query   `json:"queries"`
}

// Finding is what became of one object. An activity is named after its pipeline and a slash.
type Finding struct {
	Kind   string   `json:"kind"`
	Name   string   `json:"name"`
	Status Status   `json:"status"`
	Became string   `json:"became,omitempty"`
	Notes  []string `json:"notes,omitempty"`
}

// Secret is an environment variable that must be set, for the program that reads a file.
type Secret struct {
	Variable string `json:"variable"`
	File     string `json:"file"`
	Holds    string `json:"holds"`
}

// Query is SQL for which a connection has `queries: true`.
type Query struct {
	Activity   string `json:"activity"`
	Connection string `json:"connection"`
	SQL        string `json:"sql"`
}

// remarks gather on an object while it is converted.
type remarks struct {
	// refusal is why it cannot be converted at all.
	refusal           string
	work, differences []string
	became            []string
	query             *Query
}

func addOnce(list *[]string, format string, arguments ...any) {
	if text := fmt.Sprintf(format, arguments...); !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

func (r *remarks) refuse(format string, arguments ...any) {
	r.refusal = cmp.Or(r.refusal, fmt.Sprintf(format, arguments...))
}

func (r *remarks) needs(format string, arguments ...any) { addOnce(&r.work, format, arguments...) }

func (r *remarks) differs(format string, arguments ...any) {
	addOnce(&r.differences, format, arguments...)
}

// leftOver reports the settings that have a value, and are not among those that were heeded or that only tune speed.
func (r *remarks) leftOver(settings object, known string) {
	for _, key := range settings.keys() {
		if !isBlank(settings[key]) && settings[key] != false && !slices.Contains(strings.Fields("type "+strings.ToLower(known)), strings.ToLower(key)) {
			r.differs("The setting `%s` was not carried over.", key)
		}
	}
}

func (r *remarks) finding(kind, name string) Finding {
	f := Finding{Kind: kind, Name: name, Status: Converted, Became: strings.Join(r.became, ", "), Notes: slices.Concat(r.work, r.differences)}
	switch {
	case r.refusal != "":
		f.Status, f.Notes = NeedsWork, []string{r.refusal}
	case len(r.work) > 0:
		f.Status = NeedsWork
	case len(r.differences) > 0:
		f.Status = Differs
	}
	return f
}

// sentence returns an error as the report words it.
func sentence(err error) string {
	cause, remedy := fault.Parts(err)
	first := []rune(cause + ".")
	first[0] = unicode.ToUpper(first[0])
	return strings.TrimSpace(string(first) + " " + strings.ReplaceAll(remedy, "\n", " "))
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (im *importer) report() Report {
	report := Report{Objects: slices.Clone(im.factory.problems), Secrets: append([]Secret{}, im.settings.secrets...), Queries: []Query{}}
	for _, r := range im.factory.resources {
		if im.notes[r] == nil {
			im.remarkOnUnused(r)
		}
		report.Objects = append(report.Objects, im.notes[r].finding(r.kind, r.name))
		if p := im.pipelines[r]; p != nil {
			for _, a := range p.ordered {
				report.Objects = append(report.Objects, a.finding(kindActivity, p.name+"/"+a.name))
				if a.query != nil && a.refusal == "" {
					report.Queries = append(report.Queries, Query{p.name + "/" + a.name, a.query.Connection, a.query.SQL})
				}
			}
		}
	}
	for _, name := range im.factory.globals.keys() {
		r := remarks{became: []string{"vars." + name}}
		if holdsSecret(im.factory.globals[name]) {
			r.became = nil
			r.differs("It holds a secret, so it is not in vars.yaml. Connections and endpoints that used it take a secret of their own.")
		}
		report.Objects = append(report.Objects, r.finding(kindGlobal, name))
	}
	return report
}

func (im *importer) remarkOnUnused(r *resource) {
	switch notes := im.remarksOn(r); {
	case r.kind == kindRuntime && r.object.kind() == "selfhosted":
		notes.became = []string{"agent " + agentName(r.name)}
	case r.kind == kindRuntime && r.get("typeProperties", "ssisProperties") == nil:
		notes.became = []string{"agent " + relayAgent}
	case r.kind == kindService && r.object.kind() == "azurekeyvault":
		notes.differs("Outflow does not read Key Vault. Each secret that was kept there is an environment variable, listed under Secrets.")
	case r.kind == kindService && serviceKinds[r.object.kind()] == "":
		notes.refuse("Outflow cannot connect to %s.", r.text("type"))
	case r.kind == kindService || r.kind == kindDataset:
		notes.differs("No converted activity uses it, so nothing was written for it.")
	default:
		notes.refuse("Outflow has nothing in place of this %s.", r.kind)
	}
}

// Count returns how many objects have a status.
func (r Report) Count(status Status) int { return len(r.with(status)) }

func (r Report) with(status Status) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Objects), func(f Finding) bool { return f.Status != status })
}

const nextSteps = `
1. Fill in each ` + unknown + `, and set the environment variables under Secrets.
2. Merge ` + "`agents/NAME.yaml`" + ` into that agent's agent.yaml, and ` + "`relay.yaml`" + ` into the relay's. Restart the relay.
3. Run ` + "`outflow apply -f jobs --vars vars.yaml`, and try each job with `outflow run NAME`" + `.
4. Stop a trigger in the factory, and start it here with ` + "`outflow resume NAME`" + `.

The manual's page "Coming from Data Factory" has the differences that hold for every job.
`

func (r Report) markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# Import from Data Factory\n\nConverted: %d. Converted with a difference: %d. Needing work: %d.\n%s",
		r.Count(Converted), r.Count(Differs), r.Count(NeedsWork), nextSteps)
	table := func(title, header string, rows [][]string) {
		if len(rows) > 0 {
			fmt.Fprintf(&text, "\n## %s\n\n| %s |\n|%s\n", title, header, strings.Repeat("---|", len(rows[0])))
		}
		for _, row := range rows {
			for _, cell := range row {
				text.WriteString("| " + strings.ReplaceAll(fault.OneLine(cell), "|", `\|`) + " ")
			}
			text.WriteString("|\n")
		}
	}
	findings := func(status Status, columns int) (rows [][]string) {
		for _, f := range r.with(status) {
			rows = append(rows, []string{f.Kind, f.Name, f.Became, strings.Join(f.Notes, " ")}[:columns])
		}
		return rows
	}
	var secrets, queries [][]string
	for _, s := range r.Secrets {
		secrets = append(secrets, []string{"`" + s.Variable + "`", s.File, s.Holds})
	}
	for _, q := range r.Queries {
		queries = append(queries, []string{q.Activity, q.Connection, "`` " + q.SQL + " ``"})
	}
	table("Needs work", "kind | name | became | why", findings(NeedsWork, 4))
	table("Secrets", "variable | for | holds", secrets)
	table("Queries, which need `queries: true`", "activity | connection | query", queries)
	table("Converted with a difference", "kind | name | became | difference", findings(Differs, 4))
	table("Converted", "kind | name | became", findings(Converted, 3))
	return text.String()
}
