from tests.sample_rows import scored_rows


def lengthy(rows):
    return [row | {"context": f"LENGTHY {row['context']}"} for row in rows]


def test_only_an_answer_from_excerpts_lists_them(replica):
    assert "excerpts" not in replica.ask("score=9").json()
    assert replica.ask("LENGTHY score=9").json()["excerpts"] == [[0, 4], [6, 9]]
    whole, partial = replica.batch(["score=9", "LENGTHY score=9"]).json()["results"]
    assert ("excerpts" in whole, "excerpts" in partial) == (False, True)


def test_excerpts_are_sure_only_once_a_tenth_of_the_labelled_rows_had_them(start):
    replica, rows = start(), scored_rows(900)
    long_rows = lengthy(scored_rows(200, seed=1))

    def coverage():
        job = replica.finish(replica.submit(long_rows, action="evaluate"))
        return job["result"]["report"]["coverage"]

    replica.refit(rows + long_rows[:50])
    assert replica.ask("score=9").json()["unsure_because"] is None
    assert replica.ask("LENGTHY score=9").json()["unsure_because"] == "unlike_calibration"
    assert coverage() == 0

    replica.refit(long_rows[:120], append=True)
    assert replica.ask("LENGTHY score=9").json()["unsure_because"] is None
    assert coverage() > 0.3
