"""Reads Outflow's tables with programs that share no code with it.

testenv.StartScript calls answer for each request.
Values come back as exact text, so that tests can compare them with the source's.
"""

import glob
import json
import os
import struct
from datetime import date
from typing import Any
from urllib.parse import unquote

import deltalake
import duckdb
import fastavro
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

DAYS_IN_400_YEARS = 146_097


def day_text(days: int) -> str:
    """Python's dates end in 9999, so far ones are moved by whole cycles of the calendar."""
    cycles, rest = divmod(days, DAYS_IN_400_YEARS)
    day = date.fromordinal(date(1970, 1, 1).toordinal() + rest)
    year = day.year + 400 * cycles
    return f"{'-' if year < 0 else ''}{abs(year):04d}-{day.month:02d}-{day.day:02d}"


def moment_text(micros: int) -> str:
    days, micros = divmod(micros, 86_400_000_000)
    seconds, micros = divmod(micros, 1_000_000)
    fraction = f".{micros:06d}".rstrip("0").rstrip(".")
    return f"{day_text(days)} {seconds // 3600:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{fraction}"


def single_text(value: float) -> str:
    """The shortest text that reads back as the same 32-bit float."""
    for digits in range(1, 10):
        short = float(f"{value:.{digits}g}")
        if abs(short) < 3.4028235677e38 and struct.pack("f", short) == struct.pack("f", value):
            return repr(short)
    return repr(value)


def texts(array: pa.Array) -> list[str | None]:
    kind = array.type
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return [json.dumps(texts(item.values), ensure_ascii=False) if item.is_valid else None for item in array]
    if pa.types.is_timestamp(kind):
        assert kind.unit == "us", kind
        values, show = array.cast(pa.int64()), lambda v: moment_text(v) + ("Z" if kind.tz else "")
    elif pa.types.is_date(kind):
        values, show = array.cast(pa.int32()), day_text
    elif pa.types.is_float32(kind):
        values, show = array, single_text
    elif pa.types.is_decimal(kind):
        values, show = array, lambda v: f"{v:f}"
    elif pa.types.is_boolean(kind) or pa.types.is_nested(kind):
        values, show = array, json.dumps
    else:
        values, show = array, lambda v: "\\x" + v.hex() if isinstance(v, bytes) else str(v)
    return [None if v is None else show(v) for v in values.to_pylist()]


def data_files(path: str) -> list[str]:
    if os.path.isdir(os.path.join(path, "_delta_log")):
        return [unquote(uri) for uri in deltalake.DeltaTable(path).file_uris()]
    return sorted(glob.glob(os.path.join(glob.escape(path), "*.parquet")))


def read_converted(reader: str, path: str) -> pa.Table:
    """Reads a folder of CSV, JSON Lines or Avro that was written with the default settings."""
    files = sorted(glob.glob(os.path.join(glob.escape(path), "*." + reader)))
    if reader == "csv":
        nulls = pyarrow.csv.ConvertOptions(null_values=[""], strings_can_be_null=True, quoted_strings_can_be_null=False)
        lines = pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
        return pa.concat_tables([pyarrow.csv.read_csv(file, None, lines, nulls) for file in files], promote_options="permissive")
    if reader == "jsonl":
        return duckdb.execute("SELECT * FROM read_ndjson(?)", [files]).to_arrow_table()
    rows = []
    for file in files:
        with open(file, "rb") as stream:
            rows.extend(fastavro.reader(stream))
    return pa.Table.from_pylist(rows)


def read(request: dict[str, Any]) -> pa.Table:
    """The filter keeps the rows whose column compares with a value, and is pushed down to the reader."""
    path, reader, where = request["path"], request["reader"], request.get("where")
    if reader in ("csv", "jsonl", "avro"):
        return read_converted(reader, path)
    condition, sql = None, ""
    if where:
        column, op, value = where
        kind = pq.read_schema(data_files(path)[0]).field(column).type
        literal = f"'{value}'"
        if pa.types.is_decimal(kind):
            literal = f"CAST({literal} AS DECIMAL({kind.precision}, {kind.scale}))"
        elif pa.types.is_floating(kind):
            literal = f"CAST({literal} AS {'FLOAT' if pa.types.is_float32(kind) else 'DOUBLE'})"
        elif pa.types.is_timestamp(kind) and reader == "datafusion":  # which would take a literal as nanoseconds
            literal = f"""arrow_cast({literal}, 'Timestamp(Microsecond, {'Some("UTC")' if kind.tz else None})')"""
        elif pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            literal = value
        if op == "is":
            condition, literal = pc.field(column).is_null(), "NULL"
        else:
            compare = {"=": pc.equal, ">=": pc.greater_equal, "<=": pc.less_equal, ">": pc.greater}[op]
            condition = compare(pc.field(column), pa.scalar(value).cast(kind))
        sql = f' WHERE "{column}" {op} {literal}'
    if reader == "deltalake":
        return deltalake.DeltaTable(path, version=request.get("version")).to_pyarrow_dataset().to_table(filter=condition)
    if reader == "datafusion":  # deltalake's own engine, which prunes by the log's statistics in its own way
        query = deltalake.QueryBuilder().register("t", deltalake.DeltaTable(path))
        return pa.table(query.execute("SELECT * FROM t" + sql).read_all())
    if reader == "pyarrow":
        return pq.read_table(data_files(path) if os.path.isdir(os.path.join(path, "_delta_log")) else path, filters=condition, partitioning=None)
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET TimeZone = 'UTC'")
    return connection.execute("SELECT * FROM read_parquet(?)" + sql, [data_files(path)]).to_arrow_table()


def answer(request: dict[str, Any]) -> dict[str, Any]:
    if "script" in request:
        scope = {"deltalake": deltalake, "duckdb": duckdb, "fastavro": fastavro, "pa": pa, "pq": pq, "data_files": data_files, "path": request["path"]}
        exec(request["script"], scope)
        return {"result": str(scope.get("result", ""))}
    table = read(request)
    columns = [[text for chunk in column.chunks for text in texts(chunk)] for column in table.columns]
    return {"names": table.column_names, "types": [str(kind) for kind in table.schema.types], "rows": list(zip(*columns))}
