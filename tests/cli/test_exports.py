from pathlib import Path

from tests.exports import EXPORTS, clean
from tests.sample_rows import QUESTION, coloured_rows

PAIRS = [(row["context"], row["label"]) for row in coloured_rows(90)] + [("Not yet", None)]


def fit(howsure, data, *more):
    Path("labels").write_bytes(data)
    return howsure("fit labels --kind choice --calibration a --question", QUESTION, *more)


def test_every_export_gives_the_clean_files_version(howsure):
    ids = {fit(howsure, export(PAIRS), "--json").json()["id"] for export in (clean, *EXPORTS)}
    assert len(ids) == 1


def test_a_mistyped_label_and_the_encoding_are_told(howsure):
    data = clean([("Да green=9", "gren"), *PAIRS]).decode().encode("cp866")
    said = fit(howsure, data, "--encoding=cp866").out
    assert "Encoding: cp866" in said
    assert "NOT active" in said and "'gren' in row 2 (similar to 'green')" in said
    assert "Rows without a label, skipped: 1 (rows 93)" in said
