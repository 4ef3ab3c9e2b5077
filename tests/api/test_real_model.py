import json
import subprocess

import pytest

from tests.sample_rows import REVIEW_QUESTION, reviews
from tests.serving import REAL, REAL_MODEL, environment, problem, until

PRAISE = "The café was wonderful.\nI loved it."


def ask(real, context, question=REVIEW_QUESTION):
    return real.ask(context, question, calibration="reviews")


def test_a_calibration_fitted_over_http_tells_praise_from_blame(real):
    praise, blame = ask(real, PRAISE).json(), ask(real, "The café was awful.").json()
    assert (praise["answer"], blame["answer"]) == ("yes", "no")
    assert blame["p0"] < blame["p1"] <= praise["p0"] < praise["p1"]
    assert praise["model"] == REAL_MODEL
    assert real.get("/calibrations/reviews").json()["report"]["auc"] > 0.8
    assert real.metric("howsure_batch_tokens_sum") > praise["tokens"] > 10


def test_how_a_text_was_typed_does_not_change_its_answer(real):
    retyped = "  The cafe\u0301 was wonderful.\r\nI loved it.\n"
    assert ask(real, retyped, REVIEW_QUESTION[:-1]).json() == ask(real, PRAISE).json()


def test_a_question_scores_alike_alone_and_in_a_batch(real):
    items = [{"context": row["context"], "question": row["question"]} for row in reviews()[:30]]
    results = real.post("/ask/batch", json={"items": items, "calibration": "reviews"}).json()
    alone = [ask(real, item["context"]).json()["score"] for item in items]
    assert [result["score"] for result in results["results"]] == pytest.approx(alone, abs=0.05)


def test_text_that_the_model_cannot_read_or_fit_is_refused(real):
    problem(ask(real, "这家咖啡馆非常好，我很喜欢。"), 422, "unreadable_text")
    problem(ask(real, PRAISE, "Is it " + "very " * 20_000 + "good?"), 422, "too_long")


def test_text_of_another_kind_is_never_sure(real):
    clause = "Licensee shall indemnify Licensor against all claims arising under Section 4.2(b)."
    assert ask(real, clause).json()["unsure_because"] == "unlike_calibration"


def test_a_refit_with_its_own_prompt_and_words_serves_beside_the_others(real):
    prompt = "Review: {context}\nIs this review positive or negative?"
    result = real.refit(reviews(), "words", prompt=prompt, answer_words="positive,negative")
    assert result["activated"]
    answer = real.ask(PRAISE, REVIEW_QUESTION, calibration="words").json()
    assert answer["answer"] == "yes"
    assert answer["score"] != ask(real, PRAISE).json()["score"]


def test_questions_are_answered_all_through_a_refit_and_a_rollback(real):
    real.refit(reviews()[:60], "changing", activate="always")
    job = real.submit(reviews()[60:], "changing", append=True, activate="always")

    def rows_behind_an_answer():
        version = real.ask(PRAISE, REVIEW_QUESTION, calibration="changing").json()["calibration"]
        return {one["id"]: one["rows"] for one in real.versions("changing")}[version["id"]]

    until(lambda: rows_behind_an_answer() == 120)
    assert real.finish(job)["state"] == "succeeded"
    real.activate(1, "changing")
    assert rows_behind_an_answer() == 60


def test_answer_words_that_the_model_would_not_say_are_refused(real):
    refused = real.submit(reviews(), "fruit", answer_words="apple,river")
    assert "of its probability" in problem(refused, 422, "invalid_request")["detail"]


def test_the_command_line_gives_the_server_s_answer_from_the_same_store(real, real_store):
    options = ["--calibration=reviews", f"--context={PRAISE}", f"--question={REVIEW_QUESTION}"]
    variables = environment(HOWSURE_MODEL=REAL_MODEL, HOWSURE_STORE=str(real_store))
    answer = json.loads(subprocess.check_output([*REAL, "ask", "--json", *options], env=variables))
    served = ask(real, PRAISE).json()
    assert answer["calibration"] == served["calibration"]
    assert answer["score"] == pytest.approx(served["score"], abs=0.05)
