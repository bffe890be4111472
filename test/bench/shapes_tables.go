package main

import (
	"cmp"
	"database/sql"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"outflow/test/testenv"
)

const shapesDatabase = "shapes"

// shapeTable is a table in SQL that every engine takes, once the words with @ are replaced. Each row follows from its number, seq.
type shapeTable struct {
	name string
	// rows is the smaller of its two sizes.
	rows    int
	columns []shapeColumn
	keyless bool
	// partitions is how many ranges of id it has in PostgreSQL.
	partitions int
}

type shapeColumn struct{ name, sqlType, value string }

var shapeDialects = map[testenv.Engine][]string{
	testenv.Postgres: {
		"@series", "(SELECT generate_series(1::bigint, @rows) seq) numbered", "@uuidType", "uuid", "@uuid", "md5(seq::text)::uuid",
		"@timeType", "timestamp", "@time", "timestamp '2024-01-01' + seq * interval '1 second'",
		"@largeType", "text", "@large", "seq || (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 312500) n)",
	},
	testenv.MariaDB: {
		"@series", "seq_1_to_@rows", "@uuidType", "char(36) CHARACTER SET ascii", "@uuid", "CAST(CAST(INSERT(INSERT(MD5(seq), 13, 1, '4'), 17, 1, 'a') AS uuid) AS char)",
		"@timeType", "datetime", "@time", "TIMESTAMP '2024-01-01 00:00:00' + INTERVAL seq SECOND",
		"@largeType", "longtext", "@large", "CONCAT(seq, (SELECT GROUP_CONCAT(MD5(n.seq) SEPARATOR '') FROM seq_1_to_312500 n))",
	},
	testenv.SQLite: {
		"@series", "(WITH RECURSIVE s(seq) AS (SELECT 1 UNION ALL SELECT seq + 1 FROM s WHERE seq < @rows) SELECT seq FROM s)",
		"@uuidType", "text", "@uuid", "lower(hex(randomblob(16)))", "@timeType", "datetime", "@time", "datetime(1704067200 + seq, 'unixepoch')",
		"@largeType", "text", "@large", "hex(randomblob(5000000))",
	},
}

// scattered is a number below a bound, in no order.
func scattered(salt, below int) string {
	return fmt.Sprintf("(seq * seq %% 1000003 * %d + seq) %% %d", 7919+104729*salt, below)
}

// ordinaryColumns follow an id.
func ordinaryColumns(idType, id string) []shapeColumn {
	return []shapeColumn{
		{"id", idType, id}, {"account", "int", scattered(1, 200_000)}, {"store", "int", scattered(2, 1000)},
		{"amount", "double precision", scattered(3, 1_000_000) + " / 4.0"}, {"status", "varchar(10)", "concat('state ', " + scattered(4, 5) + ")"},
		{"note", "varchar(60)", "concat('order ', " + scattered(5, 999_983) + ", ' at dock ', " + scattered(6, 97) + ")"}, {"updated_at", "@timeType", "@time"},
	}
}

// manyColumns are a mix of numbers and text. In form, @value is a column's value, and @seldom a condition that few rows meet.
func manyColumns(count int, form string) []shapeColumn {
	columns := []shapeColumn{{"id", "bigint", "seq"}, {"updated_at", "@timeType", "@time"}}
	for i := 2; i < count; i++ {
		column := shapeColumn{fmt.Sprint("c", i), "int", scattered(i, []int{10, 1000, 1_000_000}[i%3])}
		switch i % 10 {
		case 0:
			column.sqlType, column.value = "varchar(7)", "concat('v', "+column.value+")"
		case 5:
			column.sqlType, column.value = "double precision", column.value+" / 4.0"
		}
		column.value = strings.NewReplacer("@value", column.value, "@seldom", scattered(count+i, 53)+" = 0").Replace(form)
		columns = append(columns, column)
	}
	return columns
}

