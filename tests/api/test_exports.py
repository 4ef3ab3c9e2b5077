"""Files from labelling tools, and in other encodings, through HTTP."""

from tests.exports import EXPORTS, clean
from tests.sample_rows import QUESTION, coloured_rows

PAIRS = [(row["context"], row["label"]) for row in coloured_rows(90)] + [("Not yet", None)]


def refit(replica, data, **options):
    options = {"kind": "choice", "question": QUESTION} | options
    job = replica.finish(replica.post("/admin/calibrations/a/refit", content=data, params=options))
    return job["result"]


def test_every_export_gives_the_clean_files_version(start):
    replica = start()
    expected = refit(replica, clean(PAIRS))["id"]
    assert [refit(replica, export(PAIRS))["id"] for export in EXPORTS] == [expected] * len(EXPORTS)


def test_a_mistyped_label_is_named_and_its_version_waits(start):
    replica, data = start(), clean([("Odd green=9", "gren"), *PAIRS])
    result = refit(replica, data)
    assert (result["activated"], result["comparison"]["activate"]) == (False, False)
    assert result["misspellings"] == [{"label": "gren", "like": "green", "rows": [2]}]
    assert "'gren' in row 2 (similar to 'green')" in result["reason"]
    meant = refit(replica, data, choices="blue,green,gren,red")
    assert (meant["activated"], meant["misspellings"]) == (True, [])


def test_the_result_says_which_encoding_was_used(start):
    replica = start()
    data = clean([(f"Посылка не пришла вовремя, {text}", label) for text, label in PAIRS])
    expected = refit(replica, data)
    for encoding in ("cp1251", "cp866"):
        result = refit(replica, data.decode().encode(encoding), encoding=encoding)
        assert (result["id"], result["encoding"]) == (expected["id"], encoding)
