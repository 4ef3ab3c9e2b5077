"""What a refit or an evaluation came to, in the lines around its report."""

from collections.abc import Iterator

from ..service.fitting.evaluation import EvaluationResult
from ..service.fitting.jobs import Result
from ..service.fitting.refit import RefitResult

_SHOWN_ROWS = 10
_COUNTS = {
    "duplicates": "Repeated rows, counted once",
    "relabelled": "Rows whose label this file changed",
    "picked": "Picked rows, which only teach the head",
}


def rows_in_words(result: Result, in_full: str) -> Iterator[str]:
    """`in_full` names where the reader finds every row that was left out."""
    for key, about in _COUNTS.items():
        if count := getattr(result, key, 0):
            yield f"{about}: {count:,}"
    conflicts = [", ".join(map(str, group)) for group in result.conflicts]
    for about, separator, numbers in (
        ("Rows without a label, skipped", ", ", list(map(str, result.unlabelled_rows))),
        ("Texts labelled both ways, left out", "; ", conflicts),
        ("Rows that the engine gave no score, left out", ", ", list(map(str, result.refused))),
    ):
        if numbers:
            rows = separator.join(numbers[:_SHOWN_ROWS])
            more = f"; {in_full} lists all" if len(numbers) > _SHOWN_ROWS else ""
            yield f"{about}: {len(numbers):,} (rows {rows}{more})"


def refit_in_words(result: RefitResult) -> Iterator[str]:
    yield result.learning
    state = "active" if result.activated else "stored, and NOT active"
    yield f"Version {result.version} of {result.name} is {state}. {result.reason}"


def evaluation_in_words(result: EvaluationResult) -> str:
    name, number, novel = result.calibration.name, result.calibration.version, result.report.novel
    return f"That is version {number} of {name}. {novel:.0%} of the rows are unlike its own."
