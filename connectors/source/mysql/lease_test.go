package mysql_test

import (
	"testing"

	"outflow/connectors/source/sourcetest"
)

func TestReadersOfADroppedUserKeepAGrantOnTheirOwnDatabase(t *testing.T) {
	onBoth(t, func(f *sourcetest.Fixture) {
		f.Do("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
		issuer := f.Lease()
		issuer.Also = "GRANT SELECT ON " + f.Name + ".* TO {{name}}"
		snapshot := f.Snapshot(f.Table("t"))
		for range 3 {
			issuer.User().Drop()
			f.Do("UPDATE t SET n = n + 1")
			f.Select(snapshot, f.Table("t")).Expect("1")
		}
	})
}
