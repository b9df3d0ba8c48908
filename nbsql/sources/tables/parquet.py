"""Parquet, through the optional pyarrow."""

from collections.abc import Iterator

from nbsql.sources.records import Reading, Request
from nbsql.sources.streams import Stream, check_expansion
from nbsql.sources.tables.cells import to_cell
from nbsql.sources.tables.table import Row, Table


def read_parquet(stream: Stream, request: Request) -> Reading:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise request.refusal("reading Parquet needs an extra; run: pip install 'nbsql[parquet]'") from None

    file = ParquetFile(stream.random_access(), buffer_size=2**20, pre_buffer=False)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    check_expansion(request.name, stream.size or 0, sum(group.total_byte_size for group in groups))

    def rows() -> Iterator[Row]:
        batches = file.iter_batches(batch_size=256, use_threads=False)
        values = (
            row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
        )
        for number, row in enumerate(values, 1):
            yield number, [to_cell(value) for value in row]

    table = Table(rows(), request, "row", file.schema_arrow.names)
    reading = table.reading("parquet", "Parquet")
    reading.fraction_read = lambda: table.last_number / max(file.metadata.num_rows, 1)
    return reading
