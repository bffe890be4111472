// Package mysql reads MySQL and MariaDB by prepared statements, in parallel where several
// connections provably share one snapshot.
package mysql

import (
	"context"
	"strings"

	"outflow/connectors/source"
	"outflow/protocol/spec"
)

const (
	quote         = "`"
	systemSchemas = "('mysql', 'information_schema', 'performance_schema', 'sys')"
)

type database struct {
	address
	credentials source.Credentials
	// spare is the connection that listed the tables, kept for the first snapshot.
	spare *conn
}

// Open is the source.Opener for mysql:// URLs.
func Open(config source.Config) (source.Source, error) {
	parsed, err := parseAddress(config.URL, config.Dir)
	return &database{address: parsed, credentials: config.Credentials}, err
}

func (d *database) control(ctx context.Context) (*conn, error) {
	if c := d.spare; c != nil && !c.login.Replaced() {
		d.spare = nil
		return c, nil
	}
	d.Close()
	return d.connect(ctx)
}

func (d *database) Tables(ctx context.Context) ([]source.Table, error) {
	c, err := d.control(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := c.query(ctx, `
		SELECT table_schema, table_name, table_type, table_rows, create_options, table_schema IN `+systemSchemas+`
		FROM information_schema.tables WHERE table_type NOT IN ('SEQUENCE', 'TEMPORARY') ORDER BY 1, 2`)
	if err = c.vouch(ctx, err); err != nil {
		c.close()
		return nil, err
	}
	d.spare = c
	tables := make([]source.Table, len(rows))
	for i, row := range rows {
		home := row[0] == d.database
		tables[i] = source.Table{
			Name: spec.Name{Schema: row[0], Table: row[1]}, Kind: source.Plain, Rows: source.Int(row[3]),
			System: row[5] == "1", OnPath: home, Elsewhere: !home && d.database != "",
		}
		if strings.Contains(row[2], "VIEW") {
			tables[i].Kind = source.View
		} else if strings.Contains(row[4], "partitioned") {
			tables[i].Kind = source.Partitioned
		}
	}
	return tables, nil
}

func (d *database) Close() {
	if d.spare != nil {
		d.spare.close()
		d.spare = nil
	}
}
