//go:build linux

package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"outflow/installer/service"
	"outflow/test/testenv"
)

// container is a booted Debian whose only network is its own loopback.
type container struct {
	*testing.T
	root, init string
}

func boot(t *testing.T) *container {
	c := &container{T: t, root: filepath.Join(t.TempDir(), "root")}
	succeed(t, exec.Command("cp", "-a", testenv.DebianRoot(t), c.root))
	console, err := os.Create(c.root + ".log")
	must(t, err)
	defer console.Close()
	machine := exec.Command("systemd-nspawn", "--boot", "--directory", c.root, "--machine", fmt.Sprint("outflow-test-", os.Getpid()), "--private-network",
		"--register=no", "--keep-unit", "--link-journal=no", "--resolv-conf=off", "--console=pipe", "--bind-ro", dist(t)+":/dist")
	machine.Env = append(os.Environ(), "SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1")
	machine.Stdout, machine.Stderr = console, console
	machine.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM} // which shuts it down
	must(t, machine.Start())
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(read(t, console.Name()), execute(t, c.shell("journalctl --no-pager -n 60 -u 'outflow-*'")).Out)
		}
		_ = machine.Process.Signal(syscall.SIGTERM)
		_ = machine.Wait()
	})
	eventually(t, "the container has booted", func() bool {
		for child := range strings.FieldsSeq(read(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", machine.Process.Pid))) {
			if name, _ := os.ReadFile("/proc/" + child + "/comm"); string(name) == "systemd\n" {
				c.init = child
			}
		}
		return c.init != "" && execute(t, c.shell("systemctl is-active multi-user.target")).Status == 0
	})
	return c
}

func (c *container) shell(script string) *exec.Cmd {
	// Without a target nsenter refuses, so nothing can run outside the container.
	command := exec.Command("nsenter", "--target", c.init, "--all", "--root", "--wd", "sh", "-ec", script)
	command.Env = []string{"PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "OUTFLOW_CONFIG=/var/lib/outflow-relay/client.yaml"}
	return command
}

func (c *container) do(script string, words ...string) string {
	c.Helper()
	return succeed(c.T, c.shell(script), words...)
}

func (c *container) path(inside string) string { return filepath.Join(c.root, inside) }

func (c *container) agent() service.Status {
	c.Helper()
	return status(c.T, c.shell("outflow-agent status --json"))
}

func (c *container) deb(program, version string) string {
	return "/dist/" + filepath.Base(release(c.T, "", program, version, "linux_amd64.deb"))
}

func (c *container) number(script, pattern string) float64 {
	c.Helper()
	text := c.do(script)
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if found == nil {
		c.Fatalf("%s is not in:\n%s", pattern, text)
	}
	number, err := strconv.ParseFloat(found[1], 64)
	must(c.T, err)
	return number
}

const (
	agentDir   = "/var/lib/outflow-agent"
	linuxRows  = 60_000
	connection = `connections:
  shop: {url: "sqlite:///srv/shop.db"}
  locked: {url: "sqlite:///root/shop.db"}
  erp: {url: "postgres://reader@127.0.0.1:1/erp", password: {env: ERP_PASSWORD}}
`
)

// The steps are one installation's life, so each needs those before it.
func TestDebsUnderSystemd(t *testing.T) {
	t.Parallel()
	c := boot(t)
	for _, step := range []struct {
		name string
		run  func(*container)
	}{
		{"the relay serves on port 443", (*container).installRelay},
		{"a failed installation leaves nothing", (*container).refuseBadInstallations},
		{"the agent installs with one command", (*container).installAgent},
		{"the agent is small", (*container).measure},
		{"both are sandboxed and watched", (*container).checkUnits},
		{"connections are tried as the service", (*container).connectAsTheService},
		{"a run survives a stop and an upgrade", (*container).interruptARun},
		{"bad settings are named", (*container).breakSettings},
		{"the account and the identity can change", (*container).changeAccountAndIdentity},
		{"both uninstall cleanly", (*container).uninstall},
		{"an archive's program installs itself", (*container).installFromArchive},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(&container{t, c.root, c.init}) }) {
			return
		}
	}
}

