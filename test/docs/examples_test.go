package docs_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"outflow/test/rig"
)

// A YAML block is a part of the file that its first line names, or else of a job.
func TestEveryYAMLBlockIsTakenByItsProgram(t *testing.T) {
	bin, blocks := rig.Programs(t), blocksIn("yaml", manual(t)...)
	if len(blocks) < 50 {
		t.Errorf("only %d blocks were found", len(blocks))
	}
	away := standInForTheWorld(t, blocks)
	for _, b := range blocks {
		t.Run(b.String(), func(t *testing.T) {
			r, err := rig.New(t.TempDir(), bin)
			must(t, err)
			defer r.Close()
			switch {
			case b.isOf("relay.yaml"):
				checkRelaySettings(t, r, b.text, away)
			case b.isOf("agent.yaml"):
				checkAgentSettings(t, r, b.text, away)
			default:
				must(t, os.WriteFile(filepath.Join(r.Dir, "vars.yaml"), []byte("{agent: plant, lake: lake}"), 0o600))
				succeeds(t, r.Command(wholeJob(b.text), "outflow", "validate", "-f", "-", "--vars", "vars.yaml"))
			}
		})
	}
}

func succeeds(t *testing.T, result rig.Result) string {
	t.Helper()
	if result.Status != 0 {
		t.Fatalf("exit status %d: %s%s", result.Status, result.Out, result.Err)
	}
	return result.Out
}

// standIn takes the place of every other machine, and hangs up.
type standIn struct {
	address string
	calls   atomic.Int64
}

var secretVariable = regexp.MustCompile(`\{env: (\w+)\}`)

// standInForTheWorld sets the variables that the examples name, and those that keep the programs on loopback.
func standInForTheWorld(t *testing.T, blocks []block) *standIn {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	away := &standIn{address: listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			away.calls.Add(1)
			_ = conn.Close()
		}
	}()
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "AWS_EC2_METADATA_SERVICE_ENDPOINT"} {
		t.Setenv(name, "http://"+away.address)
	}
	t.Setenv("GCE_METADATA_HOST", away.address)
	for _, b := range blocks {
		for _, variable := range secretVariable.FindAllStringSubmatch(b.text, -1) {
			t.Setenv(variable[1], "http://"+away.address+"/a-secret-or-a-web-hook")
		}
	}
	return away
}

var (
	absolutePath = regexp.MustCompile(`([ =]|file://)/(etc|opt|srv|data)/[\w./-]+`)
	namedFile    = regexp.MustCompile(`\b(key: \{file|file|ca|sslrootcert|certificate|key|trusted_root|program)(?:: |=)([\w./-]+)`)
	namedFolder  = regexp.MustCompile(`(?:\bdir: |conf_dir=)([\w./-]+)`)
	dialledHost  = regexp.MustCompile(`\b(db\.internal|vault\.corp|db\d(\.corp\.example)?|files1|sftp\.partner\.example)(:\d+)?`)
)

// localise moves an example's paths into dir and makes its files there. All but secrets hold a certificate and its key.
func localise(t *testing.T, text, dir string, away *standIn) string {
	text = absolutePath.ReplaceAllStringFunc(dialledHost.ReplaceAllString(text, away.address), func(match string) string {
		start := len(absolutePath.FindStringSubmatch(match)[1])
		return match[:start] + dir + match[start:]
	})
	inDir := func(name string) string { return filepath.Join(dir, strings.TrimPrefix(name, dir)) }
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	must(t, err)
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	certified := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), private...)
	for _, match := range namedFile.FindAllStringSubmatch(text, -1) {
		content := certified
		switch match[1] {
		case "file":
			content = []byte("a-secret")
		case "key: {file":
			content = private
		}
		must(t, os.MkdirAll(filepath.Dir(inDir(match[2])), 0o700))
		must(t, os.WriteFile(inDir(match[2]), content, 0o700))
	}
	for _, match := range namedFolder.FindAllStringSubmatch(text, -1) {
		must(t, os.CopyFS(inDir(match[1]), os.DirFS("testdata/hadoop")))
	}
	return text
}

// checkRelaySettings starts a relay. One that needs its state or Vault for that must get as far as calling them.
func checkRelaySettings(t *testing.T, r *rig.Rig, text string, away *standIn) {
	needsServer := dialledHost.MatchString(text)
	if strings.Contains(text, "{vault: ") && !needsServer {
		text += "vault: {address: \"https://vault.corp:8200\", token: {file: /etc/outflow/vault-token}}\n"
	}
	must(t, os.WriteFile(filepath.Join(r.Relay.Dir, "relay.yaml"), []byte(localise(t, text, r.Relay.Dir, away)), 0o600))
	before := away.calls.Load()
	if err := r.Start(r.Listen); err != nil && (!needsServer || away.calls.Load() == before) {
		t.Error(err)
	}
}

// checkAgentSettings has an agent try each connection to a server, which must get as far as calling it or Vault.
func checkAgentSettings(t *testing.T, r *rig.Rig, text string, away *standIn) {
	must(t, os.WriteFile(filepath.Join(r.Dir, "agent.yaml"), []byte(localise(t, text, r.Dir, away)), 0o600))
	var connections []struct{ Name, URL string }
	must(t, json.Unmarshal([]byte(succeeds(t, r.Command("", "outflow-agent", "connection", "list", "--json", "--data-dir", r.Dir))), &connections))
	for _, c := range connections {
		if strings.HasPrefix(c.URL, "file:") || strings.HasPrefix(c.URL, "sqlite:") {
			continue
		} else if !strings.Contains(c.URL, away.address) {
			t.Fatalf("add the host of %s to dialledHost", c.URL)
		}
		before := away.calls.Load()
		if result := r.Command("", "outflow-agent", "connection", "test", c.Name, "--data-dir", r.Dir); away.calls.Load() == before {
			t.Error(result.Out, result.Err)
		}
	}
}

var (
	usedParameter = regexp.MustCompile(`params\.(\w+)`)
	earlierStep   = regexp.MustCompile(`after: \{?(\w+)`)
)

// wholeJob puts around an example what a job needs besides.
func wholeJob(text string) string {
	has := func(key string) bool { return strings.Contains("\n"+text, "\n"+key+":") }
	lacking := func(key, value string) {
		if !has(key) {
			text += key + ": " + value + "\n"
		}
	}
	indented := "    " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n    ") + "\n"
	switch {
	case has("- name"):
		text = "steps:\n" + indented
		for _, step := range earlierStep.FindAllStringSubmatch(text, -1) {
			text += "    - {name: " + step[1] + ", wait: 1s}\n"
		}
	case has("read"):
		text = "files:\n  - match: sales.txt\n" + indented
	case has("add_columns"), has("query"):
		text = "tables:\n  - as: orders\n" + indented
		if !strings.Contains(text, "query:") {
			text += "    name: sales.orders\n"
		}
	}
	parameters := map[string]bool{}
	var declared string
	for _, used := range usedParameter.FindAllStringSubmatch(text, -1) {
		if !parameters[used[1]] {
			parameters[used[1]], declared = true, declared+fmt.Sprintf("%s: a, ", used[1])
		}
	}
	lacking("name", "example")
	lacking("parameters", "{"+strings.TrimSuffix(declared, ", ")+"}")
	if !has("steps") {
		lacking("from", "{agent: plant, connection: erp}")
		lacking("to", "{destination: lake}")
		if !has("files") {
			lacking("tables", "[{name: sales.orders}]")
		}
	}
	return text
}
