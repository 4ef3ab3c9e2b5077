"""Parquet."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain, groupby, starmap
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from ..cells import as_text, as_valid_text
from ..limits import build_size_error, check_rows, check_shape
from ..problems import bad_file
from . import parquet_size
from .header import HeaderFinder
from .table import OutputTable, Record, Table

_CORRUPT = "The Parquet file is damaged, encrypted or cut short. Export it again."


def read_parquet(file: BinaryIO, finder: HeaderFinder, max_rows: int) -> Table:
    with _naming_damage():
        source = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
        names = source.schema_arrow.names
        check_rows(source.metadata.num_rows, max_rows)
        check_shape(source.metadata.num_rows, len(names))
    header = finder.header(names)
    file.seek(0)
    _check_decoded_size(content := file.read(), finder.options.max_bytes)
    records = _records(source.iter_batches(parquet_size.BATCH_ROWS, use_threads=False))
    return Table(header, records, "parquet", arrow=content if finder.written_again else None)


def write_parquet(file: BinaryIO, table: OutputTable) -> None:
    columns, fields, metadata = [], [], None
    if table.arrow is not None:
        indices = [record.number - 1 for record in table.records]
        kept = _taken(_read_arrow_table(table.arrow), indices)
        columns, fields, metadata = kept.columns, list(kept.schema), kept.schema.metadata
    for column in range(len(columns), len(table.names)):
        columns.append(_array([record.cells[column] for record in table.records]))
        fields.append(pa.field("", columns[-1].type))
    named = map(pa.Field.with_name, fields, map(as_valid_text, table.names))
    pq.write_table(pa.table(columns, schema=pa.schema(named, metadata)), file)


def _read_arrow_table(content: bytes) -> Any:
    """Each batch is copied, because the decoder's buffers can be several times its size."""
    source = pq.ParquetFile(pa.BufferReader(content))
    batches = source.iter_batches(parquet_size.BATCH_ROWS, use_threads=False)
    return pa.Table.from_batches(pa.concat_batches([batch]) for batch in batches)


def _taken(arrow: Any, places: list[int]) -> Any:
    """Runs of rows are sliced, because `take` has no kernel for some types."""
    slices = []
    for shift, run in groupby(enumerate(places), lambda pair: pair[1] - pair[0]):
        turns = [turn for turn, _ in run]
        slices.append(arrow.slice(turns[0] + shift, len(turns)))
    return pa.concat_tables(slices)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError):
        raise bad_file(_CORRUPT) from None


def _check_decoded_size(content: bytes, max_bytes: int) -> None:
    command = [sys.executable, "-P", parquet_size.__file__, str(max_bytes)]
    # Arrow's default allocator reserves address space in advance, which would evade the limit.
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}
    environment["PYTHONPATH"] = os.pathsep.join(map(str, sys.path))
    child = subprocess.run(command, input=content, env=environment, check=False)
    if child.returncode == parquet_size.EXIT_TOO_LARGE:
        raise build_size_error(max_bytes)
    if child.returncode == parquet_size.EXIT_CORRUPT:
        raise bad_file(_CORRUPT)
    child.check_returncode()


def _records(batches: Iterable[Any]) -> Iterator[Record]:
    with _naming_damage():
        columns = (map(_share_repeats, map(_values, batch.columns)) for batch in batches)
        rows = (zip(*batch_columns, strict=True) for batch_columns in columns)
        yield from starmap(Record, enumerate(chain.from_iterable(rows), 1))


def _share_repeats(values: list[object]) -> list[object]:
    texts: dict[str, str] = {}
    return [texts.setdefault(value, value) if isinstance(value, str) else value for value in values]


def _plain(column: Any) -> Any:
    return column.dictionary_decode() if pa.types.is_dictionary(column.type) else column


def _values(column: Any) -> list[object]:
    try:
        plain = _plain(column)
        # Where pandas is installed, Arrow would give nanoseconds its types, or drop them unsaid.
        if "[ns" in str(plain.type):
            plain = plain.cast(_with_times(plain.type, _in_microseconds))
        return list(plain.to_pylist())
    except (ValueError, OverflowError):
        # Python has no nanoseconds and no year 10,000.
        return list(column.cast(_with_times(column.type, lambda _: pa.string())).to_pylist())


def _with_times(kind: Any, convert: Callable[[Any], Any]) -> Any:
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_with_times(field.type, convert)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(_with_times(kind.key_type, convert), _with_times(kind.item_type, convert))
    if pa.types.is_dictionary(kind):
        return _with_times(kind.value_type, convert)
    if pa.types.is_nested(kind):
        return pa.large_list(_with_times(kind.value_type, convert))
    return convert(kind) if pa.types.is_temporal(kind) else kind


def _in_microseconds(kind: Any) -> Any:
    if getattr(kind, "unit", None) != "ns":
        return kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    return pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")


def _array(cells: list[object]) -> Any:
    """A column keeps its type if that changes no cell, and is text otherwise."""
    kinds = {type(cell) for cell in cells} - {type(None)}
    with suppress(pa.ArrowException, ValueError, TypeError, OverflowError):
        unsigned = kinds == {int} and any(isinstance(n, int) and n >= 2**63 for n in cells)
        array = pa.array(cells, pa.uint64() if unsigned else None)
        if kinds <= {int, float} or (
            len(kinds) == 1
            and "struct<>" not in str(array.type)
            and list(map(as_text, array.to_pylist())) == list(map(as_text, cells))
        ):
            return array
    return pa.array([None if cell is None else as_valid_text(cell) for cell in cells])
