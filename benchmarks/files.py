"""Time, peak memory and the longest stall of another thread while a labelled batch is read.

    python benchmarks/files.py boolq.jsonl

The source's rows, `{"context", "question", "label"}`, are repeated with a number added to each
context, so that all are distinct. Each file is read in a process of its own.
"""

import argparse
import gzip
import json
import resource
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

from howsure.labelled.answers import write_answers
from howsure.labelled.batch import read_batch
from howsure.labelled.limits import MAX_LABELLED_ROWS
from howsure.labelled.options import FileOptions
from howsure.labelled.questions import QuestionRow, QuestionTable
from howsure.question import make_question

COLUMNS = ("context", "question", "label")
FILES = ["rows.csv", "rows.tsv", "rows.jsonl", "rows.json", "rows.xlsx", "rows.parquet"]
REWRITTEN = ["utf-16.csv", "one-line-items.json", "rows.csv.gz"]


def write_files(source: Path, folder: Path, count: int) -> None:
    with source.open(encoding="utf-8") as lines:
        items = [json.loads(line) for line in lines]
    unused = make_question("-", "-")
    rows = [
        QuestionRow(n, (f"{item['context']} ({n})", item["question"], item["label"]), unused)
        for n, item in zip(range(count), cycle(items))
    ]
    for name in FILES:
        write_answers(folder / name, QuestionTable(COLUMNS, rows))
    text = (folder / "rows.csv").read_bytes().decode("utf-8-sig")
    (folder / REWRITTEN[0]).write_bytes(text.encode("utf-16"))
    listed = (folder / "rows.json").read_bytes().replace(b"\n", b"")
    (folder / REWRITTEN[1]).write_bytes(b'{"items": %b}' % listed)
    (folder / REWRITTEN[2]).write_bytes(gzip.compress(text.encode(), 1))


def measure(path: Path, count: int) -> str:
    """This thread stands for the server's event loop: it asks to wake every millisecond."""
    finished, stall = threading.Event(), 0.0
    encoding = "utf-16" if path.stem == "utf-16" else None
    with path.open("rb") as file, ThreadPoolExecutor(1) as worker:
        start = woke = time.perf_counter()
        reading = worker.submit(read_batch, file, FileOptions(encoding=encoding))
        reading.add_done_callback(lambda _: finished.set())
        while not finished.is_set():
            finished.wait(0.001)
            slept, woke = woke, time.perf_counter()
            stall = max(stall, woke - slept)
    assert len(reading.result().rows) == count
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 1e6 * (1 if sys.platform == "darwin" else 1024)
    size = path.stat().st_size / 1e6
    return f"{path.name} | {size:.0f} | {woke - start:.1f} | {megabytes:.0f} | {stall * 1000:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("--rows", type=int, default=MAX_LABELLED_ROWS)
    arguments = parser.parse_args()
    print("file | MB | seconds | peak MB | longest stall, ms")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh,
    ):
        fresh.submit(write_files, arguments.source, Path(folder), arguments.rows).result()
        for name in FILES + REWRITTEN:
            print(fresh.submit(measure, Path(folder) / name, arguments.rows).result(), flush=True)


if __name__ == "__main__":
    main()
