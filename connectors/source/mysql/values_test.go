package mysql_test

import (
	"slices"
	"strings"
	"testing"

	"outflow/connectors/source"
	"outflow/connectors/source/sourcetest"
	"outflow/internal/fault"
	"outflow/protocol/spec"
	"outflow/test/testenv"
)

func where(column, op, value string) spec.Condition {
	return spec.Condition{Column: column, Op: op, Value: spec.Values{value}}
}

func TestAViewKeepsTheServersZone(t *testing.T) {
	onBoth(t, func(f *sourcetest.Fixture) { // whose servers are at +09:00
		f.Do("CREATE TABLE t (at timestamp(6) NULL); INSERT INTO t VALUES ('2027-01-01 20:00:00.999999'), (NULL); CREATE VIEW v AS SELECT at, date(at) AS day FROM t")
		f.Read(f.Table("v")).Expect("2027-01-01 20:00:00.999999Z|2027-01-02", "NULL|NULL")
		f.Read(f.Table("v"), where("at", "=", "2027-01-01 21:00:00.999999+01:00")).Expect("2027-01-01 20:00:00.999999Z|2027-01-02")
	})
}

func TestBothHalvesOfARepeatedHourKeepTheirInstant(t *testing.T) {
	onEach(t, plainServers, func(f *sourcetest.Fixture) {
		// A zone that goes from +02:00 back to +01:00 at 01:00 UTC on 31 October 2027.
		f.Do(`INSERT INTO mysql.time_zone VALUES (1, 'N'); INSERT INTO mysql.time_zone_name VALUES ('Autumn', 1);
			INSERT INTO mysql.time_zone_transition_type VALUES (1, 0, 3600, 0, 'W'), (1, 1, 7200, 1, 'S');
			INSERT INTO mysql.time_zone_transition VALUES (1, 1806195600, 1), (1, 1824944400, 0); SET GLOBAL time_zone = 'Autumn'`)
		defer f.Do("SET GLOBAL time_zone = DEFAULT")
		f.Do(`CREATE TABLE t (n int, at timestamp NULL); INSERT INTO t VALUES (1, '2027-10-31 00:30:00'), (2, '2027-10-31 01:30:00');
			CREATE VIEW merged AS SELECT * FROM t; CREATE ALGORITHM = TEMPTABLE VIEW copied AS SELECT * FROM t`)
		plain := f.URL
		for i, relation := range []source.Relation{f.Table("t"), f.Table("merged"), f.Table("copied"), {Query: "SELECT * FROM t"}} {
			if f.URL = plain; i > 0 && f.Engine == testenv.MySQL {
				_, err := f.Read(relation).Try()
				f.Refuses(err, fault.Failed, "2027-10-31 02:30:00", "?time_zone=UTC")
				f.URL += "?time_zone=UTC"
			}
			f.Read(relation).Expect("1|2027-10-31 00:30:00Z", "2|2027-10-31 01:30:00Z")
		}
	})
}

func TestFiltersOnFloatsAndTimesMeanWhatTheySay(t *testing.T) {
	onBoth(t, func(f *sourcetest.Fixture) {
		f.Do("CREATE TABLE t (f float, at time); INSERT INTO t VALUES (0.1, '08:00'), (0.2, '31:00')")
		f.Read(f.Table("t"), where("f", "=", "0.1")).Expect("0.1|08:00:00")
		f.Read(f.Table("t"), where("at", ">", "9:00")).Expect("0.2|31:00:00")
		_, err := f.Read(f.Table("t"), where("at", ">", "banana")).Try()
		f.Refuses(err, fault.Invalid, "is not a time")
	})
}

func TestAGeometryTooLongAsTextIsNotNull(t *testing.T) {
	onEach(t, plainServers, func(f *sourcetest.Fixture) {
		f.Do("CREATE TABLE t (g linestring); INSERT INTO t VALUES (st_geomfromtext('LINESTRING(" + strings.Repeat("0.123456789012345 0.123456789012345,", 2000) + "1 1)'))")
		f.Do("SET GLOBAL max_allowed_packet = 49152")
		defer f.Do("SET GLOBAL max_allowed_packet = 268435456")
		_, err := f.Read(f.Table("t")).Try()
		f.Refuses(err, fault.Failed, "max_allowed_packet", "type: binary")
	})
}

func TestLineageDoesNotDependOnHowNamesAreQuoted(t *testing.T) {
	onEach(t, plainServers, func(f *sourcetest.Fixture) {
		f.Do("CREATE FUNCTION peek() RETURNS int READS SQL DATA RETURN 1")
		f.Do("CREATE TABLE c (iban varchar(9), iban2 int, g varchar(9) AS (concat(iban, ''))); SET sql_quote_show_create = 0;" +
			"CREATE VIEW bare AS SELECT iban AS `a b` FROM c; CREATE VIEW called AS SELECT peek() AS z; SET sql_quote_show_create = 1")
		f.Do("SET GLOBAL sql_mode = 'ANSI_QUOTES'")
		defer f.Do("SET GLOBAL sql_mode = DEFAULT")
		lineage, err := f.Snapshot().Lineage()
		f.Must(err)
		generated := slices.ContainsFunc(lineage.Flows, func(flow source.Flow) bool {
			return flow.To == f.Table("c").Name && flow.ToColumn == "g" && slices.Equal(flow.Columns, []string{"iban"})
		})
		if !generated || !slices.Contains(lineage.Opaque, f.Table("bare").Name) || !slices.Contains(lineage.Opaque, f.Table("called").Name) {
			f.T.Fatalf("%+v", lineage)
		}
	})
}
