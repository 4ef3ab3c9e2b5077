import os

import pytest
from playwright.sync_api import expect

from howsure.engines.engine import Priority
from tests.sample_rows import QUESTION, checked_rows, jsonl, scored_rows, topical_rows
from tests.serving import ADMIN_TOKEN, until

EXAMPLES = "#outcome tr:has-text('Examples') td"
VERSIONS = ".versions:visible"


def sheet(rows):
    """With a longer column of text, and a second of yeses and noes, to mislead a guess."""
    lines = (
        f"{'and so on ' * 9},{r['context']},{r['label']},{i % 2}\n" for i, r in enumerate(rows)
    )
    return f"Footer,Note,Verdict,Paid\n{''.join(lines)}".encode()


def test_a_version_answers_only_once_used_and_each_shows_how_it_did(start, visit):
    server = start()
    server.refit(scored_rows())
    console = visit(server, "#fit")
    console.unlock("wrong")
    expect(console[".token:visible"]).to_contain_text("That key is not right")
    console.unlock()

    rows, name = scored_rows(300, seed=1), "<img src=x onerror=alert(1)>.jsonl"
    bad = [row | {"label": "<b>perhaps</b>"} if i in (2, 40) else row for i, row in enumerate(rows)]
    console.fit(jsonl(bad), name=name)
    expect(console["#outcome tbody th"]).to_have_text(["3", "41"])
    expect(console["#outcome tbody td"].first).to_have_text("The label is '<b>perhaps</b>'.")
    expect(console["#outcome"]).not_to_contain_text("kind=choice")
    expect(console[".drop:visible strong"]).to_have_text(name)
    expect(console["main :is(img, b)"]).to_have_count(0)

    console.fit(jsonl(rows), replace=True)
    expect(console["#outcome"]).to_contain_text("About as good as version 1")
    expect(console["#outcome"]).to_contain_text("in place of the 200 of version 1")
    expect(console[EXAMPLES]).to_have_text(["200", "300"])
    expect(console["#candidate .chart"]).to_have_count(3)
    assert server.serving() == 1
    console.button("Use this version").click()
    expect(console["#outcome"]).to_contain_text("Version 2 is in use")
    assert server.serving() == 2

    console.fit(jsonl(scored_rows(seed=2, flip=True)), replace=True)
    expect(console["#outcome"]).to_contain_text("The new labels contradict")
    expect(console.button("Use it anyway")).to_be_visible()
    failed, used, earlier = (console[f"{VERSIONS} tbody tr"].nth(i) for i in range(3))
    accuracy = f"{round(100 * server.versions()[0]['fit']['accuracy'], 1):g}%"
    expect(failed.locator("th, td")).to_contain_text(["Never used", "Failed", "Use anyway"])
    expect(used.locator("td")).to_contain_text(["Passed", "In use"])
    expect(earlier.locator("th, td")).to_contain_text(["In use until", "Passed", accuracy])
    console.button("Go back: version 1").click()
    expect(console[VERSIONS]).to_contain_text("Version 1 now answers")
    assert server.serving() == 1
    stored = console.page.evaluate("JSON.stringify([localStorage, sessionStorage, location])")
    assert ADMIN_TOKEN not in stored + console.page.content()

    console.fit(jsonl([{"context": "POISON", "question": QUESTION, "label": 1}]))
    expect(console["#outcome"]).to_contain_text("ran out of memory")


def test_more_rows_are_added_with_the_name_s_question_and_columns(start, visit):
    server = start()
    console = visit(server, "#fit")
    console.unlock()
    console.drop(sheet(topical_rows(30)), "topics.csv")
    console.field("Texts", "combobox").select_option("Note")
    console.field("Labels", "combobox").select_option("Verdict")
    console["#fit-question input"].fill(QUESTION)
    console.button("Fit").click()
    console["#outcome button:has-text('Use')"].click()
    expect(console["#outcome"]).to_contain_text("Version 1 is in use")

    console = visit(server, "#fit")
    console.unlock()
    console.drop(sheet(topical_rows(seed=1)), "more.csv")
    console.button("topics").click()
    expect(console.field("Labels", "combobox")).to_have_value("Verdict")
    expect(console.field("Add to them", "radio")).to_be_checked()
    console.field("Labels", "combobox").select_option("Footer")
    expect(console["#fit-wording"]).to_contain_text("takes labels of yes and no")
    console.field("Labels", "combobox").select_option("Verdict")
    console["#fit-question input"].fill("Is it thus?")
    expect(console["#fit-wording"]).to_contain_text("This would add another question")
    console.button("It is the same question").click()
    console.button("Fit").click()
    expect(console["#outcome"]).to_contain_text("Better than version 1")
    expect(console[EXAMPLES]).to_have_text(["30", "330"])
    console.button("Use this version").click()
    expect(console["#outcome"]).to_contain_text("Version 2 is in use")

    console.drop(jsonl(topical_rows(20, seed=2, question="Is this so?")))
    console.button("It is the same question").click()
    console.field("How were these rows chosen", "combobox").select_option("true")
    console.button("Fit").click()
    expect(console["#outcome"]).to_contain_text("20 hand-picked examples")
    expect(console[EXAMPLES]).to_have_text(["330", "330"])
    server.activate(3, "topics")
    assert len(server.get("/calibrations/topics").json()["questions"]) == 1


