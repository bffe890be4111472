package main

import (
	"cmp"
	"fmt"
	"slices"

	"outflow/test/testenv"
)

type work struct {
	name string
	run  func(name string) error
}

// targets are the most that Outflow may take: ratios to the peer, MiB sent, and the agent's MiB. Zero sets none.
type targets struct {
	wall, cpu, sent, agent float64
	// smallerThan is a peer that writes more bytes than Outflow may send.
	smallerThan string
}

const (
	memoryTarget = 128
	smallTables  = 500
)

func (b *bench) works() []work {
	versus := func(engine testenv.Engine, table string, count int, peer string, most targets) func(string) error {
		return func(name string) error { return b.versus(name, engine, table, count, peer, most) }
	}
	return append([]work{
		{"postgres order_lines", versus(testenv.Postgres, "order_lines", *rows, "adbc", targets{wall: 0.68, cpu: 0.5, sent: 125, agent: 96})},
		{"postgres order_lines to MinIO", b.toMinIO},
		{"postgres events", versus(testenv.Postgres, "events", *rows/5, "adbc", targets{wall: 0.75, cpu: 0.75, smallerThan: "connectorx"})},
		{"postgres one row", b.oneRow},
		{"postgres no changes", b.noChanges},
		{"postgres append of one row", b.lateCommit},
		{"postgres verify", b.verifyThree},
		{"postgres 500 small tables", b.smallTables},
		{"postgres list of 5,000 tables", b.manyTables},
		{"postgres order_lines x10", func(name string) error {
			return b.tenTimes(name, testenv.Postgres,
				"SET enable_material = off; CREATE UNLOGGED TABLE tenfold AS SELECT %s FROM generate_series(0, 9) seq LEFT JOIN order_lines ON true", "DROP TABLE IF EXISTS tenfold")
		}},
		{"sqlserver decoding", b.sqlServerDecoding},
		{"files: order_lines CSV", b.versusDuckDB},
		{"mariadb order_lines", versus(testenv.MariaDB, "order_lines", *rows, "connectorx", targets{wall: 0.5, cpu: 0.5})},
		{"mariadb order_lines x10", func(name string) error {
			// A view, because a table of this size takes MariaDB many minutes to fill.
			return b.tenTimes(name, testenv.MariaDB, "CREATE VIEW tenfold AS SELECT %s FROM seq_0_to_9 STRAIGHT_JOIN order_lines", "DROP VIEW IF EXISTS tenfold")
		}},
	}, slices.Concat(b.mergeWorks(), b.historyWorks(), b.pipelineWorks(), b.changeWorks(), b.binlogWorks(), b.shareWorks(), b.formatWorks(), b.fleetWorks(), b.shapeWorks())...)
}

// versus alternates between the tools, so that a drift in the machine's speed touches both.
func (b *bench) versus(name string, engine testenv.Engine, table string, count int, peer string, most targets) error {
	site, err := b.site(engine)
	if err != nil {
		return err
	}
	defer site.close()
	var ours, theirs []sample
	for range 1 + *runs {
		our, err := site.copy(table, int64(count))
		if err != nil {
			return err
		}
		their, err := site.peer(peer, table)
		if err != nil {
			return err
		}
		ours, theirs = append(ours, our), append(theirs, their)
	}
	if err := site.check(table, site.peerFolder(), count); err != nil {
		return err
	}
	our, their := median(ours[1:]), median(theirs[1:]) // the first round warms the caches
	b.record(name, site, our)
	b.recordPeer(name, peer, their)
	b.judge(name, "wall / "+peer, our.Wall/their.Wall, most.wall)
	b.judge(name, "CPU / "+peer, our.CPU/their.CPU, most.cpu)
	b.judge(name, "MiB sent", our.output, most.sent)
	b.judge(name, "agent MiB", site.agent.PeakMiB(), cmp.Or(most.agent, memoryTarget))
	b.judge(name, "relay MiB", site.rig.Relay.PeakMiB(), memoryTarget)
	if most.smallerThan != "" {
		their, err = site.peer(most.smallerThan, table)
		b.recordPeer(name, most.smallerThan, their)
		b.judge(name, "bytes / "+most.smallerThan, our.output/their.output, 1)
	}
	return err
}

// repeatedColumns are those of order_lines, with other ids for each value of seq.
func repeatedColumns(longType string) string {
	return fmt.Sprintf(`CAST(id + seq * %d AS %s) AS id, order_id, part_id, supplier_id, line_number, quantity, price, discount, weight_kg,
		returned, status, ship_date, receipt_date, ship_mode, note, updated_at`, *rows, longType)
}

func (b *bench) tenTimes(name string, engine testenv.Engine, create, drop string) error {
	site, err := b.site(engine)
	if err != nil {
		return err
	}
	defer site.close()
	columns := repeatedColumns(map[testenv.Engine]string{testenv.Postgres: "bigint", testenv.MariaDB: "SIGNED"}[engine])
	if err := site.server.Exec(database, drop+";"+fmt.Sprintf(create, columns)); err != nil {
		return err
	}
	our, err := site.copy("tenfold", 10*int64(*rows))
	if err != nil {
		return err
	}
	b.record(name, site, our)
	b.judgeMemory(name, site)
	if err := site.check("tenfold", "-", 10**rows); err != nil {
		return err
	}
	return site.server.Exec(database, drop)
}

func (b *bench) oneRow(name string) error {
	return b.small(name, "one_row", 1, 1, 7**runs, 0.150)
}

func (b *bench) smallTables(name string) error {
	return b.small(name, "small_", smallTables, 100, *runs, 5)
}

// small times a copy of count tables into a new folder each time.
func (b *bench) small(name, prefix string, count, rowsEach, repeats int, mostSeconds float64) error {
	site, err := b.site(testenv.Postgres)
	if err != nil {
		return err
	}
	defer site.close()
	if err := site.addSmallTables(prefix, count, rowsEach); err != nil {
		return err
	}
	var ours []sample
	for range repeats {
		our, err := site.copy(prefix+"*", int64(count*rowsEach))
		if err != nil {
			return err
		}
		ours = append(ours, our)
	}
	b.record(name, site, median(ours))
	b.judge(name, "seconds", median(ours).Wall, mostSeconds)
	return site.check(fmt.Sprint(prefix, count-1), "-", rowsEach)
}

func (b *bench) record(name string, s *site, our sample) {
	b.figures = append(b.figures, fmt.Sprintf("%s\toutflow\t%.3f\t%.2f\t%.0f agent, %.0f relay\t%.1f", name, our.Wall, our.CPU, s.agent.PeakMiB(), s.rig.Relay.PeakMiB(), our.output))
}

func (b *bench) recordPeer(name, peer string, their sample) {
	b.figures = append(b.figures, fmt.Sprintf("%s\t%s\t%.2f\t%.2f\t%.0f\t%.0f", name, peer, their.Wall, their.CPU, their.Peak, their.output))
}

func (b *bench) judgeMemory(name string, s *site) {
	b.judge(name, "agent MiB", s.agent.PeakMiB(), memoryTarget)
	b.judge(name, "relay MiB", s.rig.Relay.PeakMiB(), memoryTarget)
}

func (b *bench) judge(name, measure string, result, most float64) {
	verdict := ""
	if most > 0 {
		verdict = fmt.Sprintf("%g, %s", most, map[bool]string{true: "met", false: "MISSED"}[result <= most])
	}
	b.verdicts = append(b.verdicts, fmt.Sprintf("%s\t%s\t%.3g\t%s", name, measure, result, verdict))
}
