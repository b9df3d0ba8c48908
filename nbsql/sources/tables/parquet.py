"""Parquet, through the optional pyarrow."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

lazy import pyarrow
lazy from pyarrow.parquet import ParquetFile

from nbsql.sources.records import Reading, Request
from nbsql.sources.streams import Stream, check_expansion
from nbsql.sources.tables.cells import to_cell
from nbsql.sources.tables.table import Row, Table


def read_parquet(stream: Stream, request: Request) -> Reading:
    if not find_spec("pyarrow"):
        raise request.refusal("reading Parquet needs an extra; run: pip install 'nbsql[parquet]'")

    file = ParquetFile(stream.random_access(), buffer_size=2**20, pre_buffer=False)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_expansion(request.name, stream.size or 0, sum(group.total_byte_size for group in groups))

    def rows() -> Iterator[Row]:
        batches = (pyarrow.table(batch).flatten() for batch in file.iter_batches(batch_size=256, use_threads=False))
        values = (row for batch in batches for row in zip(*map(_values, batch.columns), strict=True))
        for number, row in enumerate(values, 1):
            yield number, [to_cell(value) for value in row]

    table = Table(rows(), request, "row", file.schema_arrow.empty_table().flatten().column_names)
    reading = table.reading("parquet", "Parquet")
    reading.fraction_read = lambda: table.last_number / max(file.metadata.num_rows, 1)
    return reading


def _values(column: Any) -> Any:
    if pyarrow.types.is_timestamp(column.type) and column.type.unit == "ns":
        # A datetime cannot hold nanoseconds, and without pandas pyarrow refuses to drop them.
        column = column.cast(pyarrow.timestamp("us", column.type.tz), safe=False)
    elif pyarrow.types.is_float32(column.type):
        # Widened directly, 0.1 would be 0.10000000149011612.
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    return column.to_pylist()
