"""The peers and the check of the shapes.

shapes.py adbc|connectorx URL TABLE FOLDER PARTITION_BY SPLITS copies a table to Parquet.
It prints the copy's own wall and CPU seconds, without Python's start and imports, and the peak memory.
shapes.py check TABLE FOLDER ROWS compares every value of Outflow's table with a peer's files.
"""

import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq

from usage import peak_mib

ZSTD = {"compression": "zstd", "compression_level": 1}


def timed(work) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(json.dumps({"wall": wall, "cpu": cpu, "peak": peak_mib()}))


def adbc(url: str, table: str, folder: str, partition_by: str, _splits: str) -> None:
    """Two threads each take half of the table's pages, or of each partition's."""
    import adbc_driver_postgresql.dbapi as driver
    import pyarrow.dataset as ds

    def half(number: int, condition: str) -> None:
        with driver.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {table} WHERE {condition}")
            batches = cursor.fetch_record_batch()
            if partition_by:
                options = ds.ParquetFileFormat().make_write_options(**ZSTD)
                ds.write_dataset(batches, folder, format="parquet", file_options=options, partitioning=[partition_by], partitioning_flavor="hive",
                                 basename_template=f"{number}-{{i}}.parquet", existing_data_behavior="overwrite_or_ignore", max_open_files=1024, min_rows_per_group=10_000)
                return
            with pq.ParquetWriter(os.path.join(folder, f"{number}.parquet"), batches.schema, **ZSTD) as writer:
                for batch in batches:
                    writer.write_batch(batch)

    def copy() -> None:
        with driver.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute(f"SELECT max(pg_relation_size(oid)) / 8192 / 2 FROM pg_class WHERE oid = '{table}'::regclass OR oid IN (SELECT inhrelid FROM pg_inherits WHERE inhparent = '{table}'::regclass)")
            middle = f"'({cursor.fetchone()[0]},0)'"
        with ThreadPoolExecutor(2) as threads:
            list(threads.map(half, [0, 1], [f"ctid < {middle}", f"ctid >= {middle}"]))

    os.mkdir(folder)
    timed(copy)


def connectorx(url: str, table: str, folder: str, _partition_by: str, splits: str) -> None:
    import connectorx as driver

    halves = {"partition_on": "id", "partition_num": 2} if splits == "true" else {}
    os.mkdir(folder)
    timed(lambda: pq.write_table(driver.read_sql(url, f"SELECT * FROM {table}", return_type="arrow2", **halves), os.path.join(folder, "0.parquet"), **ZSTD))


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


{"adbc": adbc, "connectorx": connectorx, "check": check}[sys.argv[1]](*sys.argv[2:])
sys.stdout.flush()
os._exit(0)
