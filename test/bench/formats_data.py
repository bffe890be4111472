"""Makes and checks the files of the format benchmarks, with DuckDB and fastavro.

formats_data.py rows FOLDER COUNT       writes rows like those of order_lines as FOLDER/rows.parquet
formats_data.py make ROWS FILE          writes those rows again in the format that FILE's name says
formats_data.py check ROWS FOLDER NAME  compares them with the files in FOLDER that match NAME
"""

import glob
import os
import sys
import zipfile

import duckdb
import fastavro
import pyarrow as pa

from formats_peer import AVRO, FIELDS, TYPES

db = duckdb.connect(config={"autoinstall_known_extensions": False})
db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATED = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def rows(folder: str, count: str) -> None:
    words = "urgent fragile pallet carton dock gate call before delivery leave with reception partial backorder replace damaged"
    words += " export customs insured weekend été niño größe 東京"
    db.execute(f"""CREATE MACRO pick(n, salt, below) AS (hash(n * 32 + salt) % below)::INT;
        CREATE MACRO word(n, salt) AS {words.split()}[pick(n, salt, 24) + 1];
        CREATE TABLE t ({", ".join(f"{name} {kind}" for name, kind in TYPES.items())});
        INSERT INTO t SELECT n, n // 4, pick(n, 1, 200000), pick(n, 2, 10000), n % 4 + 1, pick(n, 3, 50) + 1, pick(n, 4, 10000000) * 0.01,
            pick(n, 5, 11) * 0.01, pick(n, 6, 100000) / 1000, pick(n, 7, 10) = 0, ['open', 'shipped', 'billed'][pick(n, 8, 3) + 1],
            DATE '2019-01-01' + pick(n, 9, 2500), CASE WHEN pick(n, 10, 5) > 0 THEN DATE '2019-01-08' + pick(n, 9, 2500) END,
            ['AIR', 'RAIL', 'SHIP', 'TRUCK', 'MAIL', 'COURIER'][pick(n, 11, 6) + 1],
            concat_ws(' ', word(n, 12), word(n, 13), word(n, 14), pick(n, 15, 100000)),
            make_timestamptz(1704067200000000 + n * 1000000 + pick(n, 16, 1000) * 1000)
        FROM range(1, {int(count)} + 1) AS numbers(n);
        COPY t TO '{folder}/rows.parquet'""")


def lines(file, expression: str, table: str = "t") -> None:
    for part in db.execute(f"SELECT {expression} FROM {table}").to_arrow_reader():
        file.write("\n".join(part[0].to_pylist()).encode() + b"\n")


def workbook(path: str) -> None:
    """Writes what Excel does: shared strings in the order of their first use, and dates as styled numbers."""
    texts = [name for name, kind in TYPES.items() if kind == "TEXT"]
    uses = f"SELECT id, unnest([{', '.join(texts)}]) AS v FROM t"
    db.execute(f"CREATE TABLE shared AS SELECT v, row_number() OVER (ORDER BY min(id), v) - 1 AS i FROM ({uses}) GROUP BY v")
    cells = []
    for letter, (name, kind) in zip("ABCDEFGHIJKLMNOP", TYPES.items()):
        attribute, value = {
            "TEXT": (' t="s"', f"(SELECT i FROM shared WHERE v = {name})"),
            "BOOLEAN": (' t="b"', f"{name}::INT"),
            "DATE": (' s="1"', f"{name} - DATE '1899-12-30'"),
            "TIMESTAMPTZ": (' s="2"', f"epoch_ms({name}) / 86400000 + 25569"),
        }.get(kind, ("", name))
        cells.append(f"""'<c r="{letter}' || id + 1 || '"{attribute}><v>' || ({value}) || '</v></c>'""")

    def relationships(**targets: str) -> str:
        each = "".join(f'<Relationship Id="{kind}" Type="{RELATED}/{kind}" Target="{target}"/>' for kind, target in targets.items())
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{each}</Relationships>'

    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as z:
        z.writestr("_rels/.rels", relationships(officeDocument="xl/workbook.xml"))
        z.writestr("xl/_rels/workbook.xml.rels", relationships(worksheet="worksheets/sheet1.xml", styles="styles.xml", sharedStrings="sharedStrings.xml"))
        z.writestr("xl/workbook.xml", f'<workbook xmlns="{MAIN}" xmlns:r="{RELATED}"><sheets><sheet name="Rows" sheetId="1" r:id="worksheet"/></sheets></workbook>')
        z.writestr("xl/styles.xml", f'<styleSheet xmlns="{MAIN}"><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="22"/></cellXfs></styleSheet>')
        with z.open("xl/sharedStrings.xml", "w") as f:
            f.write(f'<sst xmlns="{MAIN}">'.encode())
            lines(f, "'<si><t>' || v || '</t></si>'", "shared ORDER BY i")
            f.write(b"</sst>")
        with z.open("xl/worksheets/sheet1.xml", "w") as f:
            header = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in TYPES)
            f.write(f'<worksheet xmlns="{MAIN}"><sheetData><row r="1">{header}</row>'.encode())
            lines(f, f"""concat('<row r="', id + 1, '">', {", ".join(cells)}, '</row>')""", "t ORDER BY id")
            f.write(b"</sheetData></worksheet>")


