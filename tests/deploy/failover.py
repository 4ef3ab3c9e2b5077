"""A drill for the tests and the benchmark: replicas restart and die behind nginx, under load."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx

from tests.serving import until

ASKERS = 8


@contextmanager
def load(front, questions):
    """Keeps `ASKERS` questions in flight. Counts the outcomes: a status, or an error's name."""
    outcomes, done, lock = Counter(), threading.Event(), threading.Lock()

    def ask_until_done():
        while not done.is_set():
            with lock:
                question = next(questions)
            try:
                outcome = front.ask(*question).status_code
            except httpx.TransportError as error:
                outcome = type(error).__name__
            with lock:
                outcomes[outcome] += 1

    with ThreadPoolExecutor(ASKERS) as pool:
        askers = [pool.submit(ask_until_done) for _ in range(ASKERS)]
        try:
            yield outcomes
        finally:
            done.set()
    for asker in askers:
        asker.result()


def restart_each_then_kill_one(replicas, launch):
    """`launch(port)` starts a replica. `replicas` is kept up to date."""

    def wait_for_answers(replica):
        series = 'howsure_request_seconds_count{route="/ask",status="200"}'
        before = replica.metric(series) or 0
        until(lambda: (replica.metric(series) or 0) > before + 2 * ASKERS)

    def replace(index):
        replicas[index] = launch(replicas[index].base_url.port)
        replicas[index].wait_until_ready()

    for index, replica in enumerate(replicas):
        wait_for_answers(replicas[0])
        replica.process.terminate()
        assert replica.process.wait(130) == 0
        replace(index)
    # Not the first, which may still hold questions that have had their one retry.
    wait_for_answers(replicas[1])
    until(lambda: replicas[1].metric("howsure_queued_questions"))
    replicas[1].process.kill()
    replicas[1].process.wait()
    replace(1)
    wait_for_answers(replicas[1])
