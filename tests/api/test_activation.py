"""Which refits are activated unasked. For `topical_rows`, the raw model is at chance."""

import asyncio

import pytest

from benchmarks.activation import WORLDS, simulate_refits
from howsure.errors import EngineUnavailable, OverBudget, Stuck
from tests.fake_engine import FakeEngine
from tests.sample_rows import QUESTION, coloured_rows, scored_rows, topical_rows
from tests.serving import problem

OTHER_QUESTION = "Is it otherwise?"


def get_codes(result):
    return [reason["code"] for reason in result["reasons"]]


def get_figures(result):
    return [{k: v for k, v in reason.items() if k != "detail"} for reason in result["reasons"]]


def build_class_rows(row_counts, seed=0):
    """The embedding holds each row's class, and the model's logits are all 0."""
    return [
        {"context": f"{row['context'][:27]} topic={3 * index + number / 100}"}
        | {"question": QUESTION, "label": label}
        for index, (label, count) in enumerate(row_counts.items())
        for number, row in enumerate(topical_rows(count, seed=100 * seed + index))
    ]


@pytest.mark.parametrize("world", WORLDS)
def test_simulated_flipped_sets_stay_inactive_and_honest_appends_activate(world):
    activated = asyncio.run(simulate_refits(world, run_count=1, first_seed=1000))
    assert activated == {case: int(case.startswith("honest")) for case in activated}
    assert len(activated) == 8


def test_reasons_have_codes_and_figures_and_reason_has_their_words(replica):
    result = replica.refit(scored_rows(300, seed=1), activate="never")
    requested, auc, brier = get_figures(result)
    assert requested == {"code": "requested", "activate": "never"}
    assert (auc["code"], auc["auc"]) == ("beats_chance", pytest.approx(result["report"]["auc"]))
    assert (brier["code"], brier["rows"]) == ("brier_not_worse", 300)
    assert result["reason"] == f"You chose activate=never. {result['comparison']['reason']}"
    assert get_codes(replica.refit(scored_rows(), activate="never")) == ["already_active"]


def test_a_held_back_version_is_not_recommended_by_a_later_append(start):
    replica = start()
    replica.refit(topical_rows())
    flipped = replica.refit(topical_rows(sign=-1))
    assert (flipped["activated"], flipped["comparison"]["brier"]) == (False, None)
    assert get_figures(flipped) == [
        {"code": "labels_overturned", "rows": pytest.approx(295, abs=5)}
    ]
    appended = replica.refit(topical_rows(40, seed=1), append=True)
    assert (appended["activated"], appended["left_out"]) == (True, [])
    assert "version 2" not in appended["reason"]
    assert replica.ask("topic=0.8").json()["answer"] == "yes"


def test_a_flipped_first_version_is_replaced_as_the_reason_says(start):
    replica = start()
    assert replica.refit(topical_rows(sign=-1))["activated"]
    corrected = replica.refit(topical_rows())
    assert "If the earlier labels are the wrong ones" in corrected["reason"]
    replica.activate(corrected["version"])
    assert replica.refit(topical_rows(60, seed=1), append=True)["activated"]
    assert replica.ask("topic=0.8").json()["answer"] == "yes"


def test_labels_that_the_active_head_agrees_with_activate_against_the_raw_model(start):
    def mislead_model(rows):
        return [
            row | {"context": f"{row['context']} score={i % 7 - 2 * row['label']}"}
            for i, row in enumerate(rows)
        ]

    replica = start()
    first = replica.refit(mislead_model(topical_rows()), activate="always")
    assert get_codes(first) == ["requested", "labels_inverted"]
    for seed, append in ((1, True), (2, False)):
        assert replica.refit(mislead_model(topical_rows(seed=seed)), append=append)["activated"]


def test_one_reversed_question_or_two_swapped_classes_among_many_stay_inactive(start):
    def build_question_rows(seed, reversed_index=None):
        return [
            row
            for index in range(6)
            for row in topical_rows(
                100, 10 * seed + index, f"Is it {index}?", -1 if index == reversed_index else 1
            )
        ]

    replica = start()
    replica.refit(build_question_rows(0), "questions", activate="always")
    result = replica.refit(build_question_rows(1, reversed_index=2), "questions")
    assert get_codes(result) == ["answers_contradicted"]
    replica.refit(build_class_rows(dict.fromkeys("abcdefghij", 30)), "classes", kind="choice")
    result = replica.refit(build_class_rows(dict.fromkeys("bacdefghij", 30), seed=1), "classes")
    assert get_codes(result) == ["answers_contradicted"]


