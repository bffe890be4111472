package postgres_test

import (
	"testing"

	"outflow/internal/fault"
	"outflow/test/testenv"
)

func TestSnapshotPassesFromUserToUserEvenIfTheirSessionsAreEnded(t *testing.T) {
	f := fixture(t)
	f.Do("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	issuer := f.Lease("t")
	snapshot := f.Snapshot(f.Table("t"))
	for range 3 {
		f.Do("UPDATE t SET n = n + 1")
		f.Do("VACUUM t")
		old := issuer.User()
		old.Replace()
		sessions := " FROM pg_stat_activity WHERE usename = '" + old.Name + "'"
		testenv.Eventually(t, "the leader has changed", func() bool { return len(f.Texts("SELECT 1"+sessions+" AND query NOT LIKE '%relfilenode%'")) == 0 })
		f.Do("SELECT pg_terminate_backend(pid)" + sessions)
		old.Drop()
		f.Select(snapshot, f.Table("t")).Expect("1")
	}
}

func TestDroppedUserCostsNoSnapshotAndReadsNothingAsPublic(t *testing.T) {
	f := fixture(t)
	f.Do("CREATE SCHEMA s; CREATE TABLE s.t (n int); INSERT INTO s.t VALUES (1); CREATE TABLE open (n int); GRANT SELECT ON open TO PUBLIC")
	open := f.Table("open")
	f.Schema = "s"
	issuer := f.Lease("t")
	issuer.Also = "GRANT USAGE ON SCHEMA s TO {{name}}"
	first, snapshot := issuer.User(), f.Snapshot(f.Table("t"), open)
	reading := f.Select(snapshot, open)
	reading.Expect()

	first.Drop()
	f.Select(snapshot, f.Table("t")).Expect("1")

	issuer.User().Drop()
	_, err := reading.Try()
	f.Refuses(err, fault.Transient, "withdrawn")
	reading.Expect()
}
