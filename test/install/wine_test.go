//go:build linux

package install

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"outflow/installer/service"
	"outflow/test/rig"
	"outflow/test/testenv"
)

// windows is a Wine prefix, and a relay beside it on loopback.
type windows struct {
	*testing.T
	*rig.Rig
	wine, prefix string
}

const (
	program     = `C:\Program Files\Outflow\outflow-agent.exe`
	serviceKey  = `HKLM\SYSTEM\CurrentControlSet\Services\outflow-agent`
	eventKey    = `HKLM\SYSTEM\CurrentControlSet\Services\EventLog\Application\outflow-agent`
	windowsRows = 5000
	shopOnDrive = "connections: {shop: {url: 'sqlite:///C:/shop.db'}}\n"
)

func startWine(t *testing.T) *windows {
	w := &windows{T: t, wine: testenv.Wine(t), prefix: t.TempDir()}
	server := testenv.Bind(w.tool("wineserver64", "--foreground", "--persistent"))
	must(t, server.Start())
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(w.events())
		}
		execute(t, w.tool("wineserver64", "--kill")) // this prefix's server, and its processes
		_ = server.Wait()
	})
	// Services inherit the first process's output, where Wine prints what they send to the event log.
	log, err := os.Create(filepath.Join(w.prefix, "events.log"))
	must(t, err)
	defer log.Close()
	first := w.command("cmd", "/c", "exit") // Wine boots by itself; wineboot would start a second service manager
	first.Stderr = log
	must(t, first.Run())
	succeed(t, exec.Command("x86_64-w64-mingw32-gcc", "-shared", "-o", w.path("windows/system32/bcryptprimitives.dll"), "testdata/prng.c"))

	bin := release(t, "stage", "outflow", older, "linux_amd64")
	w.Rig, err = rig.New(t.TempDir(), bin)
	must(t, err)
	t.Cleanup(w.Close)
	must(t, w.Start(w.Listen))
	return w
}

func (w *windows) tool(name string, args ...string) *exec.Cmd {
	command := exec.Command(filepath.Join(w.wine, name), args...)
	command.Env = []string{
		"WINEPREFIX=" + w.prefix, "HOME=" + w.prefix, "WINESERVER=" + filepath.Join(w.wine, "wineserver64"),
		"WINEDEBUG=fixme-all,+eventlog", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=",
	}
	return command
}

func (w *windows) command(line ...string) *exec.Cmd { return w.tool("wine64", line...) }

func (w *windows) path(onDrive string) string { return filepath.Join(w.prefix, "drive_c", onDrive) }

func (w *windows) data(name string) string { return w.path("ProgramData/outflow-agent/" + name) }

func (w *windows) events() string {
	return strings.Join(regexp.MustCompile(`.*ReportEventW.*`).FindAllString(read(w.T, filepath.Join(w.prefix, "events.log")), -1), "\n")
}

func (w *windows) agent() service.Status {
	w.Helper()
	return status(w.T, w.command(program, "status", "--json"))
}

