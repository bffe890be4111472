"""Copies one table to Parquet with a peer: peer.py adbc|connectorx URL TABLE FOLDER PARTITION_BY SPLIT_ON.

The last two are columns, or empty. Prints the copy's own wall and CPU seconds, without Python's start and imports, and the peak memory.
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


def adbc(url: str, table: str, folder: str, partition_by: str, _split_on: str) -> None:
    """Two threads each take half of the table's pages, or of each partition's."""
    import adbc_driver_postgresql.dbapi as driver

    if partition_by:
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

    timed(copy)


def connectorx(url: str, table: str, folder: str, _partition_by: str, split_on: str) -> None:
    import connectorx as driver

    halves = {"partition_on": split_on, "partition_num": 2} if split_on else {}
    timed(lambda: pq.write_table(driver.read_sql(url, f"SELECT * FROM {table}", return_type="arrow2", **halves), os.path.join(folder, "0.parquet"), **ZSTD))


os.makedirs(sys.argv[4], exist_ok=True)
{"adbc": adbc, "connectorx": connectorx}[sys.argv[1]](*sys.argv[2:])
