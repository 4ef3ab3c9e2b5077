"""What the tests' threads and processes do to a store."""

from itertools import count

from calibration_store.errors import Conflict
from calibration_store.records import Completion
from calibration_store.store import Store
from tests.calibration_store.samples import MODEL, sample


def append(store, key):
    while True:
        seen = store.activation("a", MODEL)
        keys = list(~store.load("a", MODEL, seen.number).rows.hashes) if seen.number else []
        try:
            return store.add("a", sample([*keys, key]), activate=True, generation=seen.generation)
        except Conflict:
            continue


def open_and_append(location, barrier, key):
    barrier.wait(60)
    with Store(location) as store:
        append(store, key)


def write_for_ever(location, started):
    """Version n has rows n to n + 4,999. Each refit is followed by a rollback to version 1."""
    store = Store(location)
    first = len(store.versions("a", MODEL)) + 1
    started.send(None)
    for number in count(first):
        job = store.jobs.create("refit", "a", 1)
        done = Completion(job.id, lambda entry: {"version": entry.number})
        store.add("a", sample(range(number, number + 5000)), activate=True, job=done)
        store.activate("a", MODEL, 1)
