package main

import (
	"cmp"
	"fmt"
	"os"

	"outflow/test/testenv"
)

// sqlStep passes every row of order_lines through a sql step, beside the same query in DuckDB alone, which is the floor.
func (b *bench) sqlStep(name string) error {
	s, err := b.site(testenv.Postgres)
	if err != nil {
		return err
	}
	defer s.close()
	if _, err := s.copy("order_lines", int64(*rows)); err != nil {
		return err
	}
	if err := s.restartRelay(fmt.Sprintf(`{destinations: {lake: {url: "file://lake"}}, sql: {program: %q}}`, testenv.Cached("duckdb", "bin", "duckdb"))); err != nil {
		return err
	}
	input := fmt.Sprint(s.copies, "/order_lines")
	ours, theirs := make([]sample, *runs), make([]sample, *runs)
	for i := range ours {
		s.copies++
		const step = "- {name: all, sql: {inputs: {t: lake/%s}, query: from t, to: {destination: lake, path: %d/all}}}"
		if ours[i], _, err = s.pipeline(fmt.Sprintf(step, input, s.copies)); err != nil {
			return err
		}
		if err := cmp.Or(os.RemoveAll(s.peerFolder()), os.Mkdir(s.peerFolder(), 0o755)); err != nil {
			return err
		}
		theirs[i], err = timePython("readers", "files.py", "duckdb", s.rig.Lake(input+"/*.parquet"), s.peerFolder())
		if err = cmp.Or(err, syncDisks()); err != nil {
			return err
		}
	}
	b.record(name, s, median(ours))
	b.recordPeer(name, "duckdb", median(theirs))
	b.judge(name, "wall / duckdb", median(ours).Wall/median(theirs).Wall, 0)
	return s.check("all", s.peerFolder(), *rows)
}