var (
	wideTable   = shapeTable{name: "wide", rows: 2000, columns: manyColumns(1000, "@value")}
	largeTable  = shapeTable{name: "large", rows: 3, columns: []shapeColumn{{"id", "bigint", "seq"}, {"body", "@largeType", "@large"}}}
	sparseTable = shapeTable{name: "sparse", rows: 50_000, columns: manyColumns(100, "CASE WHEN @seldom THEN @value END")}
	uuidTable   = shapeTable{name: "uuids", rows: 150_000, columns: ordinaryColumns("@uuidType", "@uuid")}
	heapTable   = shapeTable{name: "heap", rows: 150_000, columns: ordinaryColumns("bigint", "seq"), keyless: true}
	skewedTable = shapeTable{name: "skewed", rows: 150_000, columns: ordinaryColumns("bigint", "CASE WHEN seq % 10000 = 0 THEN seq * 1000000000000 ELSE seq END")}
	partedTable = shapeTable{name: "parted", rows: 150_000, columns: ordinaryColumns("bigint", "seq"), partitions: 1000}
)

// script makes the table under a name, which it takes last, so that a table of that name is whole.
func (t shapeTable) script(engine testenv.Engine, name string, rows int) string {
	var definitions, values []string
	for _, column := range t.columns {
		definitions, values = append(definitions, column.name+" "+column.sqlType), append(values, column.value)
	}
	var partitions, order, key string
	switch {
	case t.keyless:
	case engine == testenv.Postgres:
		key = "ALTER TABLE filling ADD CONSTRAINT " + name + "_key PRIMARY KEY (id);"
	default:
		definitions[0] += " PRIMARY KEY"
	}
	if engine == testenv.MariaDB && t.columns[0].value != "seq" {
		order = " ORDER BY 1" // InnoDB fills a table far faster in the order of its key
	}
	for i := range t.partitions {
		partitions = cmp.Or(partitions, " PARTITION BY RANGE (id)") +
			fmt.Sprintf("; CREATE TABLE %s_%d PARTITION OF filling FOR VALUES FROM (%d) TO (%d)", name, i, 1+i*rows/t.partitions, 1+(i+1)*rows/t.partitions)
	}
	script := fmt.Sprintf("DROP TABLE IF EXISTS filling; CREATE TABLE filling (%s)%s; INSERT INTO filling SELECT %s FROM @series%s; %s ALTER TABLE filling RENAME TO %s",
		strings.Join(definitions, ", "), partitions, strings.Join(values, ", "), order, key, name)
	script = map[testenv.Engine]string{testenv.Postgres: "SET jit = off;", testenv.MariaDB: "SET group_concat_max_len = 20000000;"}[engine] + script
	return strings.ReplaceAll(strings.NewReplacer(shapeDialects[engine]...).Replace(script), "@rows", strconv.Itoa(rows))
}

// shapeSource is the database that holds an engine's shapes. It is kept as the other databases are.
type shapeSource struct {
	*sql.DB
	engine testenv.Engine
	url    string
}

func (b *bench) shapeSource(engine testenv.Engine) (source shapeSource, err error) {
	if source.engine = engine; engine == testenv.SQLite {
		path := filepath.Join(cmp.Or(*data, b.scratch), "shapes.db")
		source.url = "sqlite://" + path
		source.DB, err = sql.Open("sqlite", path+"?_pragma=synchronous(OFF)&_pragma=cache_size(-500000)")
		return source, err
	}
	if err := b.serve(engine); err != nil {
		return source, err
	}
	if b.server.Exec(shapesDatabase, "SELECT 1") != nil {
		if err := b.server.Exec("", "CREATE DATABASE "+shapesDatabase); err != nil {
			return source, err
		}
	}
	source.url = b.server.URL(shapesDatabase)
	source.DB, err = b.server.Open(shapesDatabase)
	return source, err
}

func (s shapeSource) do(statements ...string) error {
	for _, statement := range statements {
		if _, err := s.Exec(statement); err != nil {
			return fmt.Errorf("%.80s: %w", statement, err)
		}
	}
	return nil
}

// fill makes the table at a size, unless it is there, and returns its name.
func (s shapeSource) fill(t shapeTable, rows int) (string, error) {
	name := fmt.Sprint(t.name, "_", rows)
	if s.do("SELECT 1 FROM "+name+" LIMIT 1") == nil {
		return name, nil
	}
	settle := map[testenv.Engine][]string{
		testenv.Postgres: {"VACUUM (FREEZE, ANALYZE) " + name, "CHECKPOINT"},
		testenv.MariaDB:  {"ANALYZE TABLE " + name + "; FLUSH TABLES " + name + " FOR EXPORT; UNLOCK TABLES"},
	}
	return name, cmp.Or(s.do(t.script(s.engine, name, rows)), s.do(settle[s.engine]...), syncDisks())
}
