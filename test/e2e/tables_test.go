package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"outflow/protocol/api"
	"outflow/test/testenv"
)

func (s *site) history(table string) []api.TableVersion {
	s.Helper()
	return reported[[]api.TableVersion](s, "table history --limit 100 lake/"+table)
}

func TestATableIsMergedEvolvedRestoredAndVacuumed(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Postgres)
	const job = "tables: [{name: orders, mode: incremental, watermark: seq}]"
	s.db.Do("CREATE TABLE orders (id int PRIMARY KEY, seq bigserial, total int, note text); INSERT INTO orders (id, total, note) VALUES (1, 10, 'a'), (2, 20, 'b')")
	s.copy(job)
	s.db.Do("ALTER TABLE orders ALTER total TYPE bigint, DROP note, ADD tier text; UPDATE orders SET seq = DEFAULT, total = 5000000000, tier = 'gold' WHERE id = 2")
	s.fails("tables: [{name: orders, mode: incremental, watermark: seq, schema: strict}]", "column total is int32 in the table and int64 in the source")
	merge := s.copy(job)
	merged := []string{"1|1|10|a|NULL", "2|3|5000000000|NULL|gold"}
	s.expect("orders", merged...)
	s.exits(0, "table show lake/orders", "Rows:", "plant/db public.orders", "int64", "tier")
	versions := s.history("orders")
	if len(versions) != 2 || versions[0].Operation != "MERGE" || versions[0].Commit != merge.ID {
		t.Fatal(versions)
	}

	s.exits(2, "table restore lake/orders", "--version or --at")
	s.exits(2, "table restore lake/orders --version 7", "from 0 to 1")
	s.exits(2, "table show lake/nothing", "no Delta table")
	s.exits(0, "table restore lake/orders --at "+versions[1].At.Format(time.RFC3339Nano), "version 2")
	s.expect("orders", "1|1|10|a", "2|2|20|b")
	s.copy(job) // the cursor went back too
	s.expect("orders", merged...)

	s.exits(0, "table optimize lake/orders", "2 files became 1")
	s.exits(0, "table vacuum lake/orders", "Deleted 0 files")
	stored, _ := filepath.Glob(s.Lake("orders/*.parquet"))
	s.exits(0, "table vacuum lake/orders --retain 0d --dry-run", fmt.Sprintf("Would delete %d files", len(stored)-1))
	s.exits(0, "table vacuum lake/orders --retain 0s", fmt.Sprintf("Deleted %d files", len(stored)-1))
	s.exits(2, "table restore lake/orders --version 0", "as after a vacuum")
	s.expect("orders", merged...)
}

func TestSmallFilesAreJoinedAndAChangedFilesRowsStillFound(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.SQLite)
	dir := t.TempDir()
	s.must(s.agent.Configure(fmt.Sprintf("connections: {db: {url: %q}}", "file://"+dir)))
	const job = "defaults: {}\nfiles: [{match: '*.csv', as: days, mode: incremental, settle: 0s}]"
	var want []string
	deliver := func(day int, text string) {
		s.must(os.WriteFile(filepath.Join(dir, fmt.Sprint(day, ".csv")), []byte(text), 0o600))
		s.copy(job)
	}
	for day := range 16 {
		want = append(want, fmt.Sprint(day, "|x"))
		deliver(day, fmt.Sprintf("day,v\n%d,x\n", day))
	}
	for deadline := time.Now().Add(time.Minute); s.history("days")[0].Operation != "OPTIMIZE"; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the files were not joined")
		}
	}
	deliver(3, "day,v\n3,changed\n")
	want[3] = "3|changed"
	s.expect("days", want...)
	s.exits(0, "table restore lake/days --version 14")
	s.copy(job)
	s.expect("days", want...)
}