func (c *container) installRelay() {
	c.do("dpkg -i " + c.deb("outflow", older))
	c.do("outflow relay install --listen 127.0.0.1:443", "outflow-relay is running")
	write(c.T, c.path("/var/lib/outflow-relay/relay.yaml"), "destinations: {lake: {url: 'file:///srv/lake'}}")
	c.do("install -d -o outflow-relay /srv/lake; outflow relay install")
	c.do("systemctl cat outflow-relay", "--listen=127.0.0.1:443")
}

func (c *container) refuseBadInstallations() {
	c.do("dpkg -i "+c.deb("outflow-agent", older), "outflow-agent install --token")
	exits(c.T, 2, c.shell("outflow-agent install"), "needs a join token")
	exits(c.T, 2, c.shell("outflow-agent install --token nonsense"), "token")
	exits(c.T, 2, c.shell("outflow-agent install --token nonsense --account absent"), `no user named "absent"`)
	exits(c.T, 3, c.shell("runuser -u nobody -- outflow-agent install --token nonsense"), "sudo")
	exits(c.T, 2, c.shell("outflow-agent start"), "outflow-agent install")
	c.do("test ! -e " + agentDir + "; test ! -e /etc/systemd/system/outflow-agent.service; ! id outflow-agent")
}

func (c *container) installAgent() {
	c.do("outflow agent token plant >/root/token; umask 077; outflow-agent install --token $(cat /root/token)", "outflow-agent is running", "enrolled as plant")
	identity := read(c.T, c.path(agentDir+"/identity.json"))
	c.do("outflow-agent install --token-file /root/token", "outflow-agent is running")
	exits(c.T, 2, c.shell("outflow-agent install --token nonsense"))
	if now := c.agent(); now.State != service.Running || read(c.T, c.path(agentDir+"/identity.json")) != identity {
		c.Fatal("installing again did not leave the agent as it was:", now)
	}
	c.do(fmt.Sprintf("stat -c %%U /proc/%d; systemctl is-enabled outflow-agent", c.agent().Process), "outflow-agent\nenabled")
	c.do("runuser -u nobody -- outflow-agent status; ! runuser -u nobody -- ls "+agentDir, "is running")
}

func (c *container) measure() {
	underLimit(c.T, c.path("/usr/bin/outflow-agent"))
	eventually(c.T, "the agent is connected", func() bool {
		return strings.Contains(c.do(fmt.Sprint("journalctl _PID=", c.agent().Process)), "connected to the relay")
	})
	time.Sleep(6 * time.Second) // idle, over one heartbeat
	resident := c.number(fmt.Sprintf("cat /proc/%d/status", c.agent().Process), `VmRSS:\s*(\d+)`) / 1024
	if c.Logf("the agent idles in %.1f MiB", resident); resident >= 30 {
		c.Error("it must stay under 30 MiB")
	}
}

func (c *container) checkUnits() {
	for _, unit := range []string{"outflow-agent", "outflow-relay"} {
		c.do("systemd-analyze verify " + unit + ".service")
		exposure := c.number("systemd-analyze security "+unit, `Overall exposure level for \S+ ([\d.]+)`)
		if c.Logf("%s has the exposure %.1f", unit, exposure); exposure > 2.5 {
			c.Error("it must be at most 2.5")
		}
		ping := func() string { return c.do("systemctl show --value -p WatchdogTimestampMonotonic " + unit) }
		first := ping()
		eventually(c.T, unit+" answers the watchdog", func() bool { return ping() != first })
	}
}

func (c *container) connectAsTheService() {
	shop(c.T, c.path("/srv/shop.db"), linuxRows)
	c.do("cp /srv/shop.db /root/")
	write(c.T, c.path(agentDir+"/agent.yaml"), connection)
	eventually(c.T, "the relay knows the connections", func() bool { return strings.Contains(c.do("outflow agent list"), "shop") })
	c.do("outflow tables plant/shop", "orders")
	mentions(c.T, execute(c.T, c.shell("outflow tables plant/locked")).Err, "permission denied")
	mentions(c.T, execute(c.T, c.shell("outflow tables plant/erp")).Err, "ERP_PASSWORD is not set")
	c.do("umask 077; echo ERP_PASSWORD=secret >" + agentDir + "/service.env; outflow-agent stop; outflow-agent start")
	mentions(c.T, execute(c.T, c.shell("outflow tables plant/erp")).Err, "refused")
	c.do("outflow-agent connection add again sqlite:///srv/shop.db; outflow-agent connection list", "again")
	eventually(c.T, "the service has read what root wrote", func() bool { return execute(c.T, c.shell("outflow tables plant/again")).Status == 0 })
}

