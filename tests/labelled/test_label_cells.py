import json

import pyarrow as pa
import pytest

from howsure.errors import InvalidBatch
from tests.exports import EXPORTS, annotation, argilla_flat, clean, label_studio, zip_members
from tests.sample_rows import jsonl

WHICH = {"has_choices": True, "question": "Which?"}
TEAMS = [(f"Text {i}", ["billing", "sales", None][i % 3]) for i in range(12)]


def answers(files, data, **options):
    return [row.answer for row in files.batch(data, **{"question": "Is it?"} | options).rows]


def tasks(*annotations):
    rows = [{"data": {"text": f"Text {i}"}, "annotations": a} for i, a in enumerate(annotations)]
    return json.dumps(rows)


def judged(*verdicts, label="REFUND", **more):
    return jsonl(
        {"text": f"{label} {i}", "label": label, "answer": verdict, **more}
        for i, verdict in enumerate(verdicts)
    )


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("names", [("billing", "sales"), ("Yes", "No")])
def test_an_export_gives_the_clean_files_rows(files, export, names):
    pairs = [(f"Text {i}", [*names, None][i % 3]) for i in range(12)]
    options = WHICH | {"has_choices": names[0] == "billing"}
    assert files.read(export(pairs), **options) == files.read(clean(pairs), **options)
    assert files.batch(export(pairs), **options).unlabelled == 4


def test_argillas_parquet_is_read(files):
    table = pa.Table.from_pylist([json.loads(line) for line in argilla_flat(TEAMS).splitlines()])
    assert files.read(files.parquet(table), **WHICH) == files.read(clean(TEAMS), **WHICH)


@pytest.mark.parametrize(
    "label",
    [
        ["billing", "sales"],
        {"choices": ["billing", "sales"]},
        '{"choices": ["billing", "sales"]}',
        "['billing', 'sales']",
        "['billing' 'sales']",
        "billing#sales",
        "billing#legal",
        "Billing, sales",
        "billing|sales",
    ],
    ids=str,
)
def test_a_row_with_several_labels_is_refused_by_number(files, label):
    data = jsonl({"text": text, "label": one} for text, one in [*TEAMS, ("Both", label)])
    problems = files.bad_rows(data, **WHICH)
    assert list(problems) == [13]
    assert "It has 2 labels" in problems[13]


@pytest.mark.parametrize("label", ["C#", "[other]", "billing, other", "Issue#1"])
def test_a_label_that_only_looks_like_several_is_one(files, label):
    assert label in files.batch(clean([*TEAMS, ("Odd", label)]), **WHICH).choices


def test_a_choice_may_look_like_a_list(files):
    data, choices = clean([("a", "[0, 5]"), ("b", "[6]")]), '["[0, 5]", "[6]"]'
    assert answers(files, data, has_choices=True, choices=choices) == ["[0, 5]", "[6]"]


@pytest.mark.parametrize(
    ("cell", "label"),
    [('[{"rating": 4}]', "4"), ('[{"taxonomy": [["a", "b"]]}]', "a > b"), ('["x", "x"]', "x")],
)
def test_other_wrapped_labels_are_read(files, cell, label):
    assert answers(files, clean([*TEAMS, ("Odd", cell)]), **WHICH)[-1] == label


@pytest.mark.parametrize("cell", ['{"billing": 1, "sales": 0}', "[" * 70 + "1" + "]" * 70])
def test_other_json_never_becomes_a_choice(files, cell):
    assert list(files.bad_rows(clean([*TEAMS, ("Odd", cell)]), **WHICH)) == [14]


def test_annotators_who_disagree_leave_their_text_out(files):
    yes, no = annotation("yes"), annotation("no")
    batch = files.batch(tasks([yes, yes], [yes, no], [no]), question="Is it?")
    assert [(row.number, row.answer) for row in batch.rows] == [(1, "yes"), (3, "no")]
    assert (batch.conflicts, batch.columns["label"]) == ([[2, 2]], "team.annotations")


