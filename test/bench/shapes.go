package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"outflow/test/testenv"
)

// shape is a way to copy a table that nothing was tuned to. It runs at the table's size, and beside a peer at ten times that.
type shape struct {
	name    string
	table   shapeTable
	engines []testenv.Engine
	// watermark makes the copy incremental, and partitionBy puts its rows in folders.
	watermark, partitionBy string
	// changed is a column by which another hundredth of the rows is picked and changed before each timed run, which merges them.
	changed string
}

var (
	onPostgres = []testenv.Engine{testenv.Postgres}
	onServers  = []testenv.Engine{testenv.Postgres, testenv.MariaDB}
	onAll      = []testenv.Engine{testenv.Postgres, testenv.MariaDB, testenv.SQLite}

	shapes = []shape{
		{name: "1,000 columns", table: wideTable, engines: onAll},
		{name: "10 MB values", table: largeTable, engines: onAll},
		{name: "mostly NULL", table: sparseTable, engines: onAll},
		{name: "UUID keys", table: uuidTable, engines: onServers},
		{name: "no key", table: heapTable, engines: onAll},
		{name: "skewed keys", table: skewedTable, engines: onServers},
		{name: "1,000 partitions", table: partedTable, engines: onPostgres},
		{name: "into 1,000 partitions", table: heapTable, engines: onPostgres, partitionBy: "store"},
		{name: "UUID keys, first increment", table: uuidTable, engines: onPostgres, watermark: "updated_at"},
		{name: "UUID keys, merge", table: uuidTable, engines: onPostgres, watermark: "updated_at", changed: "account"},
		{name: "skewed keys, merge", table: skewedTable, engines: onPostgres, watermark: "updated_at", changed: "id"},
		{name: "1,000 columns, merge", table: wideTable, engines: onPostgres, watermark: "updated_at", changed: "id"},
	}
)

func (b *bench) shapeWorks() (works []work) {
	for _, engine := range onAll {
		for _, s := range shapes {
			if slices.Contains(s.engines, engine) {
				works = append(works, work{fmt.Sprint("shapes: ", engine, " ", s.name), func(name string) error { return b.shape(name, engine, s) }})
			}
		}
	}
	return works
}

func (b *bench) shape(name string, engine testenv.Engine, s shape) error {
	source, err := b.shapeSource(engine)
	if err != nil {
		return err
	}
	defer source.Close()
	small, err := b.shapeAt(name, source, s, 1)
	if err != nil {
		return err
	}
	large, err := b.shapeAt(name+" x10", source, s, 10)
	if err != nil {
		return err
	}
	b.judge(name, "wall at x10 / wall", large.Wall/small.Wall, 10)
	b.judge(name, "MiB at x10 / MiB", large.Peak/small.Peak, 10)
	return nil
}

// shapeCopy is a shape at one size, with a site of its own.
type shapeCopy struct {
	shape
	*site
	source shapeSource
	from   string
	rows   int
}

func (b *bench) shapeAt(name string, source shapeSource, s shape, times int) (our sample, err error) {
	c := shapeCopy{shape: s, source: source, rows: times * s.table.rows}
	if c.from, err = source.fill(s.table, c.rows); err != nil {
		return our, err
	}
	if c.site, err = b.shareSite(fmt.Sprintf("url: %q", source.url)); err != nil {
		return our, err
	}
	defer c.close()
	if c.changed != "" { // the changes move rows together, which would flatter the next benchmark on kept data
		defer func() { err = cmp.Or(err, source.do("DROP TABLE "+c.from+" CASCADE")) }()
	}
	// The peer's last copy of the source is what ours is checked against. Where it is also timed, the tools alternate.
	peer := map[bool]string{true: "adbc", false: "connectorx"}[source.engine == testenv.Postgres]
	var ours, theirs []sample
	for round := range *runs {
		if our, err = c.timeOurs(round); err != nil {
			return our, err
		}
		if ours = append(ours, our); round == *runs-1 || times > 1 && c.changed == "" {
			their, err := c.timePeer(peer)
			if err != nil {
				return our, err
			}
			theirs = append(theirs, their)
		}
	}
	our, their := median(ours), median(theirs)
	our.Peak = c.agent.PeakMiB() + c.rig.Relay.PeakMiB()
	if b.record(name, c.site, our); times > 1 {
		b.judgeMemory(name, c.site)
	}
	if _, err := python("readers", "shapes.py", c.rig.Lake("0/t"), c.peerFolder(), strconv.Itoa(c.rows)); err != nil || times == 1 {
		return our, err
	}
	if c.changed != "" {
		patience := max(2, peerPatience*our.Wall)
		if their, err = c.timeDeltalake(patience); err != nil {
			return our, err
		}
		peer = map[bool]string{false: "deltalake", true: "deltalake, stopped unfinished"}[their.Wall >= patience]
	}
	b.figures = append(b.figures, fmt.Sprintf("%s\t%s\t%.2f\t%.2f\t%.0f\t", name, peer, their.Wall, their.CPU, their.Peak))
	b.judge(name, "wall / "+peer, our.Wall/their.Wall, 0.5)
	b.judge(name, "CPU / "+peer, our.CPU/their.CPU, 0.5)
	return our, nil
}

