import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from calibration_store.errors import JobEnded
from calibration_store.records import Completion
from calibration_store.store import Store
from tests.calibration_store.samples import MODEL, facts, sample
from tests.calibration_store.writers import append, open_and_append, write_for_ever


def active_keys(store):
    [entry] = store.active(MODEL)
    return sorted(~store.load("a", MODEL, entry.number).rows.hashes)


def test_processes_that_start_together_migrate_once_and_lose_no_rows(store_location, processes):
    barrier = processes.Barrier(5)
    replicas = [
        processes.Process(target=open_and_append, args=(store_location, barrier, key))
        for key in range(5)
    ]
    for replica in replicas:
        replica.start()
    for replica in replicas:
        replica.join(120)
    assert [replica.exitcode for replica in replicas] == [0] * 5
    with Store(store_location) as store:
        assert active_keys(store) == list(range(5))


def test_racing_appends_lose_no_rows(store, replica):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(append, [store, replica] * 9, range(18)))
    assert active_keys(store) == list(range(18))


def test_racing_writers_share_no_number_and_store_no_content_twice(store):
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda n: store.add("a", sample([n // 2])), range(24)))
    assert added[::2] == added[1::2]
    assert sorted(entry.number for entry in added[::2]) == list(range(1, 13))


def test_a_job_is_cancelled_or_stores_its_version_but_never_both(store, replica):
    with ThreadPoolExecutor(1) as pool:
        for attempt in range(20):
            job = store.jobs.create("refit", f"n{attempt}", 1)
            done = Completion(job.id, lambda entry: {})
            adding = pool.submit(store.add, job.name, sample(), activate=True, job=done)
            time.sleep(attempt % 5 / 2000)
            told = replica.jobs.cancel(job.id).state
            outcome = type(adding.exception()), len(store.versions(job.name, MODEL))
            assert outcome == {"cancelled": (JobEnded, 0), "succeeded": (type(None), 1)}[told]


def test_kill_9_leaves_the_old_version_or_the_new(store_location, processes, sql):
    moments = random.Random(0)
    with Store(store_location) as store:
        store.add("a", sample(range(1, 5001)), activate=True)
    for _ in range(20):
        waiting, started = processes.Pipe()
        writer = processes.Process(target=write_for_ever, args=(store_location, started))
        writer.start()
        assert waiting.poll(60)
        time.sleep(moments.uniform(0, 0.15))
        writer.kill()
        writer.join()
        assert writer.exitcode == -signal.SIGKILL

        results = sql("SELECT result FROM howsure_jobs WHERE state = 'succeeded'")
        with Store(store_location) as store:
            numbers = [entry.number for entry in store.versions("a", MODEL)]
            last = numbers[-1]
            assert numbers == list(range(1, last + 1))
            assert sorted(json.loads(text)["version"] for (text,) in results) == numbers[1:]
            assert [entry.number for entry in store.active(MODEL)] in ([1], [last])
            assert facts(store.load("a", MODEL, last)) == facts(sample(range(last, last + 5000)))
    assert last > 1
