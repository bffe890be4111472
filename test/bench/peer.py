"""Copies one table to Parquet with a peer: peer.py adbc|connectorx URL TABLE FOLDER.

Prints the copy's own wall and CPU seconds, without Python's start and imports, and the peak memory.
"""

import importlib
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pyarrow.parquet as pq

from usage import peak_mib

peer, url, table, folder = sys.argv[1:]
driver = importlib.import_module({"adbc": "adbc_driver_postgresql.dbapi", "connectorx": "connectorx"}[peer])
ZSTD = {"compression": "zstd", "compression_level": 1}


def adbc_half(number: int, condition: str) -> None:
    with driver.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {table} WHERE {condition}")
        batches = cursor.fetch_record_batch()
        with pq.ParquetWriter(os.path.join(folder, f"{number}.parquet"), batches.schema, **ZSTD) as writer:
            for batch in batches:
                writer.write_batch(batch)


def adbc() -> None:
    """ADBC does not split a table, so two threads each take half of its pages."""
    with driver.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(f"SELECT pg_relation_size('{table}') / 8192 / 2")
        middle = f"'({cursor.fetchone()[0]},0)'"
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(adbc_half, [0, 1], [f"ctid < {middle}", f"ctid >= {middle}"]))


def connectorx() -> None:
    number = {"events": "account_id"}.get(table, "id")
    rows = driver.read_sql(url, f"SELECT * FROM {table}", partition_on=number, partition_num=2, return_type="arrow2")
    pq.write_table(rows, os.path.join(folder, "0.parquet"), **ZSTD)


wall, cpu = time.perf_counter(), time.process_time()
{"adbc": adbc, "connectorx": connectorx}[peer]()
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
print(json.dumps({"wall": wall, "cpu": cpu, "peak": peak_mib()}))
