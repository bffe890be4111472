package docs_test

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"outflow/agent/config"
	"outflow/certs/secret"
	"outflow/protocol/spec"
	"outflow/relay"
)

// settingsFiles says which guides explain the keys at and below each path; the longest path that fits counts.
var settingsFiles = []struct {
	title  string
	of     reflect.Type
	guides map[string]string
}{
	{"agent.yaml", reflect.TypeFor[config.File](), map[string]string{
		"": "agent network vault", "connections": "agent shares", "connections.NAME.credentials": "vault", "vault": "vault", "proxy": "network", "limits.bandwidth_windows": "network",
	}},
	{"relay.yaml", reflect.TypeFor[relay.File](), map[string]string{
		"": "relay", "state": "deployment", "destinations": "relay lakes", "sources": "relay", "notifications": "triggers", "issuer": "certificates",
		"certificate_lifetime": "certificates", "certificate_grace": "certificates", "vault": "vault",
		"websocket": "network", "api": "access", "alerts": "monitoring", "retention": "monitoring", "sql": "sql", "commands": "commands",
		"endpoints": "commands", "lineage": "lineage",
	}},
	{"A copy", reflect.TypeFor[spec.SavedCopy](), map[string]string{
		"": "jobs definitions change-capture verify monitoring", "to": "jobs writing-files", "to.csv": "writing-files", "to.avro": "writing-files",
		"defaults": "jobs incremental", "defaults.where": "jobs", "defaults.columns": "jobs", "defaults.bigquery": "bigquery", "files": "files", "files.read": "reading-files",
		"verify": "verify", "parameters": "definitions", "triggers": "triggers",
	}},
	{"A pipeline", reflect.TypeFor[spec.Pipeline](), map[string]string{
		"": "pipelines", "steps.sql": "sql", "steps.command": "commands", "steps.http": "commands",
	}},
}

// section is the keys that one mapping takes.
type section struct {
	path string
	keys []setting
}

// setting is a key, which several sections have if they embed its struct.
type setting struct {
	in  reflect.Type
	key string
}

// sections walks a type as the YAML decoder does. A struct has a section only where it first occurs.
func sections(path string, t reflect.Type, seen map[reflect.Type]bool) []*section {
	for ; t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map; t = t.Elem() {
		if t.Kind() == reflect.Map {
			path += ".NAME"
		}
	}
	if t.Kind() != reflect.Struct || seen[t] || t.NumField() == 1 && t.Field(0).Tag.Get("shorthand") != "" {
		return nil
	}
	seen[t] = true
	all := []*section{{path: path}}
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "" || key == "-" || field.Tag.Get("hidden") != "" {
			continue
		}
		in := t
		if last := len(field.Index) - 1; last > 0 {
			in = t.FieldByIndex(field.Index[:last]).Type
		}
		if in.Kind() == reflect.Pointer {
			in = in.Elem()
		} else if in == reflect.TypeFor[relay.KeyPair]() { // each listener's guide explains its own
			in = t
		}
		all[0].keys = append(all[0].keys, setting{in, key})
		all = append(all, sections(strings.TrimPrefix(path+"."+key, "."), field.Type, seen)...)
	}
	return all
}

func allSections() (byFile [][]*section) {
	seen := map[reflect.Type]bool{reflect.TypeFor[secret.Ref](): true}
	for _, file := range settingsFiles {
		byFile = append(byFile, sections("", file.of, seen))
	}
	return byFile
}

// explanation finds a key in the guides that have its path: at the head of a table's row if it can, or else in a sentence,
// or in an example. A key at the top of a settings file is best shown by an example.
func explanation(t *testing.T, path string, guides map[string]string) place {
	key, covered := path[strings.LastIndex(path, ".")+1:], path
	for guides[covered] == "" {
		covered = covered[:max(strings.LastIndex(covered, "."), 0)]
	}
	inSpan, inBlock := regexp.MustCompile(`(^|[.{ ])`+key+`($|:)`), regexp.MustCompile(`\b`+key+`:`)
	var tops, rows, sentences, examples []place
	for guide := range strings.FieldsSeq(guides[covered]) {
		p := readPage(t, "docs/"+guide+".md")
		for _, l := range p.prose {
			if l.header != "" && slices.ContainsFunc(spans(firstCell(l.text)), inSpan.MatchString) {
				rows = append(rows, l.place)
			} else if slices.ContainsFunc(spans(l.text), inSpan.MatchString) {
				sentences = append(sentences, l.place)
			}
		}
		for _, b := range blocksIn("yaml", p) {
			if (b.isOf("relay.yaml") || b.isOf("agent.yaml")) && strings.Contains(b.text, "\n"+path+":") {
				tops = append(tops, b.place)
			} else if inBlock.MatchString(b.text) {
				examples = append(examples, b.place)
			}
		}
	}
	at := cmp.Or(slices.Concat(tops, rows, sentences, examples)...)
	if at == (place{}) {
		t.Errorf("the setting %s is in none of the guides %s", path, guides[covered])
	}
	return at
}

func settingsPage(t *testing.T) string {
	page := "# Settings\n\nEvery key that Outflow reads, each with a link to the guide that explains it. `NAME` is a name of your choice. " +
		"A mapping that several places take, such as `vault` or `read`, is listed at the first. " +
		"A secret is written `{env: NAME}`, `{file: PATH}` or [`{vault: \"PATH#FIELD\"}`](../vault.md).\n"
	explained := map[setting]place{}
	for i, all := range allSections() {
		page += "\n## " + settingsFiles[i].title + "\n" + table("under", "keys")
		for _, s := range all {
			var links []string
			for _, k := range s.keys {
				if explained[k] == (place{}) {
					explained[k] = explanation(t, strings.TrimPrefix(s.path+"."+k.key, "."), settingsFiles[i].guides)
				}
				links = append(links, fmt.Sprintf("[`%s`](../%s#%s)", k.key, strings.TrimPrefix(explained[k].page, "docs/"), explained[k].anchor))
			}
			page += row(strings.ReplaceAll(code(s.path), "``", "the top"), strings.Join(links, ", "))
		}
	}
	return page
}

var (
	tableOfKeys = regexp.MustCompile("^\\|(key|setting|under `|in `relay.yaml`|in the step)")
	keyInTable  = regexp.MustCompile(`^([a-z_]+)($|:)`)
	keyInText   = regexp.MustCompile(`^\{?([a-z_]+): `)
)

func TestEverySettingInTheManualIsOneThatTheCodeReads(t *testing.T) {
	known := map[string]bool{"env": true, "file": true}
	for _, s := range slices.Concat(allSections()...) {
		for _, k := range s.keys {
			known[k.key] = true
		}
	}
	for _, p := range manual(t) {
		for _, l := range p.prose {
			check := func(text string, pattern *regexp.Regexp) {
				for _, span := range spans(text) {
					if key := pattern.FindStringSubmatch(span); key != nil && !known[key[1]] {
						t.Errorf("%s: there is no setting `%s`", l.place, key[1])
					}
				}
			}
			if check(l.text, keyInText); tableOfKeys.MatchString(l.header) {
				check(firstCell(l.text), keyInTable)
			}
		}
	}
}