func (w *windows) msiexec(action, version string, properties ...string) *exec.Cmd {
	// Each build has a product code of its own, so the one that was installed is kept.
	name := "agent-" + version + ".msi"
	if !w.has(name) {
		must(w.T, os.Link(release(w.T, "", "outflow-agent", version, "windows_amd64.msi"), w.path(name)))
	}
	return w.command(append([]string{"msiexec", action, `C:\` + name, "/qn"}, properties...)...)
}

func (w *windows) has(onDrive string) bool {
	_, err := os.Stat(w.path(onDrive))
	return !errors.Is(err, fs.ErrNotExist)
}

func (w *windows) copies(table string) {
	w.Helper()
	eventually(w.T, "the relay knows the connection", func() bool { return w.Outflow("tables", "plant/shop").Status == 0 })
	if result := w.Outflow("copy", "plant/shop", "lake", "-t", "orders", "--as", table); result.Status != 0 {
		w.Fatal(result)
	}
	holdsEachRowOnce(w.T, w.Lake(table), windowsRows)
}

// The steps are one installation's life, so each needs those before it.
func TestMSIUnderWine(t *testing.T) {
	t.Parallel()
	w := startWine(t)
	for _, step := range []struct {
		name string
		run  func(*windows)
	}{
		{"a bad token installs nothing", (*windows).refuseABadToken},
		{"it installs silently and copies", (*windows).install},
		{"it stays up with no relay", (*windows).startWithoutTheRelay},
		{"bad settings are logged", (*windows).breakSettings},
		{"an upgrade keeps the identity", (*windows).upgrade},
		{"it uninstalls cleanly", (*windows).uninstall},
		{"an archive's program installs itself", (*windows).installFromArchive},
		{"it takes a proxy, a root and an account", (*windows).installBehindAProxy},
		{"a held file is waited for", (*windows).testRenames},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(&windows{t, w.Rig, w.wine, w.prefix}) }) {
			return
		}
	}
}

func (w *windows) refuseABadToken() {
	if execute(w.T, w.msiexec("/i", older, "TOKEN=nonsense")).Status == 0 {
		w.Fatal("msiexec reported success")
	}
	exits(w.T, 1, w.command("reg", "query", serviceKey))
}

func (w *windows) install() {
	write(w.T, w.path("join token.txt"), "\ufeff"+strings.TrimSpace(w.Outflow("agent", "token", "plant").Out)+"\r\n")
	write(w.T, w.path("install.cmd"), `msiexec /i C:\agent-`+older+`.msi /qn TOKEN_FILE="C:\join token.txt"`+"\r\n")
	succeed(w.T, w.command("cmd", "/c", `C:\install.cmd`))
	if now := w.agent(); now.State != service.Running || now.Account != `NT SERVICE\outflow-agent` {
		w.Fatal(now)
	}
	underLimit(w.T, w.path("Program Files/Outflow/outflow-agent.exe"))
	succeed(w.T, w.command("reg", "query", serviceKey), `"`+program+`" run --service`, "Start    REG_DWORD    0x2")
	succeed(w.T, w.command("reg", "query", eventKey), "EventCreate.exe")
	shop(w.T, w.path("shop.db"), windowsRows)
	write(w.T, w.data("agent.yaml"), shopOnDrive)
	w.copies("first")
}

func (w *windows) startWithoutTheRelay() {
	succeed(w.T, w.command(program, "stop"), "is stopped")
	w.Relay.Kill()
	succeed(w.T, w.command(program, "start"), "is running")
	process := w.agent().Process
	eventually(w.T, "the outage is logged", func() bool { return strings.Contains(w.events(), "no contact with the relay") })
	must(w.T, w.Relay.Start())
	if w.copies("second"); w.agent().Process != process {
		w.Fatal("the service did not stay up")
	}
}

func (w *windows) breakSettings() {
	succeed(w.T, w.command(program, "stop"))
	write(w.T, w.data("agent.yaml"), "conections: {}\n")
	exits(w.T, 1, w.command(program, "start"), "agent.yaml", "conections")
	mentions(w.T, w.events(), "conections")
	write(w.T, w.data("agent.yaml"), shopOnDrive)
	succeed(w.T, w.command(program, "start"), "is running")
}

func (w *windows) upgrade() {
	identity := read(w.T, w.data("identity.json"))
	succeed(w.T, w.msiexec("/i", newer))
	succeed(w.T, w.command(program, "version"), newer)
	mentions(w.T, w.events(), "version="+newer)
	if w.copies("third"); read(w.T, w.data("identity.json")) != identity {
		w.Fatal("the upgrade changed the identity")
	}
	if execute(w.T, w.msiexec("/i", older)).Status == 0 {
		w.Fatal("an older release replaced a newer one")
	}
}

func (w *windows) uninstall() {
	succeed(w.T, w.msiexec("/x", newer))
	exits(w.T, 1, w.command("reg", "query", serviceKey))
	exits(w.T, 1, w.command("reg", "query", eventKey))
	if w.has("Program Files/Outflow") || !w.has("ProgramData/outflow-agent/identity.json") {
		w.Fatal("the program should be gone, and the identity kept")
	}
}

func (w *windows) installFromArchive() {
	unpacked := filepath.Join(dist(w.T), "stage", "outflow-agent_"+newer+"_windows_amd64", "outflow-agent.exe")
	exits(w.T, 2, w.command(unpacked, "install", "--account", `PLANT\absent`), "cannot find the account")
	succeed(w.T, w.command(unpacked, "install"), "is running", "enrolled as plant")
	succeed(w.T, w.command(unpacked, "install", "--account", "LocalSystem"), "is running", "LocalSystem")
	w.copies("fourth")
	succeed(w.T, w.command(program, "uninstall"), "is not installed")
}

func (w *windows) installBehindAProxy() {
	squid := testenv.StartSquid(w.T, testenv.BasicSquid, nil)
	write(w.T, w.path("root.pem"), read(w.T, squid.Root))
	properties := []string{
		"TOKEN=" + strings.TrimSpace(w.Outflow("agent", "token", "plant").Out), "PROXY=http://svc@" + squid.Address,
		`PROXY_PASSWORD_FILE=C:\password.txt`, `TRUSTED_ROOT=C:\root.pem`, "ACCOUNT=LocalSystem",
	}
	write(w.T, w.path("password.txt"), "wrong")
	mentions(w.T, execute(w.T, w.msiexec("/i", newer, properties...)).Err, "The installation failed", "refused the sign-in")
	write(w.T, w.path("password.txt"), testenv.ProxyPassword)
	succeed(w.T, w.msiexec("/i", newer, properties...))
	succeed(w.T, w.command(program, "status"), "LocalSystem")
	mentions(w.T, read(w.T, w.data("agent.yaml")), squid.Address, "trusted_root")
	w.copies("fifth")
	succeed(w.T, w.msiexec("/x", newer))
}

func (w *windows) testRenames() {
	build := exec.Command("go", "test", "-c", "-trimpath", "-o", w.path("atomicfile.exe"), "outflow/internal/atomicfile")
	build.Env = append(os.Environ(), "GOOS=windows", "CGO_ENABLED=0")
	succeed(w.T, build)
	succeed(w.T, w.command(`C:\atomicfile.exe`, "-test.v"), "PASS: TestReplaceWaits", "PASS: TestReplaceGivesUp")
}
