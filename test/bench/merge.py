"""The peer and the check of the merge benchmarks.

merge.py merge TABLE CHANGES SECONDS has deltalake merge a table of changes by id, and gives up after SECONDS.
It prints the merge's own wall and CPU seconds, without Python's start and the reading of the changes, and the peak memory.
merge.py check BEFORE CHANGES AFTER compares every value of the table AFTER with what the merge must give.
"""

import json
import os
import sys
import threading
import time

import deltalake

from usage import peak_mib


def merge(table: str, changes: str, seconds: str) -> None:
    rows = deltalake.DeltaTable(changes).to_pyarrow_table()
    wall, cpu = time.perf_counter(), time.process_time()

    def report() -> None:
        peak = peak_mib()
        print(json.dumps({"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "peak": peak}), flush=True)
        os._exit(0)

    threading.Timer(float(seconds), report).start()
    # Only without streaming does it use the changes' bounds to pass over files.
    deltalake.DeltaTable(table).merge(rows, "t.id = s.id", source_alias="s", target_alias="t", streamed_exec=False).when_matched_update_all().when_not_matched_insert_all().execute()
    report()


def check(before: str, changes: str, after: str) -> None:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    for name, path in (("before", before), ("changes", changes), ("after", after)):
        db.read_parquet(deltalake.DeltaTable(path).file_uris()).create_view(name)
    digest = "SELECT count(*), sum(hash(r)) FROM ({}) r"
    want = db.execute(digest.format('SELECT * FROM "before" ANTI JOIN changes USING (id) UNION ALL SELECT * FROM changes')).fetchone()
    got = db.execute(digest.format('SELECT * FROM "after"')).fetchone()
    if got != want:
        print(f"the merged table has {got}, not {want}", file=sys.stderr)
    os._exit(got != want)


{"merge": merge, "check": check}[sys.argv[1]](*sys.argv[2:])
