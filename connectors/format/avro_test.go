package format_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"outflow/test/testenv"
)

// With `read.schema` the library decodes every record, and without it most fields take a shortcut.
func TestAvroShortcutsAgreeWithTheLibraryInEveryCodec(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	schema := testenv.Python(t, dir, `
import decimal, json, random
random.seed(1)
def logical(kind, name, /, **more): return {"type": kind, "logicalType": name, **more}
def whole(bits): return lambda: random.randrange(-2**bits, 2**bits) >> random.randrange(bits)
def scaled(bits): return lambda: decimal.Decimal(f"{whole(bits)()}e-2")
kinds = [
    ("int", whole(31)), ("long", whole(63)), ("boolean", lambda: random.random() < 0.5), ("float", random.random), ("double", random.random),
    ("string", lambda: "é" * random.randrange(70)), ("bytes", lambda: random.randbytes(random.randrange(3))), (logical("int", "date"), whole(19)),
    *[(logical("long", f"{local}timestamp-{unit}"), whole(44)) for local in ["", "local-"] for unit in ["millis", "micros"]],
    (logical("bytes", "decimal", precision=18, scale=2), scaled(59)), (logical("bytes", "decimal", precision=38, scale=2), scaled(100)),
    ({"type": "array", "items": "long"}, lambda: [1] * random.randrange(3)),
]
fields = {f"f{i}_{j}": (kind, make) for i, (plain, make) in enumerate(kinds) for j, kind in enumerate([plain, ["null", plain], [plain, "null"]])}
fields["fixed"] = (logical("fixed", "decimal", name="Sum", size=9, precision=20, scale=2), scaled(65))
schema = {"type": "record", "name": "Row", "fields": [{"name": name, "type": kind} for name, (kind, _) in fields.items()]}
rows = [{name: None if isinstance(kind, list) and random.random() < 0.3 else make() for name, (kind, make) in fields.items()} for _ in range(300)]
for codec in ["null", "deflate", "snappy", "zstandard"]:
    with open(f"{path}/{codec}", "wb") as f: fastavro.writer(f, schema, rows, codec=codec, sync_interval=5000)
result = json.dumps(schema)`)
	var want []string
	for _, codec := range []string{"null", "deflate", "snappy", "zstandard"} {
		content, err := os.ReadFile(filepath.Join(dir, codec))
		must(t, err)
		for _, settings := range []string{"read: {schema: '" + schema + "'}", ""} {
			r, err := read(t, files{"a.avro": string(content)}, settings)
			if must(t, err); want == nil {
				want = r.rows
			}
			if len(r.rows) != 300 || !slices.Equal(r.rows, want) {
				t.Errorf("%s with %.20q: %d rows, which differ", codec, settings, len(r.rows))
			}
		}
		content[len(content)-1] ^= 1
		expect(t, files{"a.avro": string(content)}, "", "!damaged...marker")
	}
}
