package state

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"outflow/connectors/sink"
	"outflow/internal/fault"
	"outflow/protocol/api"
	"outflow/protocol/spec"
)

// Table is one table of a run.
type Table struct {
	api.Table
	Run string `json:"-"`
	ID  int    `json:"-"`
	// Staged says that the destination may hold parts of this run that are not committed.
	Staged bool `json:"-"`

	Entry       int         `json:"entry"`
	Source      spec.Name   `json:"source"`
	Destination string      `json:"destination"`
	Format      spec.Format `json:"format"`
	Submitted   time.Time   `json:"submitted"`
	Output      spec.Output `json:"output,omitzero"`

	// Settings is a digest of those that the request gives a table that is appended to.
	Settings string `json:"settings,omitempty"`

	// Paths is empty unless the table is made of files.
	Paths       spec.Paths `json:"paths,omitempty"`
	Incremental bool       `json:"incremental,omitempty"`
	Reload      bool       `json:"reload,omitempty"`
	// Verify is nil unless the run compares the table with its source.
	Verify *spec.Verify `json:"verify,omitempty"`

	// The latest attempt, and the commit that it is working towards.
	Lease      int64       `json:"lease,omitempty"`
	Attempt    int         `json:"attempt,omitempty"`
	Chunks     int         `json:"chunks,omitempty"`
	Commit     sink.Commit `json:"commit"`
	Committing bool        `json:"committing,omitempty"`
	// Ending is the agent's account of the attempt, for as long as the commit's outcome is not known.
	Ending json.RawMessage `json:"ending,omitempty"`
	// Ledger is the one that the commit supersedes.
	Ledger string `json:"ledger,omitempty"`

	// Landed is nil unless the table captures changes, and so makes many commits.
	Landed *Landed `json:"landed,omitempty"`
	// Closed says that the latest attempt of such a table has been committed or given up.
	Closed bool `json:"closed,omitempty"`
}

// Place identifies where the table lands. Letter case is left out, as some file systems do.
func (t *Table) Place() string { return t.Destination + "/" + spec.Fold(t.Path) }

// Attempt names one attempt at a table.
type Attempt struct {
	Lease         Lease
	Table, Number int
}

// Check fails unless the attempt is the table's latest and still open.
func (a Attempt) Check(table *Table) error {
	if table.Lease != a.Lease.Number || table.Attempt != a.Number || table.Status.Ended() || table.Closed {
		return fault.New(fault.Stale, "attempt %d at %s has ended", a.Number, table.Name)
	}
	return nil
}

func (t *tx) tables(condition string, args ...any) (tables []*Table) {
	var run, body string
	var id, staged int
	t.each("SELECT run, id, staged, body FROM run_tables WHERE "+condition+" ORDER BY run, id", args, []any{&run, &id, &staged, &body}, func() {
		table := &Table{Run: run, ID: id, Staged: staged == 1}
		t.decode(body, table)
		tables = append(tables, table)
	})
	return tables
}

func (t *tx) table(run string, id int) (*Table, error) {
	if tables := t.tables("run = $1 AND id = $2", run, id); len(tables) == 1 {
		return tables[0], nil
	}
	return nil, fault.New(fault.Invalid, "run %s has no table %d", run, id)
}

func (t *tx) leasedTable(lease Lease, id int) (*Table, error) {
	if err := t.check(lease); err != nil {
		return nil, err
	}
	return t.table(lease.Task, id)
}

func (t *tx) saveTable(table *Table) {
	t.exec("UPDATE run_tables SET ("+tableColumns+", staged, body) = ("+tableSlots+", $15, $16) WHERE run = $17 AND id = $18",
		tableValues(table, flag(table.Staged), t.encode(table), table.Run, table.ID)...)
}

// Declare gives a run its tables, unless it has them from an earlier lease, and returns those not yet ended.
// It locks all their places or none: if another run holds one, the task goes back to wait for that run.
func (s *Store) Declare(ctx context.Context, lease Lease, tables []*Table) (pending []*Table, deferred bool, err error) {
	err = s.write(ctx, func(t *tx) error {
		pending, deferred = nil, false
		if err := t.check(lease); err != nil {
			return err
		}
		stored := t.tables("run = $1", lease.Task)
		if len(stored) == 0 {
			if deferred = t.deferIfLocked(lease.Task, tables); deferred {
				return nil
			}
			t.addTables(lease.Task, tables)
			stored = tables
		}
		for _, table := range stored {
			if !table.Status.Ended() {
				pending = append(pending, table)
			}
		}
		return nil
	})
	return pending, deferred, err
}

