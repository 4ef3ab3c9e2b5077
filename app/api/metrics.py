"""Prometheus metrics. No label takes a value that a caller made up."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from ..service.answering.answer import Answer
from ..service.service import Service
from ..service.versions.summaries import summarise

_PROBABILITIES = (0.01, 0.05, *(tenths / 10 for tenths in range(1, 10)), 0.95, 0.99, 1)
_CONFIDENCES = (0.55, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 1)
_WIDTHS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)
_OF_ANSWERS = (
    ("p_single", "P(yes, right or supported).", _PROBABILITIES),
    ("confidence", "P(the answer).", _CONFIDENCES),
    ("interval_width", "p1 - p0.", _WIDTHS),
)
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120)
_TOKENS = tuple(2**power for power in range(4, 16))


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def histogram(name: str, about: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
            return Histogram(f"howsure_{name}", about, labels, buckets=buckets, registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"howsure_{name}", about, labels, registry=registry)

        self._answers = _Answers()
        registry.register(self._answers)
        self._jobs = counter("jobs", "Jobs that ended on this replica.", "kind", "state")
        seconds = histogram("request_seconds", "Time to respond.", _SECONDS, "route", "status")
        self._get_seconds_series = cache(seconds.labels)
        self._tokens = histogram("batch_tokens", "Tokens in one pass of the model.", _TOKENS)
        # An alert on a counter's increase misses its first step unless it was seen at zero.
        for kind in ("refit", "evaluate"):
            for state in ("succeeded", "failed", "cancelled"):
                self._jobs.labels(kind, state)

    def watch(self, service: Service) -> None:
        self.registry.register(_Gauges(service))

    def answered(self, answer: Answer) -> None:
        self._answers.add(answer)

    def request_served(self, route: str, status: int, seconds: float) -> None:
        self._get_seconds_series(route, status).observe(seconds)

    def batch_ran(self, tokens: int) -> None:
        self._tokens.observe(tokens)

    def job_ended(self, kind: str, state: str) -> None:
        self._jobs.labels(kind, state).inc()


class _Answers(Collector):
    """Plain counts, kept on the event loop. The library's locks would cost more than answering."""

    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, str, bool], int] = defaultdict(int)
        self._sentences: defaultdict[tuple[str, str, bool], int] = defaultdict(int)
        self._histograms: defaultdict[str, list[list[float]]] = defaultdict(
            lambda: [[0.0] * (len(bounds) + 2) for *_, bounds in _OF_ANSWERS]
        )
        """By calibration, for each of `_OF_ANSWERS`: each bucket's count, and then the sum."""

    def add(self, answer: Answer) -> None:
        name, said = answer.calibration.name, "choice" if answer.probabilities else answer.answer
        self._counts[name, said, answer.unsure] += 1
        for sentence in answer.sentences:
            self._sentences[name, sentence.answer, sentence.unsure] += 1
        values = answer.p_single, answer.confidence, answer.p1 - answer.p0
        for cells, value, about in zip(self._histograms[name], values, _OF_ANSWERS, strict=True):
            cells[bisect_left(about[2], value)] += 1
            cells[-1] += value

    def collect(self) -> Iterator[Metric]:
        labels = ["calibration", "answer", "unsure"]
        for metric, about, counted in (
            ("answers", "Answers given.", self._counts),
            ("sentences", "Sentences checked; yes is supported.", self._sentences),
        ):
            counter = CounterMetricFamily(f"howsure_{metric}", about, labels=labels)
            for (name, said, unsure), count in counted.items():
                counter.add_metric([name, said, str(unsure).lower()], count)
            yield counter
        for place, (metric, about, bounds) in enumerate(_OF_ANSWERS):
            family = HistogramMetricFamily(f"howsure_{metric}", about, labels=["calibration"])
            for name, histograms in self._histograms.items():
                *counts, total = histograms[place]
                ends = [*map(str, map(float, bounds)), "+Inf"]
                family.add_metric([name], list(zip(ends, accumulate(counts), strict=True)), total)
            yield family


class _Gauges(Collector):
    """Read when scraped, so that a name that is no longer active leaves no series behind."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        ready = self._service.ready and self._service.engine.healthy
        yield GaugeMetricFamily("howsure_ready", "1 if the model is loaded and not stuck.", ready)
        queued = self._service.scorer.queued
        yield GaugeMetricFamily("howsure_queued_questions", "Admitted, not yet scored.", queued)
        summaries = [summarise(one) for one in self._service.live.snapshot.active.values()]
        for name, about, values in (
            ("calibration_version", "The active version.", [s.version for s in summaries]),
            ("drifted", "1 if questions are unlike the labels.", [s.drifted for s in summaries]),
            ("calibration_refused", "1 if it is not served.", [bool(s.problem) for s in summaries]),
        ):
            gauge = GaugeMetricFamily(f"howsure_{name}", about, labels=["calibration"])
            for summary, value in zip(summaries, values, strict=True):
                gauge.add_metric([summary.name], value)
            yield gauge
