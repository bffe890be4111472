package mysql_test

import (
	"fmt"
	"slices"
	"testing"

	"outflow/connectors/source/sourcetest"
	"outflow/protocol/batch"
	"outflow/test/testenv"
)

func TestChunksShareTheRowsHoweverTheKeysLie(t *testing.T) {
	const rows = 20_000
	onBoth(t, func(f *sourcetest.Fixture) {
		keys := [][2]string{
			{"bigint", "n"},
			{"bigint", "if(n % 1000 = 0, (CAST(n AS SIGNED) - 10500) * 100000000000000, n)"},
			{"bigint unsigned", "if(n <= 10000, n, 18446744073709551615 - n)"},
		}
		if f.Engine == testenv.MariaDB {
			keys = append(keys, [2]string{"uuid", "insert(insert(md5(n), 13, 1, '4'), 17, 1, 'a')"})
		}
		for i, key := range keys {
			name := fmt.Sprint("t", i)
			f.Do(fmt.Sprintf("CREATE TABLE %[1]s (id %[2]s PRIMARY KEY, pad varchar(1000)); INSERT INTO %[1]s SELECT %[3]s, repeat('x', 1000) FROM %[4]s ORDER BY 1; ANALYZE TABLE %[1]s",
				name, key[0], key[1], f.Series(rows)))
			reading := f.Read(f.Table(name))
			var counts []int
			total := 0
			for _, chunk := range reading.Chunks() {
				before := total
				f.Must(reading.Each(chunk, func(b *batch.Batch) error { total += b.Rows; return nil }))
				counts = append(counts, total-before)
			}
			if total != rows || slices.Max(counts) > rows*3/4 {
				f.T.Errorf("with the key %s, the chunks have %v rows", key[1], counts)
			}
		}
	})
}