func (c *container) interruptARun() {
	upgrade, identity := c.deb("outflow-agent", newer), read(c.T, c.path(agentDir+"/identity.json"))
	limit := func(bandwidth string) {
		write(c.T, c.path(agentDir+"/agent.yaml"), connection+"limits: {bandwidth: "+bandwidth+"}")
	}
	limit("50kB/s")
	run, err := execute(c.T, c.shell("outflow copy plant/shop lake -t orders --as orders --write append --detach --json")).Run()
	must(c.T, err)
	underWay := func() {
		sent := func() float64 { return c.number("cat /proc/net/dev", `lo:\s*(\d+)`) }
		goal := sent() + 150e3
		testenv.Eventually(c.T, "the copy is under way", func() bool { time.Sleep(time.Second); return sent() > goal })
		c.do("outflow runs show "+run.ID, "running")
	}
	underWay()
	c.do("outflow-agent stop; systemctl show -p Result outflow-agent", "is stopped", "Result=success")
	c.do("outflow-agent start")
	underWay()
	c.do("dpkg -i " + upgrade)
	c.do(fmt.Sprintf("/proc/%d/exe version", c.agent().Process), newer)
	limit("100MB/s")
	c.do("outflow runs show --wait " + run.ID)
	if holdsEachRowOnce(c.T, c.path("/srv/lake/orders"), linuxRows); read(c.T, c.path(agentDir+"/identity.json")) != identity {
		c.Fatal("the upgrade changed the identity")
	}
}

func (c *container) breakSettings() {
	c.do("outflow-agent stop; outflow relay stop")
	write(c.T, c.path(agentDir+"/agent.yaml"), "conections: {}\n")
	exits(c.T, 1, c.shell("outflow-agent start"), "agent.yaml", "conections")
	exits(c.T, 1, c.shell("outflow-agent status"), "conections")
	eventually(c.T, "the journal has the reason", func() bool { return strings.Contains(c.do("journalctl -u outflow-agent -p err"), "conections") })
	write(c.T, c.path(agentDir+"/agent.yaml"), connection)
	eventually(c.T, "the agent starts by itself, with no relay", func() bool { return c.agent().State == service.Running })
	process := c.agent().Process
	c.do("outflow relay start; outflow tables plant/shop", "orders")
	if now := c.agent(); now.Process != process || now.Failure != "" {
		c.Fatal("the agent did not stay up:", now)
	}
}

func (c *container) changeAccountAndIdentity() {
	c.do("outflow agent revoke plant")
	eventually(c.T, "a revoked agent stays stopped", func() bool { return c.agent().State == service.Stopped })
	mentions(c.T, c.agent().Failure, "revoked")
	c.do("useradd reader; outflow agent token mill | outflow-agent install --token-file - --account reader", "enrolled as mill")
	c.do("outflow-agent install", "account  reader")
	eventually(c.T, "the relay knows the new agent", func() bool { return execute(c.T, c.shell("outflow tables mill/shop")).Status == 0 })
}

func (c *container) uninstall() {
	c.do("dpkg -r outflow-agent; test -e " + agentDir + "/identity.json; dpkg -P outflow-agent outflow")
	left := c.do(`find / -xdev -iname '*outflow*' -not -path '/srv/lake/*' -not -path '/dist/*'; systemctl list-units --all --no-legend 'outflow*'; grep -ls outflow /proc/[0-9]*/comm || :; grep -o ^outflow-agent /etc/passwd /etc/group || :`)
	if left != "/var/lib/outflow-relay" {
		c.Fatalf("only the relay's data should be left, not:\n%s", left)
	}
}

func (c *container) installFromArchive() {
	archive := filepath.Base(release(c.T, "", "outflow", older, "linux_amd64.tar.gz"))
	c.do("cd /root; tar -xf /dist/"+archive+"; umask 077; ./outflow relay install; rm outflow; outflow relay stop; outflow relay start; outflow agent list", "mill")
	c.do("outflow relay uninstall", "is not installed")
}