def test_doccano_members_count_as_annotators(files):
    def export_labels(*labels):
        return jsonl(
            {"text": f"Text {index}", "label": label} for index, label in enumerate(labels)
        )

    members = {
        "ana.jsonl": export_labels(["yes"], ["yes"], []),
        "bo.jsonl": export_labels(["yes"], ["no"], ["no"]),
    }
    batch = files.batch(zip_members(members), question="Is it?")
    assert [(row.number, row.answer) for row in batch.rows] == [(1, "yes"), (6, "no")]
    assert (batch.duplicates, batch.conflicts) == (1, [[2, 5]])


def test_several_questions_need_a_choice_of_one(files):
    results = annotation("yes", name="late")["result"] + annotation("no", name="rude")["result"]
    data = tasks([{"result": results}])
    assert "'late', 'rude'" in files.refusal(data, question="Is it?")
    assert answers(files, data, label_column="rude") == ["no"]


def test_a_label_that_the_user_made_goes_before_argillas_responses(files):
    data = jsonl([{"text": "a", "label.responses": ["yes", "no"], "label": "no"}])
    assert answers(files, data) == ["no"]


def test_an_export_can_be_answered(files):
    table = files.questions(label_studio(TEAMS), question="Is it?")
    assert [row.question.context for row in table.rows] == [text for text, _ in TEAMS]


@pytest.mark.parametrize("options", [{}, {"label_column": "answer"}])
def test_prodigys_accept_is_yes_and_its_reject_no(files, options):
    batch = files.batch(judged("accept", "reject", "ignore"), question="Refund?", **options)
    assert [row.answer for row in batch.rows] == ["yes", "no"]
    assert (batch.unlabelled, batch.columns["label"]) == (1, "answer")


def test_rejecting_no_is_yes(files):
    assert answers(files, judged("accept", "reject", label="no", _task_hash=1)) == ["no", "yes"]


def test_one_question_cannot_serve_verdicts_on_two_labels(files):
    data = judged("accept", "reject") + judged("accept", label="LATE")
    assert list(files.bad_rows(data, question="Refund?")) == [3]
    asked = judged("accept", question="Refund?") + judged("reject", label="LATE", question="Late?")
    assert answers(files, asked, question=None) == ["yes", "no"]


def test_a_rejected_label_is_never_taken_for_the_right_choice(files):
    data = judged("accept", "ignore") + judged("accept", label="LATE")
    assert answers(files, data, **WHICH, choices="LATE,REFUND") == ["REFUND", "LATE"]
    with pytest.raises(InvalidBatch, match="Row 4: Its answer is 'reject'"):
        files.batch(data + judged("reject", label="RUDE"), **WHICH)


def test_prodigys_numbered_options_give_their_text(files):
    options = [{"id": 0, "text": "calm"}, {"id": 1, "text": "angry"}]
    rows = [{"text": str(i), "options": options, "accept": [i % 2]} for i in range(4)]
    data = jsonl(row | {"answer": "accept"} for row in rows)
    assert answers(files, data, **WHICH) == ["calm", "angry"] * 2


def test_a_users_own_accept_and_reject_keep_their_meaning(files):
    reviews = "text,answer\na,accept\nb,reject\nc,accept\nd,reject\n"
    assert files.batch(reviews, **WHICH).choices == ("accept", "reject")
    assert answers(files, "text,label,answer\na,yes,reject\nb,no,accept\n") == ["yes", "no"]


@pytest.mark.parametrize("marker", ["NA", "<NA>", "nan", "NULL", "\\N"])
def test_a_missing_value_marker_is_a_class_only_if_choices_lists_it(files, marker):
    rows = [*TEAMS, *((f"Unlabelled {index}", marker) for index in range(6))]
    data = "".join(f"{text},{label or ''}\n" for text, label in [("text", "label"), *rows]).encode()
    problems = files.bad_rows(data, **WHICH)
    assert list(problems) == [*range(14, 20)] and "missing value" in problems[14]
    assert marker in files.batch(data, **WHICH, choices=f"billing|sales|{marker}").choices