// splits reports whether ConnectorX can read the table in halves: it needs an integer key.
func (c shapeCopy) splits() bool { return !c.table.keyless && c.table.columns[0].sqlType == "bigint" }

const shapeJob = "from: {agent: site, connection: share}\nto: {destination: lake, path: '0'}\ntables: "

// run copies the table into the lake's folder 0/t, and checks how many rows were written.
func (c shapeCopy) run(settings string, rows int64) (sample, error) {
	measured, table, err := c.runJob(fmt.Sprintf("%s[{name: %s, as: t, %s}]", shapeJob, c.from, settings))
	if err == nil && table.RowsWritten != rows {
		err = fmt.Errorf("%d rows were written, not %d", table.RowsWritten, rows)
	}
	return measured, err
}

func (c shapeCopy) timeOurs(round int) (measured sample, err error) {
	settings := "partition_by: [" + c.partitionBy + "]"
	if c.watermark != "" {
		settings += ", mode: incremental, watermark: " + c.watermark
	}
	if round == 0 || c.changed == "" {
		if err := cmp.Or(os.RemoveAll(c.rig.Lake("0")), syncDisks()); err != nil {
			return measured, err
		}
		if measured, err = c.run(settings, int64(c.rows)); err != nil || c.changed == "" {
			return measured, err
		}
	}
	// The table as it was is kept for deltalake. The changed rows get the highest watermarks, all different.
	before := filepath.Join(c.rig.Dir, "before")
	if err := cmp.Or(os.RemoveAll(before), exec.Command("cp", "-r", c.rig.Lake("0/t"), before).Run()); err != nil {
		return measured, err
	}
	result, err := c.source.Exec(fmt.Sprintf(`UPDATE %[1]s SET %[2]s = %[2]s + (SELECT max(%[2]s) - min(%[2]s) FILTER (WHERE %[3]s) + interval '1 second' FROM %[1]s) WHERE %[3]s`, c.from, c.watermark, c.changedIn(round)))
	if err != nil {
		return measured, err
	}
	count, err := result.RowsAffected()
	if err = cmp.Or(err, c.source.do(fmt.Sprintf("CREATE INDEX IF NOT EXISTS %[1]s_mark ON %[1]s (%s)", c.from, c.watermark), "VACUUM "+c.from), syncDisks()); err != nil {
		return measured, err
	}
	return c.run(settings, count)
}

func (s shape) changedIn(round int) string { return fmt.Sprint(s.changed, " % 100 = ", round) }

func (c shapeCopy) timePeer(peer string) (sample, error) {
	if err := os.RemoveAll(c.peerFolder()); err != nil {
		return sample{}, err
	}
	splitOn := ""
	if c.splits() {
		splitOn = "id"
	}
	return timePython(peer, "peer.py", peer, strings.Replace(c.source.url, "postgres:", "postgresql:", 1), c.from, c.peerFolder(), c.partitionBy, splitOn)
}

func timePython(environment, script string, arguments ...string) (measured sample, err error) {
	output, err := python(environment, script, arguments...)
	if err != nil {
		return measured, err
	}
	return measured, json.Unmarshal(output, &measured)
}

// timeDeltalake has it merge the rows that changed last into the table as it was before, for at most some seconds.
func (c shapeCopy) timeDeltalake(patience float64) (sample, error) {
	if err := c.source.do("DROP VIEW IF EXISTS changes", "CREATE VIEW changes AS SELECT * FROM "+c.from+" WHERE "+c.changedIn(*runs-1)); err != nil {
		return sample{}, err
	}
	if _, _, err := c.runJob(shapeJob + "[{name: changes, as: changes}]"); err != nil {
		return sample{}, err
	}
	return timePython("readers", "merge.py", "merge", filepath.Join(c.rig.Dir, "before"), c.rig.Lake("0/changes"), fmt.Sprint(patience))
}
