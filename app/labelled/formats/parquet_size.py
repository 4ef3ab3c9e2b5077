"""A child process that checks the decoded size of the Parquet file on its standard input.

The footer cannot bound that size: dictionary, run-length and delta encodings repeat a value at no
cost, one nested row can hold millions of values, and a page header can contradict the footer.
Arrow has no allocation limit, so the file is decoded in a process whose address space has one.
"""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

BATCH_ROWS = 256
EXIT_TOO_LARGE, EXIT_CORRUPT = 3, 4
_MIN_VALUE_BYTES, _CONTAINER_BYTES = 8, 64
_BUFFER_BYTES = 32 * 2**20


def measure_array(array: Any) -> int:
    """Return the size in bytes with every repeat expanded, and each list or object counted."""
    if isinstance(array, pa.ExtensionArray):
        return measure_array(array.storage)
    if pa.types.is_dictionary(array.type):
        return measure_array(array.dictionary_decode())
    if pa.types.is_struct(array.type):
        row_bytes = _CONTAINER_BYTES + sum(len(field.name) for field in array.type)
        return row_bytes * len(array) + sum(map(measure_array, array.flatten()))
    if pa.types.is_nested(array.type):
        return _CONTAINER_BYTES * len(array) + measure_array(array.values)
    if array.type in (pa.string_view(), pa.binary_view()):
        array = array.cast(pa.large_binary())
    return int(max(array.nbytes, _MIN_VALUE_BYTES * len(array)))


def limit_memory(extra_bytes: int) -> None:
    """Only Linux enforces the limit. Elsewhere, the size is still checked after each batch."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        page_count = int(Path("/proc/self/statm").read_text().split()[0])
        limit = page_count * resource.getpagesize() + extra_bytes
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def main(max_bytes: int) -> int:
    content, byte_count = pa.BufferReader(sys.stdin.buffer.read()), 0
    # Arrow doubles a buffer as it grows.
    limit_memory(2 * max_bytes + _BUFFER_BYTES)
    try:
        source = pq.ParquetFile(content, pre_buffer=False, page_checksum_verification=True)
        for batch in source.iter_batches(BATCH_ROWS, use_threads=False):
            if (byte_count := byte_count + sum(map(measure_array, batch.columns))) > max_bytes:
                return EXIT_TOO_LARGE
    except (MemoryError, pa.ArrowException, OSError, ValueError) as error:
        is_out_of_memory = isinstance(error, MemoryError) or "alloc" in str(error)
        return EXIT_TOO_LARGE if is_out_of_memory else EXIT_CORRUPT
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