def test_a_fit_outlasts_reloads_and_then_leads_to_asking_with_it(replica, visit):
    replica.engine.held = {Priority.BACKGROUND}
    console = visit(replica, "#fit")
    console.unlock()
    console.fit(jsonl(topical_rows()), "ours")
    expect(console["#outcome"]).to_contain_text("read 0 of 300 rows")
    console.button("Cancel").click()
    expect(console["#outcome"]).to_have_text("Cancelled. Nothing has changed.")
    until(lambda: not replica.engine.waiting.total())
    assert "inactive" not in replica.get("/calibrations").json()

    console.button("Fit").click()
    for expected in ("read 0 of 300 rows", "Version 1 of “ours”"):
        expect(console["#outcome"]).to_contain_text(expected)
        console.page.reload()
        expect(console["#fit-name"]).to_have_value("ours")
        console.unlock()
        expect(console["#outcome"]).to_contain_text(expected)
        replica.engine.held = set()
    console.button("Use this version").click()
    console["#outcome"].get_by_role("link", name="Ask with it").wait_for()
    console.go("Ask")
    expect(console.field("Question", "combobox")).to_have_attribute("placeholder", QUESTION)
    expect(console["#ask-form [name=calibration]"]).to_have_value("ours")
    console.ask("topic=0.7", "")
    expect(console["#answer"]).to_contain_text("version 1 of “ours”")


@pytest.mark.firefox
def test_a_file_mended_on_disk_is_chosen_again_and_read_with_the_options(replica, visit, tmp_path):
    file = tmp_path / "labels.csv"
    file.write_text("note,label\nscore=1,maybe\n")
    os.utime(file, (1, 1))
    console = visit(replica, "#fit?calibration=default")
    console.unlock()
    console[".drop:visible input"].set_input_files(file)
    console[".preview:visible"].wait_for()
    fit = console.button("Fit")
    fit.click()
    expect(console["#outcome tbody th"]).to_have_text(["2"])
    file.write_text("note,label\nscore=1,yes\nscore=2,yes\nscore=2,no\nДа score=3,\n", "cp1251")
    fit.click()
    expect(console["#outcome"]).to_contain_text("Choose the file again")
    console[".drop:visible input"].set_input_files(file)
    console.field("Cyrillic", "button").click()
    expect(console["#fit-labels"]).to_contain_text("1 row with no label")
    fit.click()
    expect(console[EXAMPLES]).to_have_text(["1,000", "1,001"])
    expect(console["#outcome"]).to_contain_text("1 row skipped for a blank label")
    expect(console["#outcome"]).to_contain_text("labels that disagree (rows 3, 4)")
    expect(console["#outcome"]).to_contain_text("Text read as cp1251.")


def test_a_few_other_labels_among_yes_and_no_are_listed_and_not_fitted(start, visit):
    rows = scored_rows(60)
    rows[:6] = [row | {"label": "maybe"} for row in rows[:6]]
    console = visit(start(), "#fit")
    console.unlock()
    console.fit(jsonl(rows), "tickets")
    expect(console["#outcome tbody th"]).to_have_text(list("123456"))
    expect(console["#outcome"]).to_contain_text("One of several choices")
    expect(console.field("Yes or no", "radio")).to_be_checked()


def test_responses_are_known_by_their_columns_and_reported_by_sentence(start, visit):
    rows = [row | {"bot": "ab"[i % 2]} for i, row in enumerate(checked_rows(120))]
    console = visit(start(), "#fit")
    console.unlock()
    console.fit(jsonl(rows), "bot")
    expect(console.field("Supported or not", "radio")).to_be_checked()
    expect(console["#outcome"]).to_contain_text("Bad responses let through")
    sentences = sum(row["response"].count("Claim") for row in rows)
    expect(console["#candidate"]).to_contain_text(f"of {sentences} labelled sentences")
    console.button("Use this version").click()
    console["#outcome"].get_by_role("link", name="Check a response with it").click()
    expect(console["#check-form [name=calibration]"]).to_have_value("bot")
    expect(console["#ask-form [name=calibration] option"]).to_have_count(0)
