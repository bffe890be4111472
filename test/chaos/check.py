"""Reads every version of the campaign's tables with deltalake, and has DuckDB test each.

testenv.StartScript calls answer for each request.
"""

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.fs

sql = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})


class Table:
    def __init__(self, uri, options):
        self.uri, self.options = uri, options
        self.delta = deltalake.DeltaTable(uri, version=0, storage_options=options)
        self.latest = deltalake.DeltaTable(uri, storage_options=options)
        self.checked, self.progress = 0, 0
        self.files = {}  # the rows of those that the last version has
        self.named = set()

    def rows(self, version):
        self.delta.load_as_version(version)
        dataset = self.delta.to_pyarrow_dataset()
        parts = list(dataset.get_fragments())
        self.files = {p.path: self.files[p.path] if p.path in self.files else p.to_table(schema=dataset.schema) for p in parts}
        self.named.update(self.files)
        return pa.concat_tables([dataset.schema.empty_table(), *self.files.values()]).combine_chunks()

    def check(self, request):
        """Tests the versions that are new since the last call."""
        self.latest.update_incremental()
        for version in range(self.checked, self.latest.version() + 1):
            sql.register("t", self.rows(version))
            found = sql.execute(request["whole"])
            verdict = dict(zip([column[0] for column in found.description], found.fetchone()))
            progress = verdict.pop("progress") or 0
            if broken := [name for name, holds in verdict.items() if holds is False]:
                raise ValueError(f"version {version} breaks the rule {', '.join(broken)}")
            if progress < self.progress:
                raise ValueError(f"version {version} goes back from {self.progress} to {progress}")
            self.checked, self.progress = version + 1, progress

    def lines(self, request):
        """Reads the latest version afresh, and makes sure that no earlier one has lost a file."""
        store = pyarrow.fs.PyFileSystem(deltalake.fs.DeltaStorageHandler(self.uri, self.options))
        if lost := self.named - {file.path for file in store.get_file_info(pyarrow.fs.FileSelector("", recursive=True))}:
            raise ValueError(f"committed files have gone: {sorted(lost)[:3]}")
        sql.register("t", deltalake.DeltaTable(self.uri, storage_options=self.options).to_pyarrow_table())
        return [line for (line,) in sql.execute(request["lines"]).fetchall()]


tables = {}


def answer(request):
    uri = request["uri"]
    if uri not in tables:
        if not deltalake.DeltaTable.is_deltatable(uri, request["options"]):
            return {}
        tables[uri] = Table(uri, request["options"])
    table = tables[uri]
    table.check(request)
    return {"versions": table.checked, "lines": table.lines(request) if request["lines"] else []}
