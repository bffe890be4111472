"""Runs a peer of the format benchmarks: formats_peer.py PEER FROM TO ROWS. The files' names say their formats.

Prints the conversion's own wall and CPU seconds, without Python's start and imports, and the peak memory.
"""

import importlib
import itertools
import json
import sys
import time
import warnings
import zipfile

from usage import peak_mib

MONEY = "DECIMAL(15,2)"
COLUMNS = {  # with their widths in a file of fixed width
    "id": ("BIGINT", 10), "order_id": ("BIGINT", 10), "part_id": ("INT", 7), "supplier_id": ("INT", 6), "line_number": ("SMALLINT", 2),
    "quantity": (MONEY, 6), "price": (MONEY, 10), "discount": (MONEY, 5), "weight_kg": ("DOUBLE", 7), "returned": ("BOOLEAN", 6),
    "status": ("TEXT", 8), "ship_date": ("DATE", 11), "receipt_date": ("DATE", 11), "ship_mode": ("TEXT", 8), "note": ("TEXT", 36),
    "updated_at": ("TIMESTAMPTZ", 26),
}  # fmt: skip
TYPES = {name: kind for name, (kind, _) in COLUMNS.items()}
STARTS = itertools.accumulate((width for _, width in COLUMNS.values()), initial=1)
FIELDS = {name: (start, width) for (name, (_, width)), start in zip(COLUMNS.items(), STARTS)}
AVRO_TYPES = {
    "BIGINT": "long", "INT": "int", "SMALLINT": "int", "DOUBLE": "double", "BOOLEAN": "boolean", "TEXT": "string",
    MONEY: {"type": "bytes", "logicalType": "decimal", "precision": 15, "scale": 2},
    "DATE": {"type": "int", "logicalType": "date"}, "TIMESTAMPTZ": {"type": "long", "logicalType": "timestamp-micros"},
}  # fmt: skip
AVRO = {"type": "record", "name": "Row", "fields": [{"name": name, "type": ["null", AVRO_TYPES[kind]]} for name, kind in TYPES.items()]}


def with_duckdb(source: str, target: str) -> int:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    if source.endswith(".zip"):  # which DuckDB cannot open
        source = zipfile.ZipFile(source).extract("rows.csv", target + ".unpacked")
    if source.endswith(".parquet"):
        rows = f"FROM read_parquet('{source}')"
    elif source.endswith(".txt"):
        fields = ", ".join(f"nullif(rtrim(substr(line, {start}, {width})), '')::{TYPES[name]} AS {name}" for name, (start, width) in FIELDS.items())
        rows = f"SELECT {fields} FROM read_csv('{source}', header = false, auto_detect = false, columns = {{line: 'TEXT'}})"
    else:
        rows = f"FROM {'read_csv' if '.csv' in source else 'read_json'}('{source}', columns = {TYPES})"
    options = "(COMPRESSION zstd, COMPRESSION_LEVEL 1)" if target.endswith(".parquet") else ""
    return db.execute(f"COPY ({rows}) TO '{target}' {options}").fetchone()[0]


def with_polars(source: str, target: str) -> int:
    import polars as pl

    if source.endswith(".xml"):
        from lxml import etree

        rows = []
        for _, row in etree.iterparse(source, tag="row"):
            rows.append({cell.tag: cell.text for cell in row})
            row.clear()
        frame = pl.from_dicts(rows, schema=dict.fromkeys(TYPES, pl.String))  # and so it converts no type
    else:
        frame = {"avro": pl.read_avro, "xlsx": pl.read_excel, "parquet": pl.read_parquet}[source.rpartition(".")[2]](source)
    if target.endswith(".avro"):  # for which it has neither zones nor 16-bit integers
        frame = frame.with_columns(pl.col("updated_at").dt.replace_time_zone(None), pl.col("line_number").cast(pl.Int32))
        frame.rechunk().write_avro(target, "deflate", "Row")
    else:
        frame.write_parquet(target, compression="zstd", compression_level=1)
    return frame.height


if __name__ == "__main__":
    warnings.simplefilter("ignore", FutureWarning)  # Polars warns of its own call to fastexcel
    peer, source, target, count = sys.argv[1:]
    for module in {"lxml": ["polars", "lxml.etree"], "fastexcel": ["polars", "fastexcel"]}.get(peer, [peer]):
        importlib.import_module(module)
    wall, cpu = time.perf_counter(), time.process_time()
    written = (with_duckdb if peer == "duckdb" else with_polars)(source, target)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if written != int(count):
        sys.exit(f"{peer} wrote {written} rows, not {count}")
    print(json.dumps({"wall": wall, "cpu": cpu, "peak": peak_mib()}))
