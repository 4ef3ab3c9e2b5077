import multiprocessing

import pytest

from calibration_store.database import Database
from calibration_store.store import Store


@pytest.fixture
def store(store_location):
    with Store(store_location) as store:
        yield store


@pytest.fixture
def replica(store_location):
    with Store(store_location) as store:
        yield store


@pytest.fixture
def sql(store_location):
    """Runs a statement behind the store's back."""
    database = Database(store_location)

    def run(statement):
        with database.transaction(write=True) as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    yield run
    database.close()


@pytest.fixture
def processes():
    """Forked from a clean process that has done the imports, so that they start at once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["calibration_store.store", "calibration_store.deadline"])
    yield context
    for process in context.active_children():
        process.kill()
        process.join()
