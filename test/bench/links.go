package main

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"outflow/protocol/transport"
	"outflow/test/rig"
	"outflow/test/testenv"
)

const (
	linkRate = 100e6 // bits a second
	// rowBytes of random data make each row of the table that the transports carry.
	rowBytes = 4096

	// namespaceVariable is set for the copy of this program that runs inside a namespace, where alone these addresses exist.
	namespaceVariable       = "OUTFLOW_BENCH_NAMESPACE"
	nearAddress, farAddress = "10.77.0.1", "10.77.0.2"
)

// emulation is a link of linkRate with a round trip of 50 ms.
type emulation struct{ loss float64 }

// linkWorks compares the transports. Each runs in a network namespace of its own; see inNamespace.
func (b *bench) linkWorks() []work {
	compare := func(link *emulation, mebibytes int, congestion string, kinds ...transport.Kind) func(string) error {
		return func(name string) error {
			if os.Getenv(namespaceVariable) == "" {
				return b.inNamespace(name, "inside")
			}
			return b.compareTransports(name, link, mebibytes, congestion, kinds)
		}
	}
	all := transport.Kinds()
	return []work{
		{"link: order_lines at 50 ms", b.acrossLink},
		{"link: loopback", compare(nil, 256, "", all...)},
		{"link: 50 ms", compare(&emulation{}, 192, "", all...)},
		{"link: 50 ms, cubic", compare(&emulation{}, 192, "cubic", transport.TCP)},
		{"link: 50 ms, 1% loss", compare(&emulation{loss: 0.01}, 6, "", all...)},
		{"link: 50 ms, 1% loss, cubic", compare(&emulation{loss: 0.01}, 6, "cubic", transport.TCP)},
	}
}

func (b *bench) compareTransports(name string, link *emulation, mebibytes int, congestion string, kinds []transport.Kind) error {
	wanted := congestion
	congestion, err := prepareNamespace(link, wanted)
	if wanted != "" && errors.Is(err, fs.ErrPermission) {
		b.verdicts = append(b.verdicts, fmt.Sprintf("%s\tMbit/s\tnot measured\tthis kernel does not allow %s", name, wanted))
		return nil
	} else if err != nil {
		return err
	}
	path, count := filepath.Join(b.scratch, "noise.db"), mebibytes*mib/rowBytes
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return err
	}
	series := (&testenv.Database{Engine: testenv.SQLite}).Series(count)
	_, err = db.Exec(fmt.Sprintf("CREATE TABLE noise (id INTEGER, b BLOB); INSERT INTO noise SELECT n, randomblob(%d) FROM %s", rowBytes, series))
	if err = cmp.Or(err, db.Close()); err != nil {
		return err
	}
	for _, kind := range kinds {
		our, err := b.overTransport(kind, link != nil, path, count)
		if err != nil {
			return fmt.Errorf("%s: %w", kind, err)
		}
		tool, rate := string(kind), our.output*mib*8/our.Wall
		if kind != transport.QUIC {
			tool += " (" + congestion + ")"
		}
		b.figures = append(b.figures, fmt.Sprintf("%s\t%s\t%.2f\t%.2f\t\t%.0f", name, tool, our.Wall, our.CPU, our.output))
		verdict := ""
		if link != nil && link.loss == 0 && kind == transport.Kinds()[0] {
			verdict = "at least 90, " + map[bool]string{true: "met", false: "MISSED"}[rate >= 0.9*linkRate]
		}
		b.verdicts = append(b.verdicts, fmt.Sprintf("%s\t%s Mbit/s\t%.1f\t%s", name, kind, rate/1e6, verdict))
	}
	return nil
}

// linkedSite is a new relay, and an agent that reaches it by one transport.
func (b *bench) linkedSite(kind transport.Kind, emulated bool, url string) (s *site, err error) {
	s = new(site)
	if s.rig, err = rig.New(filepath.Join(b.scratch, "site"), filepath.Join(testenv.Root(), "bin")); err != nil {
		return nil, err
	}
	advertise := s.rig.Listen
	if _, port, _ := net.SplitHostPort(advertise); emulated {
		s.rig.Listen, advertise = net.JoinHostPort(nearAddress, port), net.JoinHostPort(farAddress, port)
	}
	if err = s.rig.Start(advertise); err == nil {
		s.agent, err = s.rig.Enrol("site", "transport: "+string(kind)+"\nconnections: {db: {url: "+strconv.Quote(url)+"}}")
	}
	if err == nil {
		err = s.agent.Start()
	}
	if err != nil {
		s.close()
	}
	return s, err
}

// overTransport times one copy.
func (b *bench) overTransport(kind transport.Kind, emulated bool, path string, count int) (our sample, err error) {
	s, err := b.linkedSite(kind, emulated, "sqlite://"+path)
	if err != nil {
		return our, err
	}
	defer s.close()
	our, err = s.copy("noise", int64(count))
	if listed := s.rig.Outflow("agent", "list").Out; err == nil && !strings.Contains(listed, " "+string(kind)+" ") {
		err = fmt.Errorf("another transport was used: %s", listed)
	}
	if err != nil {
		return our, err
	}
	return our, s.check("noise", "-", count)
}
