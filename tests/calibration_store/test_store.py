from datetime import UTC, datetime, timedelta

import pytest

from calibration_store.document import content_id
from calibration_store.errors import Conflict, InvalidName, NoSuchVersion, UnusableStore
from calibration_store.records import Activation
from tests.calibration_store.samples import MODEL, facts, reordered, sample


def active(store, model=MODEL):
    return {entry.name: entry.number for entry in store.active(model)}


@pytest.fixture
def two_versions(store):
    for rows in (30, 31):
        store.add("a", sample(range(rows)), activate=True)


def test_a_new_store_is_empty(store):
    assert store.active(MODEL) == store.versions("default", MODEL) == []
    assert store.activation("default", MODEL) == Activation(0, 0, 0)


def test_versions_are_numbered_from_one_and_read_back_exactly(store, replica):
    added = [store.add("a", sample(range(30)), activate=True), store.add("a", sample())]
    assert replica.versions("a", MODEL) == added
    assert [(e.number, e.rows, e.active) for e in added] == [(1, 30, True), (2, 40, False)]
    assert added[1].id == content_id(sample())
    assert abs(added[0].created - datetime.now(UTC)) < timedelta(minutes=10)
    assert replica.active(MODEL) == added[:1]
    assert facts(replica.load("a", MODEL, 2)) == facts(sample())


def test_names_and_models_are_kept_apart(store, two_versions):
    store.add("A", sample(), activate=True)
    store.add("a", sample(model="other"), activate=True)
    store.add("inactive", sample())
    assert active(store) == {"a": 2, "A": 1}
    assert active(store, "other") == {"a": 1}
    assert store.load("a", "other", 1).model.name == "other"


def test_the_same_content_keeps_its_number(store, two_versions):
    again = reordered(sample(range(30)), slice(None, None, -1))
    assert store.add("a", again) == store.versions("a", MODEL)[0]
    assert active(store) == {"a": 2}
    assert store.add("a", again, activate=True).active
    assert [entry.active for entry in store.versions("a", MODEL)] == [True, False]


def test_version_zero_leaves_none_active_and_loses_none(store, two_versions):
    store.activate("a", MODEL, 0)
    assert active(store) == {}
    store.activate("a", MODEL, 1)
    assert active(store) == {"a": 1}


@pytest.mark.parametrize("number", [-1, 3, 10**30])
def test_an_unknown_version_changes_nothing(store, two_versions, number):
    for call in (store.activate, store.load):
        with pytest.raises(NoSuchVersion, match="latest is 2"):
            call("a", MODEL, number)
    assert store.activation("a", MODEL) == Activation(2, 2, 2)


@pytest.mark.parametrize("rollbacks", [[1], [0], [2], [1, 2]])
def test_a_slow_job_cannot_undo_a_rollback(store, replica, two_versions, rollbacks):
    seen = store.activation("a", MODEL)
    for number in rollbacks:
        replica.activate("a", MODEL, number)
    with pytest.raises(Conflict):
        store.add("a", sample(), activate=True, generation=seen.generation)
    assert store.activation("a", MODEL).number == rollbacks[-1]
    assert len(store.versions("a", MODEL)) == 2


def test_a_job_can_tell_a_rollback_from_another_job(store, two_versions):
    start = store.activation("a", MODEL).generation
    store.add("a", sample([1]), activate=True, generation=start)
    assert store.activation("a", MODEL).by_hand <= start
    store.activate("a", MODEL, 1)
    store.add("a", sample([2]), activate=True, generation=start + 2)
    assert store.activation("a", MODEL).by_hand > start


def test_only_names_that_follow_the_rule_are_taken(store):
    for name in ("", "a b", "a/b", "é", "a\n", "a\0", "x" * 65):
        with pytest.raises(InvalidName, match="1 to 64"):
            store.add(name, sample())
        with pytest.raises(InvalidName):
            store.versions(name, MODEL)
    assert store.add("Az09_-." + "x" * 57, sample()).number == 1


def test_a_damaged_version_is_named_and_the_others_still_load(store, sql, two_versions):
    sql("UPDATE howsure_documents SET document = substr(document, 1, 99) WHERE number = 2")
    with pytest.raises(UnusableStore, match="Version 2 of 'a' is damaged"):
        store.load("a", MODEL, 2)
    assert len(store.load("a", MODEL, 1).rows) == 30