func (t *tx) deferIfLocked(run string, tables []*Table) bool {
	for _, table := range tables {
		if table.ReadOnly() {
			continue
		}
		for _, holder := range t.strings("SELECT run FROM table_locks WHERE place = $1", table.Place()) {
			t.exec("UPDATE tasks SET status = 'queued', behind = $1, waiting_for = $2 WHERE id = $3",
				holder, fmt.Sprintf("run %s, which is writing %s/%s", holder, table.Destination, table.Path), run)
			t.exec("UPDATE runs SET status = $1 WHERE id = $2", string(api.Queued), run)
			return true
		}
	}
	return false
}

func (t *tx) addTables(run string, tables []*Table) {
	var created int64
	t.one("SELECT created_at FROM runs WHERE id = $1", []any{run}, &created)
	for id, table := range tables {
		table.Run, table.ID, table.Submitted = run, id, moment(created)
		t.exec("INSERT INTO run_tables ("+tableColumns+", run, id, body) VALUES ("+tableSlots+", $15, $16, $17)", tableValues(table, run, id, t.encode(table))...)
		if !table.ReadOnly() {
			t.exec("INSERT INTO table_locks (place, run) VALUES ($1, $2)", table.Place(), run)
		}
	}
}

// Table returns a table of the lease's run.
func (s *Store) Table(ctx context.Context, lease Lease, id int) (table *Table, err error) {
	err = s.read(ctx, func(t *tx) error {
		table, err = t.leasedTable(lease, id)
		return err
	})
	return table, err
}

// UpdateTable changes a table under a lease. A new attempt forgets the parts of the one before.
func (s *Store) UpdateTable(ctx context.Context, lease Lease, id int, change func(*Table) error) error {
	return s.write(ctx, func(t *tx) error {
		table, err := t.leasedTable(lease, id)
		if err != nil {
			return err
		}
		before := *table
		if err := change(table); err != nil {
			return err
		}
		if table.Lease != before.Lease || table.Attempt != before.Attempt {
			t.exec("DELETE FROM parts WHERE run = $1 AND table_id = $2", table.Run, id)
		}
		t.saveTable(table)
		return nil
	})
}

// SettleTable records what the destination says of a table. That holds whoever has the lease.
func (s *Store) SettleTable(ctx context.Context, run string, id int, change func(*Table)) error {
	return s.write(ctx, func(t *tx) error {
		table, err := t.table(run, id)
		if err != nil {
			return err
		}
		before, committed := table.Shown(), table.committed()
		if change(table); table.Status.Ended() {
			table.WaitingFor, table.Commit.Schema, table.Commit.Position = "", nil, nil
		}
		if after := table.Shown(); table.Status.Ended() || after.Commits != before.Commits || after.Position != before.Position {
			t.exec("UPDATE tasks SET losses = 0 WHERE id = $1 AND losses > 0", run)
		}
		t.tableChanged(before, table)
		t.noteFreshness(before, table, t.forebears(run))
		t.noteRetained(table)
		t.noteCommit(table, committed)
		if t.saveTable(table); before.Status.Ended() && before.Status != api.Succeeded && table.Status == api.Succeeded {
			t.succeedLate(run)
		}
		return nil
	})
}

// StagedTables returns the tables that may have left parts behind: those of a run or, for "", of all closed runs.
func (s *Store) StagedTables(ctx context.Context, run string) (tables []*Table, err error) {
	err = s.look(ctx, func(t *tx) {
		if run == "" {
			tables = t.tables("staged = 1 AND (SELECT ended_at FROM runs WHERE runs.id = run) > 0")
		} else {
			tables = t.tables("staged = 1 AND run = $1", run)
		}
	})
	return tables, err
}

// Writer returns the run that holds the lock on a Table.Place, or "".
func (s *Store) Writer(ctx context.Context, place string) (run string, err error) {
	err = s.look(ctx, func(t *tx) {
		t.one("SELECT run FROM table_locks WHERE place = $1", []any{place}, &run)
	})
	return run, err
}

// RunTable returns a table of a run, whoever has the lease.
func (s *Store) RunTable(ctx context.Context, run string, id int) (table *Table, err error) {
	err = s.read(ctx, func(t *tx) error {
		table, err = t.table(run, id)
		return err
	})
	return table, err
}
