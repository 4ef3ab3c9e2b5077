"""The routes' results, with the ways to show them in a terminal and in a notebook."""

import base64
import io
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import Field, TypeAdapter
from pydantic.dataclasses import dataclass
from pydantic_core import to_json, to_jsonable_python

from ..calibration import figures
from ..display.blocks import Block, as_html, as_text
from ..display.report import report_blocks
from ..display.results import evaluation_in_words, refit_in_words, rows_in_words
from ..labelled.rare_labels import describe_rare_labels
from ..service.fitting import evaluation, refit
from ..service.versions import summaries

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")

_adapter = cache(TypeAdapter)


def typed(sort: type[T], result: object) -> T:
    """From the service's own type or its JSON, so that both give exactly the same."""
    adapter: TypeAdapter[T] = _adapter(sort)  # type: ignore[arg-type]
    return adapter.validate_json(to_json(result))


class _Shown:
    def _blocks(self) -> Iterator[Block]:
        raise NotImplementedError

    def _charted(self) -> "Report":
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        image = io.BytesIO()
        self._charted().plot().savefig(image, format="png", dpi=100)
        source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
        return f'{as_html(self._blocks())}\n<img alt="Reliability and error" src="{source}">'


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(_Shown, figures.Report):
    """Prints as tables, and in a notebook with its charts."""

    wordings: dict[str, str] = Field(default={}, exclude=True)
    """The text of each of `questions` that the calibration remembers."""

    def plot(self) -> "Figure":
        """Reliability, and the error against the share answered."""
        from ..study.plots import report_charts

        return report_charts(to_jsonable_python(self), self._event())

    def _event(self) -> str:
        if self.unsupported:
            return "supported"
        return "yes" if "yes" in self.tolerance else "right"

    def _blocks(self) -> Iterator[Block]:
        return report_blocks(self, self.wordings, self._event())

    def _charted(self) -> "Report":
        return self


@dataclass(frozen=True, kw_only=True, repr=False)
class EvaluationReport(Report, figures.EvaluationReport):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class RefitResult(_Shown, refit.RefitResult):
    report: Report

    def _blocks(self) -> Iterator[Block]:
        yield from refit_in_words(self)
        yield from rows_in_words(self, "the result")
        yield from self.report._blocks()
        yield self.reminder

    def _charted(self) -> Report:
        return self.report


@dataclass(frozen=True, kw_only=True, repr=False)
class EvaluationResult(_Shown, evaluation.EvaluationResult):
    report: EvaluationReport
    table: Any = Field(default=None, exclude=True)
    """With `answers` or `out`: the data with each row's answer, the worst mistakes first."""

    def _blocks(self) -> Iterator[Block]:
        yield from rows_in_words(self, "the result")
        yield from self.report._blocks()
        yield evaluation_in_words(self)
        if self.misspellings:
            yield describe_rare_labels(self.misspellings)

    def _charted(self) -> Report:
        return self.report


@dataclass(frozen=True, repr=False)
class Description(_Shown, summaries.Description):
    report: Report

    @property
    def wordings(self) -> dict[str, str]:
        return {one.id: one.question for one in self.questions}

    def _blocks(self) -> Iterator[Block]:
        head = "with a head" if self.learned else "without a head"
        yield f"Version {self.version} of {self.name}, on {self.model}, {head}."
        yield from (f"Question: {one.question}" for one in self.questions)
        drift = "yes" if self.drifted else "none seen"
        yield f"Drift: {drift}, in {self.drift.contexts:,} contexts."
        yield from self.report._blocks()

    def _charted(self) -> Report:
        return self.report