def test_a_few_picked_mistakes_can_be_appended(start):
    replica = start()
    replica.refit(topical_rows())
    mistakes = topical_rows(8, seed=1, sign=-1)
    assert get_codes(replica.refit(mistakes, append=True)) == ["answers_contradicted"]
    result = replica.refit(mistakes, append=True, picked="true")
    assert "answers_contradicted" not in get_codes(result)


def test_flipped_labels_stay_inactive_after_the_model_has_changed(start):
    start().refit(topical_rows())
    engine = FakeEngine()
    engine.shift = 1
    replica = start(engine=engine)
    assert get_codes(replica.refit(topical_rows(sign=-1))) == ["labels_overturned"]
    assert replica.refit(topical_rows())["activated"]


@pytest.mark.parametrize("seed", [0, 1], ids=["same texts", "fresh texts"])
def test_a_new_wording_stays_inactive_and_each_version_is_scored_with_its_own(start, seed):
    replica = start()
    replica.refit(topical_rows())
    result = replica.refit(topical_rows(seed=seed, question=OTHER_QUESTION))
    assert get_figures(result) == [{"code": "questions_dropped", "questions": [QUESTION]}]
    brier = result["comparison"]["brier"]
    assert brier["rows"] == 300 and brier["active"] == pytest.approx(brier["candidate"], abs=0.01)
    assert replica.serving() == 1


def test_dropping_one_of_several_questions_stays_inactive_unless_it_was_never_served(start):
    replica, kept = start(), scored_rows()
    other = [row | {"question": OTHER_QUESTION} for row in scored_rows(seed=1)]
    replica.refit([*kept, *other, kept[0] | {"question": "Is it mistyepd?"}])
    dropped = {"code": "questions_dropped", "questions": [OTHER_QUESTION]}
    assert get_figures(replica.refit(kept)) == [dropped]
    assert replica.refit(kept + other)["activated"]


def test_a_fixed_question_does_not_replace_varied_ones_unasked(start):
    replica = start()
    replica.refit([row | {"question": f"Is it {i}?"} for i, row in enumerate(scored_rows())])
    assert get_codes(replica.refit(scored_rows(seed=1))) == ["questions_dropped"]


@pytest.mark.parametrize(
    ("common", "similar"),
    [("encrypted", "decrypted"), ("included", "excluded"), ("Type A", "Type B")],
)
def test_similar_labels_with_enough_rows_are_classes(start, common, similar):
    result = start().refit(build_class_rows({common: 30, similar: 10}), "a", kind="choice")
    assert (result["activated"], result["misspellings"]) == (True, [])


def test_a_rare_label_is_listed_and_is_accepted_once_it_is_served(start):
    replica, rows = start(), coloured_rows()
    rows[4] |= {"label": "white"}
    result = replica.refit(rows, "a", kind="choice")
    labels = [{"label": "white", "like": None, "rows": [5]}]
    assert get_figures(result) == [{"code": "rare_labels", "labels": labels}]
    replica.activate(1, "a")
    assert replica.refit(rows + coloured_rows(50, seed=1), "a")["activated"]


def test_other_words_among_yes_and_no_are_listed_unless_the_kind_is_given(start):
    rows = [
        row | {"label": "maybe"} if i % 10 == 0 else row for i, row in enumerate(scored_rows(60))
    ]
    body = problem(start().submit(rows, "a"), 422, "invalid_batch")
    assert [error["row"] for error in body["errors"]] == [1, 11, 21, 31, 41, 51]
    assert "kind=choice" in body["detail"]


@pytest.mark.parametrize("activate", ["auto", "never"])
def test_identical_rows_are_one_version_though_the_last_digits_of_scores_vary(start, activate):
    first, engine = start().refit(topical_rows(), activate=activate), FakeEngine()
    engine.shift = 2e-6
    second = start(engine=engine).refit(topical_rows()[::-1])
    assert (second["version"], second["id"], second["activated"]) == (1, first["id"], True)
    assert engine.rows_read == 0


@pytest.mark.parametrize("error", [OverBudget(), Stuck(), EngineUnavailable("It is down.", 7)])
def test_any_error_in_scoring_keeps_its_code_and_names_the_row(replica, monkeypatch, error):
    rows, read = scored_rows(seed=1), replica.engine.read

    async def fail_on_third_row(question, *arguments):
        if question.context == rows[2]["context"]:
            raise error
        return await read(question, *arguments)

    monkeypatch.setattr(replica.engine, "read", fail_on_third_row)
    failure = replica.finish(replica.submit(rows))["error"]
    assert (failure["code"], failure["detail"]) == (error.code, f"Row 3: {error.detail}")
