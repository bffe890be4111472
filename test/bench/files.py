"""Runs a peer of the file benchmarks: files.py duckdb CSV FOLDER TYPES, files.py duckdb PARQUET FOLDER, or files.py PROGRAM ARGUMENT...

Prints the copy's own wall and CPU seconds, without Python's start and imports, and the peak memory.
"""

import json
import os
import resource
import subprocess
import sys
import time

from usage import peak_mib

who = resource.RUSAGE_CHILDREN
if sys.argv[1] == "duckdb":
    import duckdb

    who = resource.RUSAGE_SELF


def convert(source: str, folder: str, types: str = "") -> None:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'")
    rows, values = "FROM read_parquet(?)", [source]
    if types:
        rows, values = "FROM read_csv(?, header = true, types = ?)", [source, json.loads(types.replace('"timestamp"', '"timestamptz"'))]
    db.execute(f"COPY ({rows}) TO '{os.path.join(folder, '0.parquet')}' (COMPRESSION zstd, COMPRESSION_LEVEL 1)", values)


wall, before = time.perf_counter(), resource.getrusage(who)
if sys.argv[1] == "duckdb":
    convert(*sys.argv[2:])
else:
    subprocess.run(sys.argv[1:], check=True)
wall, after = time.perf_counter() - wall, resource.getrusage(who)
peak = peak_mib() if who == resource.RUSAGE_SELF else after.ru_maxrss / 1024
print(json.dumps({"wall": wall, "cpu": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, "peak": peak}))
