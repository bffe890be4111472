package docs_test

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"outflow/relay/access"
	"outflow/relay/api"
	"outflow/relay/service"
	"outflow/test/testenv"
)

var update = flag.Bool("update", false, "write the pages under docs/reference")

func TestTheReferenceIsCurrent(t *testing.T) {
	for name, write := range map[string]func(*testing.T) string{
		"outflow.md":       func(t *testing.T) string { return commandsPage(tree(t, "outflow")) },
		"outflow-agent.md": func(t *testing.T) string { return commandsPage(tree(t, "outflow-agent")) },
		"api.md":           apiPage, "metrics.md": metricsPage, "settings.md": settingsPage,
	} {
		t.Run(name, func(t *testing.T) {
			path, text := filepath.Join(testenv.Root(), "docs", "reference", name), "<!-- Written from the code by `make generate`. -->\n\n"+write(t)
			if *update {
				must(t, os.WriteFile(path, []byte(text), 0o644))
			}
			if written, _ := os.ReadFile(path); string(written) != text {
				t.Errorf("docs/reference/%s is stale. Run: make generate", name)
			}
		})
	}
}

var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "_", `\_`, "$", `\$`)

// plain keeps Markdown from reading anything into a text but its code spans.
func plain(text string) string {
	pieces := strings.Split(text, "`")
	for i := 0; i < len(pieces); i += 2 {
		pieces[i] = markup.Replace(pieces[i])
	}
	return strings.Join(pieces, "`")
}

func row(cells ...string) string {
	for i := range cells {
		cells[i] = strings.ReplaceAll(cells[i], "|", `\|`)
	}
	return "| " + strings.Join(cells, " | ") + " |\n"
}

func table(headings ...string) string {
	return "\n" + row(headings...) + strings.Repeat("|---", len(headings)) + "|\n"
}

func code(words ...string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func commandsPage(root *cobra.Command) string {
	commands := slices.DeleteFunc(family(root), func(c *cobra.Command) bool { return !c.Runnable() || c.Parent().Name() == "completion" })
	var page strings.Builder
	fmt.Fprintf(&page, "# %s\n\n%s. [The command line](../cli.md) has what all commands share.\n", root.Name(), root.Short)
	page.WriteString(table("command", "does"))
	for _, c := range commands {
		page.WriteString(row(fmt.Sprintf("[`%s`](#%s)", strings.TrimPrefix(c.CommandPath(), root.Name()+" "), anchorOf(c.CommandPath())), plain(c.Short)))
	}
	for _, c := range commands {
		fmt.Fprintf(&page, "\n## %s\n\n```\n%s %s\n```\n\n%s\n", c.CommandPath(), c.Parent().CommandPath(), c.Use, plain(cmp.Or(c.Long, c.Short+".")))
		var rows string
		c.Flags().VisitAll(func(f *pflag.Flag) { rows += flagRow(f) })
		if rows != "" {
			page.WriteString(table("flag", "default", "meaning") + rows)
		}
		if c.Example != "" {
			fmt.Fprintf(&page, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(c.Example), "\n  ", "\n"))
		}
	}
	return page.String()
}

func flagRow(f *pflag.Flag) string {
	if f.Hidden {
		return ""
	}
	names := []string{"--" + f.Name}
	if kind := strings.TrimRight(f.Value.Type(), "0123456789"); kind != "bool" {
		names[0] += " " + cmp.Or(map[string]string{"int": "N", "uint": "N", "duration": "DURATION"}[kind], "VALUE")
	}
	if f.Shorthand != "" {
		names = append(names, "-"+f.Shorthand)
	}
	var usual string
	switch {
	case f.Name == "data-dir": // what the flag says depends on what is installed here
		usual = "the installed service's; otherwise required"
	case f.Annotations[cobra.BashCompOneRequiredFlag] != nil:
		usual = "required"
	case !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue):
		usual = code(f.DefValue)
	}
	return row(code(names...), usual, plain(f.Usage))
}

type operation struct {
	OperationID access.Action
	Summary     string
	Parameters  []struct{ Name, In string }
}

// operations returns what /openapi.json describes, by path and method.
func operations(t *testing.T) map[string]map[string]operation {
	reply := httptest.NewRecorder()
	api.New(new(service.Service), new(access.Guard)).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/openapi.json", nil))
	var description struct {
		Paths map[string]map[string]operation
	}
	must(t, json.Unmarshal(reply.Body.Bytes(), &description))
	return description.Paths
}

func apiPage(t *testing.T) string {
	page := "# API routes\n\nEach route needs a token with at least its [role](../access.md#roles). The relay's `/openapi.json` has the bodies and replies, " +
		"and [The command line](../cli.md#the-api) a first call.\n\nThe same port serves [`/metrics`](metrics.md) to any role, " +
		"[`/healthz` and `/readyz`](../monitoring.md#health-and-readiness) to anyone, and stores' [notifications](../triggers.md#notifications).\n" +
		table("route", "does", "query or header", "role", "audited as")
	paths := operations(t)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		for _, method := range slices.Sorted(maps.Keys(paths[path])) {
			o := paths[path][method]
			var parameters, action []string
			for _, p := range o.Parameters {
				if p.In != "path" {
					parameters = append(parameters, p.Name)
				}
			}
			role, audited, _ := o.OperationID.Rule()
			if audited {
				action = []string{string(o.OperationID)}
			}
			page += row(code(strings.ToUpper(method)+" "+path), plain(o.Summary), code(parameters...), string(role), code(action...))
		}
	}
	return page
}

var (
	mentionedRoute = regexp.MustCompile(`^(GET|POST|PUT|DELETE) (/v1/[^?]*)`)
	pathParameter  = regexp.MustCompile(`\{\w+\}`)
)

func TestEveryRouteThatIsMentionedExists(t *testing.T) {
	var routes []string
	for path, methods := range operations(t) {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+pathParameter.ReplaceAllString(path, "[^/]+"))
		}
	}
	exists := regexp.MustCompile("^(" + strings.Join(routes, "|") + ")$")
	for _, p := range manual(t) {
		for _, l := range p.prose {
			for _, span := range spans(l.text) {
				if route := mentionedRoute.FindString(span); route != "" && !exists.MatchString(route) {
					t.Errorf("%s: there is no route %s", l.place, route)
				}
			}
		}
	}
}
