import pytest

from calibration_store.errors import Conflict, JobEnded, NoSuchJob
from calibration_store.jobs import Job
from calibration_store.records import Completion
from tests.calibration_store.samples import MODEL, sample


@pytest.fixture
def job(store):
    return store.jobs.create("refit", "a", 40).id


@pytest.fixture
def age(sql):
    return lambda seconds: sql(f"UPDATE howsure_jobs SET heartbeat = heartbeat - {seconds}")


def finish(store, job, result=lambda entry: {"version": entry.number}, **options):
    return store.add("a", sample(), activate=True, job=Completion(job, result), **options)


def test_any_replica_sees_a_jobs_progress(store, replica, job):
    store.jobs.heartbeat(job)
    assert replica.jobs.get(job) == Job(job, "refit", "a", "queued", 0, 40, None, None)
    store.jobs.heartbeat(job, 7, total=38)
    assert replica.jobs.get(job) == Job(job, "refit", "a", "running", 7, 38, None, None)
    result = {"report": {"auc": 0.1 + 0.2, "column": "é\0"}}
    store.jobs.succeed(job, result)
    assert replica.jobs.get(job) == Job(job, "refit", "a", "succeeded", 38, 38, result, None)


def test_a_failed_job_keeps_its_error(store, job):
    store.jobs.fail(job, {"code": "too_long"})
    assert store.jobs.get(job) == Job(
        job, "refit", "a", "failed", 0, 40, None, {"code": "too_long"}
    )


def test_a_job_succeeds_with_its_version(store, job):
    assert [finish(store, job)] == store.active(MODEL)
    assert (store.jobs.get(job).state, store.jobs.get(job).result) == ("succeeded", {"version": 1})


def test_a_failure_at_the_last_step_stores_nothing(store, job):
    with pytest.raises(TypeError):
        finish(store, job, lambda entry: {"not JSON": entry})
    assert store.versions("a", MODEL) == []
    assert store.activation("a", MODEL).generation == 0
    assert store.jobs.get(job).state == "queued"


def test_a_job_can_try_again_after_a_conflict(store, job):
    store.activate("a", MODEL, 0)
    with pytest.raises(Conflict):
        finish(store, job, generation=0)
    assert finish(store, job, generation=1).active


@pytest.mark.parametrize("state", ["cancelled", "failed"])
def test_a_cancelled_or_dead_job_can_change_nothing(store, replica, job, age, state):
    if state == "failed":
        age(31)
    ended = replica.jobs.get(job) if state == "failed" else replica.jobs.cancel(job)
    assert ended.state == state
    for attempt in (
        lambda: store.jobs.heartbeat(job, 1),
        lambda: finish(store, job),
        lambda: store.jobs.succeed(job, {}),
        lambda: store.jobs.fail(job, {}),
    ):
        with pytest.raises(JobEnded, match=state):
            attempt()
    assert store.versions("a", MODEL) == []
    assert store.jobs.get(job) == ended


def test_only_silence_kills_a_job(store, job, age):
    for _ in range(3):
        age(15)
        assert store.jobs.get(job).state == "queued"
        store.jobs.heartbeat(job)
    age(31)
    assert store.jobs.cancel(job).error["code"] == "job_lost"


def test_a_job_outlives_a_silence_that_nobody_saw(store, job, age):
    age(100)
    store.jobs.heartbeat(job, 1)
    assert store.jobs.get(job).state == "running"


def test_a_finished_job_neither_dies_nor_is_cancelled(store, job, age):
    store.jobs.succeed(job, {})
    age(100)
    assert store.jobs.cancel(job).state == "succeeded"


def test_jobs_are_pruned_after_a_week(store, job, age):
    store.jobs.succeed(job, {})
    age(2 * 86_400)
    recent = store.jobs.create("evaluate", "a", 1).id
    store.jobs.succeed(recent, {})
    age(6 * 86_400)
    store.jobs.create("evaluate", "a", 1)
    assert store.jobs.get(recent).state == "succeeded"
    with pytest.raises(NoSuchJob, match="7 days"):
        store.jobs.get(job)


def test_an_unknown_job_is_refused(store):
    for job in ("0" * 32, "", "\0", "\ud800"):
        for call in (store.jobs.get, store.jobs.cancel):
            with pytest.raises(NoSuchJob):
                call(job)
