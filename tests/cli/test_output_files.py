"""An output never destroys a user's work, and is no more readable than its input."""

import json
import os
from pathlib import Path

import openpyxl
import pytest

from tests.fake_engine import FakeEngine
from tests.sample_rows import jsonl, scored_rows


@pytest.fixture
def howsure(howsure):
    howsure("fit rows.jsonl")
    Path("in.csv").write_text("text,question,label,note\nscore=6,Is it?,,\nscore=-6,Is it?,,\n")
    previous_umask = os.umask(0o022)
    yield howsure
    os.umask(previous_umask)


def assert_needs_overwrite(howsure, command, output_path, expected_cause):
    content = Path(output_path).read_bytes()
    result = howsure(command, "--out", output_path)
    assert (result.status, Path(output_path).read_bytes()) == (1, content)
    assert "--overwrite" in result.err and expected_cause in result.err
    assert howsure(command, "--out", output_path, "--overwrite").status == 0
    assert Path(output_path).read_bytes() != content


def get_mode(path):
    return Path(path).stat().st_mode & 0o777


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "json", "jsonl", "parquet"])
def test_an_empty_or_unchanged_output_is_replaced(howsure, suffix):
    Path(f"out.{suffix}").touch()
    for arguments in ("in.csv", "in.csv", "rows.jsonl --sample 5", "in.csv"):
        assert howsure(f"predict {arguments} --out out.{suffix} --json").json()["resumed"] == 0
        os.utime(f"out.{suffix}", (1, 1))
    assert [path.suffix for path in Path().glob(".*")] == [".sha256"]


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
def test_the_input_is_not_replaced_under_any_name(howsure, link):
    howsure("predict in.csv --out first.csv")
    if link:
        link(Path("other.csv"), "first.csv")
    output_path = "other.csv" if link else "first.csv"
    assert_needs_overwrite(howsure, "predict first.csv", output_path, "is the input file")


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"?,,,", b"?,no,,"), (b"?,,,", b"?,,call back,"), (b",yes,", b",nah,")],
    ids=["label", "note", "answer of the same length"],
)
def test_an_edited_output_is_not_replaced(howsure, old, new):
    howsure("predict in.csv --out out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(old, new, 1))
    assert_needs_overwrite(howsure, "predict in.csv", "out.csv", "has been modified")


def test_a_workbook_with_only_a_comment_added_is_not_replaced(howsure):
    howsure("predict in.csv --out out.xlsx")
    workbook = openpyxl.load_workbook("out.xlsx")
    workbook.active["A2"].comment = openpyxl.comments.Comment("Check this", "Reviewer")
    workbook.save("out.xlsx")
    assert_needs_overwrite(howsure, "predict in.csv", "out.xlsx", "has been modified")


def test_a_file_that_howsure_did_not_write_is_not_replaced(howsure):
    Path("out.csv").write_text("My notes")
    assert_needs_overwrite(howsure, "predict in.csv", "out.csv", "no record")


def test_an_output_that_is_edited_during_the_run_is_not_replaced(howsure, monkeypatch):
    howsure("predict in.csv --out out.csv")
    read = FakeEngine.read

    def edit_and_read(*arguments):
        Path("out.csv").write_text("My notes")
        return read(*arguments)

    monkeypatch.setattr(FakeEngine, "read", edit_and_read)
    assert "has been modified" in howsure("predict in.csv --out out.csv").err
    assert Path("out.csv").read_text() == "My notes"
    assert howsure("predict in.csv --out out.csv --overwrite --json").json()["resumed"] == 2


@pytest.mark.parametrize("command", ["evaluate rows.jsonl", "calibrations export"])
def test_other_commands_write_privately_and_replace_only_an_unchanged_output(howsure, command):
    Path("rows.jsonl").chmod(0o600)
    for _ in range(2):
        assert howsure(command, "--out", "out.json").status == 0
    assert get_mode("out.json") == 0o600
    Path("out.json").write_text("My notes")
    assert_needs_overwrite(howsure, command, "out.json", "has been modified")


def test_a_named_pipe_is_never_replaced(howsure):
    os.mkfifo("out.csv")
    assert "Name a file" in howsure("predict in.csv --out out.csv --overwrite").err
    assert Path("out.csv").is_fifo()


def test_each_further_question_keeps_the_earlier_answers(howsure):
    Path("0.json").write_text(json.dumps([{"text": "score=6", "b": "score=-6", "c": "score=2"}]))
    for run, column in enumerate(("text", "b", "c")):
        options = f"--context-column {column} --question Q{run}?"
        assert howsure(f"predict {run}.json {options} --out {run + 1}.json").status == 0
    [row] = json.loads(Path("3.json").read_text())
    assert [row[f"howsure_{run}score"] for run in ("run1_", "run2_", "")] == [6, -6, 2]


@pytest.mark.parametrize(
    ("input_mode", "existing_mode", "expected_mode"),
    [
        (0o600, None, 0o600),
        (0o640, None, 0o640),
        (0o444, None, 0o644),
        (0o777, None, 0o644),
        (0o600, 0o644, 0o600),
        (0o644, 0o600, 0o600),
        (0o664, 0o664, 0o664),
    ],
)
def test_an_output_is_no_wider_than_its_input(howsure, input_mode, existing_mode, expected_mode):
    Path("in.csv").chmod(input_mode)
    if existing_mode:
        Path("out.csv").touch()
        Path("out.csv").chmod(existing_mode)
    assert howsure("predict in.csv --out out.csv").status == 0
    assert get_mode("out.csv") == expected_mode


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a file any group.")
def test_the_permissions_of_the_inputs_group_do_not_go_to_another_group(howsure):
    os.chown("in.csv", -1, os.getegid() + 1)
    Path("in.csv").chmod(0o640)
    howsure("predict in.csv --out out.csv")
    assert get_mode("out.csv") == 0o600


@pytest.mark.parametrize(("input_path", "expected_picked"), [("new.jsonl", 0), ("sure.jsonl", 60)])
def test_a_sample_of_an_earlier_output_is_picked(howsure, input_path, expected_picked):
    Path("new.jsonl").write_bytes(jsonl(scored_rows(seed=1)))
    howsure("predict new.jsonl --out answers.json")
    answers = json.loads(Path("answers.json").read_text())
    Path("sure.jsonl").write_bytes(jsonl(row for row in answers if not row["howsure_unsure"]))
    howsure(f"predict {input_path} --sample 60 --out sample.csv")
    assert howsure("fit sample.csv --append --json").json()["picked"] == expected_picked


def test_a_study_replaces_no_foreign_file_and_is_as_private_as_its_input(howsure):
    Path("report.html").write_text("My report")
    result = howsure("study rows.jsonl --out .")
    assert (result.status, Path("report.html").read_text()) == (1, "My report")
    assert "--overwrite" in result.err and not Path("results.json").exists()
    Path("rows.jsonl").chmod(0o600)
    assert howsure("study rows.jsonl --out . --overwrite").status == 0
    assert get_mode("report.html") == get_mode("results.json") == 0o600
