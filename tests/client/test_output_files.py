"""The `out` argument, for `connect` and for `load`."""

import pandas as pd
import pytest

import howsure
from tests.sample_rows import jsonl, scored_rows

TEXTS = {"text": ["score=9", "score=-9", "score=3"]}


@pytest.mark.parametrize(
    ("index", "expected_columns"),
    [
        (None, {}),
        (pd.Index(["b", "a", "a"], name="ticket"), {"ticket": ["b", "a", "a"]}),
        (pd.Index([7, 3, 5]), {"index": [7, 3, 5]}),
        (pd.RangeIndex(3, name="id"), {"id": [0, 1, 2]}),
        (pd.Index(["x", "y", "z"], name="text"), {"text_": ["x", "y", "z"]}),
        (pd.Index(["A?", "B?", "C?"], name="question"), {"question": ["A?", "B?", "C?"]}),
        (
            pd.date_range("2026-01-01", periods=3),
            {"index": [f"2026-01-0{n} 00:00:00" for n in "123"]},
        ),
        (
            pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["shop", None]),
            {"shop": ["a", "a", "b"], "index": [1, 2, 1]},
        ),
    ],
)
def test_the_index_is_written_and_changes_no_answer(h, tmp_path, index, expected_columns):
    output_path = tmp_path / "out.parquet"
    answers = h.predict(pd.DataFrame(TEXTS, index), calibration="so", out=output_path)
    written = pd.read_parquet(output_path)
    assert list(written.columns) == [*expected_columns, *answers.columns]
    assert written[[*expected_columns, "text"]].to_dict("list") == expected_columns | TEXTS
    expected = h.predict(pd.DataFrame(TEXTS), calibration="so").howsure_p_single
    assert written.howsure_p_single.tolist() == expected.tolist()


def test_reordered_rows_are_written_with_their_own_index(h, tmp_path):
    frame, output_path = pd.DataFrame(scored_rows(seed=1)), tmp_path / "out.csv"
    for method, options in ((h.predict, {"sample": 20}), (h.evaluate, {})):
        method(frame, calibration="so", out=output_path, **options)
        written = pd.read_csv(output_path, index_col="index")
        assert written.context.tolist() == frame.context[written.index].tolist()


def test_a_second_prediction_keeps_the_first(h, sort):
    first = h.predict(sort([{"text": "score=9", "reply": "score=-9"}]), calibration="so")
    second = h.predict(first, calibration="so", context_column="reply")
    row = second[0] if sort is list else {name: second[name][0] for name in second.columns}
    assert (row["howsure_run1_answer"], row["howsure_answer"]) == ("yes", "no")
    assert "howsure_run1_answer" not in (first[0] if sort is list else first.columns)


@pytest.mark.parametrize("method", ["predict", "evaluate", "export"])
def test_an_output_is_private_and_is_replaced_only_if_unchanged(h, tmp_path, method):
    input_path, output_path = tmp_path / "rows.jsonl", tmp_path / "out.json"
    input_path.touch(0o600)
    input_path.write_bytes(jsonl(scored_rows(seed=1)))

    def write_output(**options):
        if method == "export":
            return h.export("so", output_path, **options)
        return getattr(h, method)(input_path, calibration="so", out=output_path, **options)

    write_output()
    write_output()
    assert output_path.stat().st_mode & 0o777 == 0o600
    output_path.write_text("My notes")
    with pytest.raises(howsure.Error, match=r"has been modified.*`overwrite`"):
        write_output()
    assert output_path.read_text() == "My notes"
    write_output(overwrite=True)
    assert output_path.read_text() != "My notes"
