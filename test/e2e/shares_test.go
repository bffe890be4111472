package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"outflow/test/rig"
	"outflow/test/testenv"
)

// onEachFileServer reaches the server through a proxy, which can go silent.
func onEachFileServer(t *testing.T, test func(*shareSite, *testenv.FileServer, *rig.Proxy)) {
	for name, start := range map[string]func(testing.TB, ...string) *testenv.FileServer{"smb": testenv.Samba, "sftp": testenv.OpenSSH} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			proxy, err := rig.NewProxy(server.Address)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(proxy.Close)
			t.Setenv("SHARE_PASSWORD", testenv.SharePassword)
			login := "password: {env: SHARE_PASSWORD}, domain: " + testenv.ShareDomain
			if name == "sftp" {
				login = fmt.Sprintf("key: {file: %q}, host_key: %q", server.KeyFile, server.HostKeys[0])
			}
			url := strings.Replace(server.URL, server.Address, proxy.Address, 1)
			test(newShareSite(t, server.Dir, fmt.Sprintf("url: %q, %s", url, login)), server, proxy)
		})
	}
}

func TestFilesFromRealServers(t *testing.T) {
	onEachFileServer(t, func(s *shareSite, _ *testenv.FileServer, _ *rig.Proxy) {
		for i := range 100 {
			s.put(fmt.Sprintf("année %d/%d.csv", i%3, i), fmt.Sprintf("n\n%d\n", i))
		}
		s.put("empty.bin", "")
		raw := filesJob("raw", "match: '**', mode: incremental")
		s.copied(raw, 101, 0, 0)
		s.expectSameTree()
		s.copied(raw, 0, 101, 0)
		s.copied(filesJob("delta", "match: '*/9?.csv', as: rows"), 10, 0, 0)
		s.expect("rows", strings.Fields("90 91 92 93 94 95 96 97 98 99")...)

		s.must(os.Chmod(filepath.Join(s.dir, "année 1"), 0o700))
		s.fails(raw, "cannot list année 1")
		s.copied(filesJob("raw", "match: '**', mode: incremental, exclude: ['année 1']"), 0, 68, 0)
	})
}

func TestACopyOfManyFilesKeepsToMaxConnections(t *testing.T) {
	onEachFileServer(t, func(s *shareSite, _ *testenv.FileServer, proxy *rig.Proxy) {
		s.configure("max_connections: 2", "")
		for i := range 600 {
			s.put(fmt.Sprint(i, ".txt"), "x")
		}
		s.copied(filesJob("raw", "match: '**'"), 600, 0, 0)
		if made := proxy.Accepted.Load(); made > 2 {
			s.Fatalf("the copy made %d connections", made)
		}
	})
}

func TestALargeFileGoesOnFromWhereItWas(t *testing.T) {
	const size = 40 << 20
	onEachFileServer(t, func(s *shareSite, server *testenv.FileServer, proxy *rig.Proxy) {
		s.configure("timeout: 3s", "memory: 64MiB, bandwidth: 20MB/s")
		s.put("large.bin", noise(size))
		id := s.submit(filesJob("raw", "match: large.bin"), "--detach").ID
		for _, trouble := range []func(){
			func() { s.must(server.Restart()) },
			func() {
				// The open session goes silent, with no reset. The next is left alone.
				proxy.StallAfter.Store(1)
				stalled := s.link.Sent.Load()
				testenv.Eventually(s.T, "the agent has run dry", func() bool {
					before := stalled
					time.Sleep(500 * time.Millisecond)
					stalled = s.link.Sent.Load()
					return stalled-before < 64<<10
				})
				proxy.StallAfter.Store(0)
			},
			func() { s.Relay.Kill(); s.must(s.Relay.Start()) },
			s.link.Cut,
		} {
			s.sent(3 << 20)
			trouble()
			if info, err := os.Stat(s.Lake("t/large.bin")); err == nil && info.Size() != size {
				s.Fatal("a reader saw part of the file")
			}
		}
		if table := s.green(s.show(id, "--wait")).Tables[0]; table.Attempts != 1 || table.BytesSent > size*3/2 {
			s.Fatal("the file was started again:", table)
		}
		s.expectSameTree()
	})
}

func TestRecoveryOfFilesFromCrashes(t *testing.T) {
	s := newFolderSite(t)
	s.configure("", "memory: 64MiB, bandwidth: 12MB/s")
	for i := range 60 {
		s.put(fmt.Sprintf("%d.csv", i), fmt.Sprintf("n,noise\n%d,%x\n", i, noise(150_000+i)))
	}
	for _, job := range []string{filesJob("raw", "match: '*', mode: incremental"), filesJob("delta", "match: '*', as: rows, mode: incremental")} {
		id := s.submit(job, "--detach").ID
		s.sent(2 << 20)
		s.agent.Kill()
		s.must(s.agent.Launch())
		s.sent(2 << 20)
		s.Relay.Kill()
		s.must(s.Relay.Start())
		s.green(s.show(id, "--wait"))
		s.copied(job, 0, 60, 0)
	}
	s.expectSameTree()
	if got := testenv.Python(t, s.Lake("rows"), `result = duckdb.read_parquet(data_files(path)).aggregate("count(*), count(DISTINCT n)").fetchone()`); got != "(60, 60)" {
		t.Fatal(got)
	}
}
