package docs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"outflow/internal/client"
	"outflow/test/rig"
	"outflow/test/testenv"
)

// terminal types a page's commands into bash, with this test's addresses in place of the page's.
type terminal struct {
	*testing.T
	*rig.Rig
	exports string
}

func newTerminal(t *testing.T) *terminal {
	r, err := rig.New(t.TempDir(), rig.Programs(t))
	must(t, err)
	return &terminal{T: t, Rig: r, exports: "export PATH=" + r.Bin + ":$PATH\n"}
}

var staysUp = regexp.MustCompile(`^outflow( relay|-agent) run `)

// enter returns what a line prints. A relay or an agent is left running, as if in a terminal of its own.
func (term *terminal) enter(line, input string) string {
	term.Helper()
	line, _, _ = strings.Cut(line, "#")
	if line = strings.TrimSpace(line); strings.HasPrefix(line, "export ") {
		term.exports += line + "\n"
		return ""
	}
	if strings.HasPrefix(line, "outflow relay run") {
		line += " --listen " + term.Listen + " --api-listen " + term.API
	}
	if staysUp.MatchString(line) {
		line = "exec " + line
	}
	log, err := os.CreateTemp(term.Dir, "output")
	must(term.T, err)
	defer log.Close()
	printed := func() string {
		text, _ := os.ReadFile(log.Name())
		return string(text)
	}
	command := testenv.Bind(exec.Command("bash", "-eo", "pipefail", "-c", term.exports+line))
	command.Dir, command.Stdin, command.Stdout, command.Stderr = term.Dir, strings.NewReader(input), log, log
	if strings.HasPrefix(line, "exec ") {
		must(term.T, command.Start())
		term.Cleanup(func() { _ = command.Process.Kill(); _ = command.Wait() })
		testenv.Eventually(term, line+" has started", func() bool { return regexp.MustCompile("relay ready|connected to the relay").MatchString(printed()) })
	} else if err := command.Run(); err != nil {
		term.Fatalf("%s: %v\n%s", line, err, printed())
	}
	return printed()
}

func scriptUnder(t *testing.T, name, anchor string) (lines []string) {
	for _, b := range blocksIn("sh", readPage(t, name)) {
		if b.anchor == anchor {
			lines = slices.AppendSeq(lines, strings.Lines(b.text))
		}
	}
	return lines
}

var joinToken = regexp.MustCompile(`ofj1_\S+`)

func TestTheFirstCopyRunsAsWritten(t *testing.T) {
	term, db := newTerminal(t), testenv.New(t, testenv.Postgres)
	db.RequirePasswords()
	db.Do(fmt.Sprintf(`CREATE SCHEMA sales; CREATE TABLE private (id int);
		CREATE TABLE sales.orders (id int PRIMARY KEY, updated_at timestamptz); INSERT INTO sales.orders VALUES (1, '2020-01-01Z'), (2, '2020-01-02Z');
		CREATE USER %[1]s PASSWORD 'sesame'; GRANT USAGE ON SCHEMA sales TO %[1]s; GRANT SELECT ON sales.orders, private TO %[1]s`, db.Name))
	var token string
	for _, line := range scriptUnder(t, "README.md", "your-first-copy") {
		line = strings.NewReplacer("relay.example.com:8443", term.Listen, "reader@db1/erp", db.Name+"@"+db.Server.Address+"/"+db.Name, "TOKEN", token).Replace(line)
		token += joinToken.FindString(term.enter(line, "sesame\n"))
	}
	const ids = "result = sorted(deltalake.DeltaTable(path).to_pyarrow_table()['id'].to_pylist())"
	if landed := testenv.Python(t, term.Lake("bronze/sales/orders"), ids); landed != "[1, 2]" {
		t.Errorf("the lake has %s", landed)
	}

	// The guide to incremental copies goes on from there.
	db.Do("INSERT INTO sales.orders VALUES (3, '2020-01-03Z')")
	for _, line := range scriptUnder(t, "docs/incremental.md", "incremental-copies") {
		term.enter(line, "")
	}
	if landed := testenv.Python(t, term.Lake("bronze/sales/orders"), ids); landed != "[1, 2, 3]" {
		t.Errorf("the lake has %s", landed)
	}

	config, err := client.LoadConfig(filepath.Join(term.Relay.Dir, "client.yaml"))
	must(t, err)
	checkScrape(t, testenv.NewVisitor(t, config.Address).Gets(200, "GET /metrics", "", "Authorization", "Bearer "+config.Token).Body)
}

// The end-to-end tests check the example's tables. This checks its instructions.
func TestTheMedallionExampleRunsAsWritten(t *testing.T) {
	term, db := newTerminal(t), testenv.New(t, testenv.Postgres)
	must(t, os.CopyFS(term.Dir, os.DirFS(filepath.Join(testenv.Root(), "examples", "medallion"))))
	term.enter("export PATH="+filepath.Dir(testenv.DuckDB(t))+":"+testenv.Cached("readers", "bin")+":$PATH", "")
	term.enter("sed -i 's|postgres://localhost/shop|"+db.URL+"|' agent/agent.yaml && touch -d yesterday agent/drop/*", "")
	var printed string
	for _, line := range scriptUnder(t, "examples/medallion/README.md", "bronze-to-gold") {
		if strings.HasPrefix(line, "createdb") {
			db.Do(term.enter("cat shop.sql", ""))
		} else {
			printed = term.enter(line, "")
		}
	}
	if shown := blocksIn("", readPage(t, "examples/medallion/README.md"))[0].text; printed != shown {
		t.Errorf("the last command prints:\n%s", printed)
	}
}
