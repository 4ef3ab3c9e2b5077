import json

import pytest

from howsure.errors import InvalidBatch, TooLarge
from howsure.labelled.formats import json_stream
from howsure.labelled.limits import MAX_ROW_CHARACTERS
from howsure.question import make_question

A = {"context": 'é😀 "a"', "question": "q", "label": True, "n": -12.5e-9, "items": [1, None]}
B = {"context": "b", "question": "q", "label": 0}
READ = [('é😀 "a"', "q?", 0), ("b", "q?", 1)]
SHAPES = [
    f"{json.dumps([A])}\n[]\n{json.dumps([B])}",
    json.dumps([A, B]),
    json.dumps([A, B], indent=2),
    json.dumps({"count": 1234567, "items": [A, B], "meta": {"items": []}}, indent=1),
    f"{json.dumps(A)}\r\n\r\n{json.dumps(B)}",
    f"{json.dumps(A, indent=2)}\n{json.dumps(B, indent=2)}\n",
    f"{json.dumps(A)},\n\ufeff{json.dumps(B)},\n",
]


@pytest.mark.parametrize("data", SHAPES)
def test_every_shape_is_read_wherever_the_blocks_end(files, data, monkeypatch):
    for block in range(1, 120):
        monkeypatch.setattr(json_stream, "_BLOCK", block)
        assert files.read(data) == READ


def test_the_first_row_need_not_have_every_key(files):
    read = files.batch(json.dumps([{"context": "a", "question": "q"}, B]))
    assert (len(read.rows), read.unlabelled) == (1, 1)


def test_a_structured_context_hashes_as_it_does_when_asked(files):
    context = {"to": ["é", 1.5], "from": None}
    read = files.batch(json.dumps([B | {"context": context}]))
    assert read.rows[0].question == make_question(context, "q")


def test_each_bad_line_is_named_and_the_rest_go_on(files):
    good = json.dumps(B)
    lines = [good, "", good[:20], good, "[1]", good[:-1] + ', "label": 1}', '{"n": ' + "1" * 5000]
    problems = files.bad_rows("\n".join(lines))
    assert list(problems) == [3, 5, 6, 7]
    assert "same key twice" in problems[6]
    assert [row.number for row in files.questions("\n".join(lines)).rows] == [1, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (json.dumps([A, B], indent=1)[:-2], "cut short"),
        (json.dumps({"items": [A, B]})[:-1], "cut short"),
        (json.dumps([A]) + json.dumps(B), "More follows"),
        ("{'context': 'a'}", "double quotes"),
        ('[["a", "q", true]]', "not a JSON object"),
        ('{"context": {"0": "a"}, "question": {"0": "q"}}', "column by column"),
        (json.dumps({"data": [B]}), '{"items": '),
    ],
)
def test_other_json_is_named(files, data, cause):
    with pytest.raises(InvalidBatch) as caught:
        files.questions(data)
    assert cause in caught.value.detail


@pytest.mark.parametrize(
    "data",
    [
        lambda: "[" * 200_000,
        lambda: json.dumps(dict.fromkeys(range(20_000))),
        lambda: '{"context": ' + "[" * 100 + "]" * 100 + "}",
        lambda: '{"context": "' + "x" * 2 * MAX_ROW_CHARACTERS + '"}',
        lambda: "\n".join(f'{{"key{i}": 1}}' for i in range(5000)),
    ],
)
def test_json_that_is_too_deep_long_or_wide_is_refused(files, data):
    with pytest.raises(TooLarge):
        files.batch(data())


def test_a_label_under_the_other_usual_key_is_a_bad_row(files):
    other = {"context": "c", "question": "q", "Answer": "yes"}
    data = json.dumps([B, other, other | {"label": None}])
    assert list(files.bad_rows(data)) == [2]
    assert files.batch(data, label_column="label").unlabelled == 2


def test_bad_lines_after_a_long_row_do_not_each_go_over_it_again(files, monkeypatch):
    scanned, decode = [], json.JSONDecoder.raw_decode

    def counting(decoder, text, start):
        scanned.append(start)
        return decode(decoder, text, start)

    monkeypatch.setattr(json.JSONDecoder, "raw_decode", counting)
    data = json.dumps(B | {"context": "x" * 600_000}) + "\nbad" * 500
    assert list(files.bad_rows(data)) == list(range(2, 22))
    assert sum(scanned) < 10 * len(data)