def make(source: str, path: str) -> None:
    db.execute(f"CREATE VIEW t AS FROM '{source}'")
    match os.path.basename(path).partition(".")[2]:
        case "json":
            db.execute(f"COPY t TO '{path}' (ARRAY)")
        case "xlsx":
            workbook(path)
        case "zip":
            db.execute(f"COPY t TO '{path}.csv'")
            with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as z:
                z.write(path + ".csv", "rows.csv")
            os.remove(path + ".csv")
        case "txt":
            with open(path, "wb") as f:
                lines(f, " || ".join(f"rpad(coalesce({name}::TEXT, ''), {width}, ' ')" for name, (_, width) in FIELDS.items()))
        case "xml":
            with open(path, "wb") as f:
                f.write(b"<rows>\n")
                lines(f, "concat('<row>', " + ", ".join(f"'<{name}>' || {name} || '</{name}>'" for name in TYPES) + ", '</row>')")
                f.write(b"</rows>\n")
        case "avro":
            # Counts of days and microseconds spare fastavro its slowest conversions.
            counted = "ship_date - DATE '1970-01-01' AS ship_date, receipt_date - DATE '1970-01-01' AS receipt_date, epoch_us(updated_at) AS updated_at"
            parts = db.execute(f"SELECT * REPLACE ({counted}) FROM t").to_arrow_reader(50_000)
            with open(path, "wb") as f:
                fastavro.writer(f, AVRO, (row for part in parts for row in part.to_pylist()), codec="snappy", sync_interval=64_000)
        case _:
            db.execute(f"COPY t TO '{path}'")


def avro_parts(paths: list[str], schema: pa.Schema):
    for path in paths:
        with open(path, "rb") as f:
            for block in fastavro.block_reader(f):
                yield pa.RecordBatch.from_pylist(list(block), schema)


def check(source: str, folder: str, name: str) -> None:
    paths, want = glob.glob(os.path.join(folder, name)), db.read_parquet(source)
    if name.endswith(".avro"):
        schema = want.limit(0).to_arrow_table().schema
        got = db.from_arrow(pa.RecordBatchReader.from_batches(schema, avro_parts(paths, schema)))
    elif name.endswith(".jsonl"):
        got = db.read_json(paths, columns=TYPES)
    else:
        got = db.read_parquet(paths) if name.endswith(".parquet") else db.read_csv(paths, header=True, dtype=TYPES)
    digest = f"count(*), sum(hash({', '.join(f'{name}::{kind}' for name, kind in TYPES.items())}))"
    if (digests := [side.aggregate(digest).fetchone() for side in (got, want)])[0] != digests[1]:
        sys.exit(f"the values differ from the source's: {digests}")


{"rows": rows, "make": make, "check": check}[sys.argv[1]](*sys.argv[2:])
for path in glob.glob(sys.argv[3] if sys.argv[1] == "make" else os.path.join(sys.argv[2], "rows.parquet")):
    os.utime(path, (1e9, 1e9))  # a new file would be taken for one that is still being written
sys.stdout.flush()
os._exit(0)
