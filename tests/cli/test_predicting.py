"""`predict` resumes from its checkpoint."""

import errno
import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.fake_engine import FakeEngine
from tests.sample_rows import QUESTION, coloured_rows, jsonl, scored_rows
from tests.serving import FAKE, environment, until


@pytest.fixture
def howsure(howsure):
    howsure("fit rows.jsonl")
    Path("in.csv").write_text("text,question,label,\nscore=6,Is it?,,\nscore=-6,Is it?,,\n")
    return howsure


def list_checkpoints():
    return list(Path().glob(".*.progress"))


@pytest.fixture
def reads(monkeypatch):
    """The contexts that reach the engine, other than the probes'."""
    contexts, read = [], FakeEngine.read

    async def counted(self, question, *more):
        if question.text == QUESTION:
            contexts.append(question.context)
        return await read(self, question, *more)

    monkeypatch.setattr(FakeEngine, "read", counted)
    return contexts


@pytest.fixture
def on_a_full_disk(howsure, monkeypatch):
    """Runs a command that has its answers, but finds no room for its output."""

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def run(line):
        with monkeypatch.context() as patch:
            patch.setattr("os.fsync", full)
            ran = howsure(line)
        assert ran.status == 1
        assert "No space" in ran.err and "The same command again goes on" in ran.err

    return run


@pytest.mark.usefixtures("default_sigint_handler")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_goes_on_and_ends_as_an_unbroken_one(howsure, reads, stop):
    rows = scored_rows(100, seed=1)
    rows[-1]["context"] += " SLOW"
    rows[0]["context"] += " LENGTHY ALIEN"
    Path("many.jsonl").write_bytes(jsonl(rows))
    line = "predict many.jsonl --json --model fake/model --store store --out"
    process = subprocess.Popen([*FAKE, *line.split(), "out.csv"], env=environment())
    try:
        until(lambda: list_checkpoints() and list_checkpoints()[0].read_text().count("];\n") == 99)
        process.send_signal(stop)
        assert process.wait(30) != 0
    finally:
        process.kill()
    assert not Path("out.csv").exists()

    resumed = howsure(line, "out.csv").json()
    assert (resumed["resumed"], len(reads), list_checkpoints()) == (99, 1, [])
    assert resumed | {"resumed": 0} == howsure(line, "whole.csv").json()
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_kept_choices_come_back_and_no_text_is_kept(howsure, on_a_full_disk, reads):
    Path("colours.jsonl").write_bytes(jsonl(coloured_rows(varied=True)))
    howsure("fit colours.jsonl --kind choice --calibration colours")
    on_a_full_disk(line := "predict colours.jsonl --calibration colours --out out.json")
    [kept] = list_checkpoints()
    assert kept.stat().st_mode & 0o777 == 0o600
    assert not any(word in kept.read_text() for word in ("row", "red", "green", QUESTION))
    reads.clear()
    assert "300 answers were taken" in howsure(line).out
    assert reads == []
    howsure(line.replace("out.json", "whole.json"))
    assert Path("out.json").read_bytes() == Path("whole.json").read_bytes()


def test_a_line_that_was_cut_short_is_answered_again(howsure, on_a_full_disk):
    on_a_full_disk(line := "predict rows.jsonl --out out.csv --json")
    [kept] = list_checkpoints()
    kept.write_bytes(kept.read_bytes()[:-9])
    on_a_full_disk(line)
    assert howsure(line).json()["resumed"] == 200


@pytest.mark.parametrize("change", ["--max-error=0.2", "--precision=fp32", "version", "question"])
def test_another_option_version_or_question_takes_no_kept_answer(howsure, on_a_full_disk, change):
    Path("texts.csv").write_text("text\nscore=1\nscore=2\n")
    on_a_full_disk(line := "predict texts.csv --out out.csv --json --question=Late?")
    if change == "version":
        Path("more.jsonl").write_bytes(jsonl(scored_rows(seed=2)))
        howsure("fit more.jsonl --activate always")
    more = {"version": [], "question": ["--question=Rude?"]}.get(change, [change])
    assert howsure(line, *more).json()["resumed"] == 0


def test_only_rows_that_have_not_changed_keep_their_answers(howsure, on_a_full_disk):
    on_a_full_disk(line := "predict in.csv --out out.json --json")
    Path("in.csv").write_text("text,question\nscore=-6,Is it?\nscore=-7,Is it?\n")
    assert howsure(line).json()["resumed"] == 1
    assert [row["howsure_score"] for row in json.loads(Path("out.json").read_text())] == [-6, -7]


def test_a_stopped_sample_draws_the_same_rows_again(howsure, on_a_full_disk):
    on_a_full_disk(line := "predict rows.jsonl --sample 20 --out sample.csv --json")
    assert howsure(line).json()["resumed"] == 20


def test_after_the_engine_failed_only_those_rows_are_asked_again(howsure):
    Path("in.csv").write_text("text,question\nscore=1,Is it?\nPOISON,Is it?\n")
    runs = [howsure("predict in.csv --out out.csv --json").json() for _ in range(2)]
    assert [(run["errors"], run["resumed"]) for run in runs] == [(1, 0), (1, 1)]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_the_file_routes_write_the_very_bytes_that_predict_does(howsure, start, suffix):
    replica, data = start(), Path("in.csv").read_bytes() + b"=1+1,Is it?,,\nOVERLONG,Is it?,,\n"
    Path("in.csv").write_bytes(data)
    howsure(f"predict in.csv --out out.{suffix}")
    items = [row["item"] for row in replica.post("/files/questions", content=data).json()["rows"]]
    results = jsonl(replica.post("/ask/batch", json={"items": items}).json()["results"])
    parts = {"file": data, "results": results}
    written = replica.post(f"/files/answers?format={suffix}", files=parts)
    assert written.content == Path(f"out.{suffix}").read_bytes()
