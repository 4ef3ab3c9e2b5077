"""Servers for the tests that go through the front door. They import late, as most need none."""

import signal
from contextlib import ExitStack

import pytest

pytest.register_assert_rewrite("tests.serving")


@pytest.fixture
def default_sigint_handler():
    """A shell starts a background job with SIGINT ignored, and subprocesses inherit that."""
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous_handler)


@pytest.fixture
def start(tmp_path):
    """Starts replicas on the fake engine, which share this test's store unless told another."""
    from tests.serving import Replica

    with ExitStack() as started:

        def start(store=tmp_path / "store", *, ready=True, **options):
            replica = Replica(store, **options)
            started.callback(replica.stop)
            if ready:
                replica.wait_until_ready()
            return replica

        yield start


@pytest.fixture
def launch(tmp_path):
    """Starts `howsure serve` processes on the fake engine, on the same store as `start`'s."""
    from tests.serving import FAKE, Process

    with ExitStack() as started:

        def launch(*options, **variables):
            defaults = ("--model=fake/model", f"--store={tmp_path / 'store'}")
            process = Process(FAKE, tmp_path, *defaults, *options, **variables)
            started.callback(process.stop)
            return process

        yield launch


@pytest.fixture
def replica(start):
    """Serves version 1 of `default`, fitted on `scored_rows()`."""
    from tests.sample_rows import scored_rows

    replica = start()
    replica.refit(scored_rows())
    return replica


@pytest.fixture(scope="session")
def real_store(tmp_path_factory):
    return tmp_path_factory.mktemp("real-store")


@pytest.fixture(scope="session")
def real(real_store, tmp_path_factory):
    """One server on a real model, with a calibration `reviews`. Tests must leave that as it is."""
    from tests.sample_rows import reviews
    from tests.serving import REAL, REAL_MODEL, Process

    logs = tmp_path_factory.mktemp("real-logs")
    server = Process(REAL, logs, f"--model={REAL_MODEL}", f"--store={real_store}")
    try:
        server.wait_until_ready()
        server.refit(reviews(), "reviews")
        yield server
    finally:
        server.stop()
