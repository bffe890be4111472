"""Runs a peer of the file benchmarks: files.py duckdb CSV FOLDER TYPES, or files.py PROGRAM ARGUMENT...

Prints the copy's own wall and CPU seconds, without Python's start and imports, and the peak memory.
"""

import json
import os
import resource
import subprocess
import sys
import time

who = resource.RUSAGE_CHILDREN
if sys.argv[1] == "duckdb":
    import duckdb

    who = resource.RUSAGE_SELF


def convert(csv: str, folder: str, types: str) -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'")
    columns = json.loads(types.replace('"timestamp"', '"timestamptz"'))
    rows = "SELECT * FROM read_csv($csv, header = true, types = $types)"
    db.execute(f"COPY ({rows}) TO '{os.path.join(folder, '0.parquet')}' (COMPRESSION zstd, COMPRESSION_LEVEL 1)", {"csv": csv, "types": columns})


wall, before = time.perf_counter(), resource.getrusage(who)
if sys.argv[1] == "duckdb":
    convert(*sys.argv[2:])
else:
    subprocess.run(sys.argv[1:], check=True)
wall, after = time.perf_counter() - wall, resource.getrusage(who)
print(json.dumps({"wall": wall, "cpu": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, "peak": after.ru_maxrss / 1024}))
