package postgres

import (
	"context"

	"outflow/connectors/source"
)

var _ source.Checker = (*database)(nil)

func (d *database) Check(ctx context.Context) (source.Standing, error) {
	conn, err := d.control(ctx)
	if err != nil {
		return source.Standing{}, err
	}
	defer hangUp(conn)
	rows, err := query(ctx, conn, `
		SELECT split_part(current_setting('server_version'), ' ', 1), quote_ident(current_user), current_setting('is_superuser')::bool OR EXISTS (
			SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
			WHERE c.relkind IN ('r', 'p') AND NOT `+systemSchema+` AND has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE'))`)
	if err != nil {
		return source.Standing{}, err
	}
	login := rows[0][1]
	return source.Standing{
		Server: "PostgreSQL " + rows[0][0], Login: login, CanWrite: rows[0][2] == "t",
		Grant: "GRANT USAGE ON SCHEMA name TO " + login + "; GRANT SELECT ON ALL TABLES IN SCHEMA name TO " + login,
	}, nil
}
