"""Compares every value of Outflow's Delta table with a peer's Parquet files: check.py TABLE FOLDER ROWS.

Without a FOLDER ("-") it only counts. A peer's column is first cast to Outflow's type, since the peers
write decimals as text or floats, and UUIDs as bytes.
"""

import os
import sys

import deltalake
import duckdb

table, folder, rows = sys.argv[1], sys.argv[2], int(sys.argv[3])
db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("SET TimeZone = 'UTC'")
ours = db.read_parquet(deltalake.DeltaTable(table).file_uris())
counts = ours.aggregate("count(*), count(DISTINCT id)").fetchone()
if counts != (rows, rows):
    sys.exit(f"{counts[0]} rows with {counts[1]} distinct ids, not {rows}")

if folder != "-":
    theirs = db.read_parquet(os.path.join(folder, "*.parquet"))
    mine, peers = [], []
    for name, our_type, their_type in zip(ours.columns, map(str, ours.types), map(str, theirs.types)):
        mine.append(name)
        if (our_type, their_type) != ("VARCHAR", "BLOB"):
            peers.append(f"{name}::{our_type}")
        else:  # a UUID's bytes, or text after jsonb's version byte
            peers.append(f"CASE WHEN octet_length({name}) = 16 THEN hex({name})::UUID::VARCHAR ELSE decode({name}[2:]) END")
    digests = [side.aggregate(f"count(*), sum(hash({', '.join(columns)}))").fetchone() for side, columns in ((ours, mine), (theirs, peers))]
    if digests[0] != digests[1]:
        sys.exit(f"the values differ from the peer's: {digests}")
sys.stdout.flush()
os._exit(0)
