"""Compares every value of a shape's table with a peer's files: shapes.py TABLE FOLDER ROWS."""

import os
import sys


def digest(rows, columns: list) -> tuple:
    return rows.aggregate(f"count(*), sum(hash({', '.join(columns)}))").fetchone()


def check(table: str, folder: str, rows: str) -> None:
    """A peer's column is first cast to Outflow's type, and bytes to text: a UUID's, or those of a long text."""
    import duckdb
    from deltalake import DeltaTable

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    ours = db.read_parquet(DeltaTable(table).file_uris(), hive_partitioning=True)
    theirs = db.read_parquet(os.path.join(folder, "**", "*.parquet"), hive_partitioning=True)
    their_types = dict(zip(theirs.columns, map(str, theirs.types)))
    from_bytes = "CASE WHEN octet_length({0}) = 16 THEN hex({0})::UUID::VARCHAR ELSE decode({0}) END"
    peers = [from_bytes.format(name) if their_types[name] == "BLOB" else f"{name}::{kind}" for name, kind in zip(ours.columns, ours.types)]
    got, want = digest(ours, ours.columns), digest(theirs, peers)
    if got != want or got[0] != int(rows) or len(ours.columns) != len(theirs.columns):
        sys.exit(f"the table has {got} in {len(ours.columns)} columns; the peer's has {want} in {len(theirs.columns)}, and the source {rows} rows")


check(*sys.argv[1:])
sys.stdout.flush()
os._exit(0)
