"""One interface, whether the model is on a server or in this process."""

import inspect
import os
import warnings
import weakref
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from ..api.requests import ActivateRequest
from ..errors import HowsureError, InvalidRequest, UnknownCalibration
from ..kinds import KINDS
from ..labelled.answers import check_output, write_answers
from ..labelled.output_file import PRIVATE_MODE, OutputFile
from ..labelled.questions import QuestionTable
from ..service.answering.answer import Answer as Answer
from ..service.answering.columns import USUALLY_UNLIKE, answer_columns
from ..service.answering.sentences import Passage as Passage
from ..service.answering.sentences import Sentence as Sentence
from ..service.fitting.mistakes import worst_first
from ..service.fitting.rows import file_options
from ..service.options import (
    DEFAULT_CALIBRATION,
    AskOptions,
    EvaluateOptions,
    ExportOptions,
    ImportOptions,
    PredictOptions,
    RefitOptions,
)
from ..service.scoring.scorer import Progress
from ..service.versions.calibration import Listing
from ..service.versions.catalogue import Deletion, History, of_other_models
from ..service.versions.summaries import Calibrations, Summary, Versions
from .arguments import EvaluateArguments, FilePath, FitArguments, PredictArguments, checked, takes
from .batches import Batches
from .data import Data, as_json, data_of
from .in_process import InProcess, settings_from
from .over_http import OverHttp, check_address
from .results import Description, EvaluationResult, RefitResult, typed
from .results import Report as Report
from .routes import Route, Routes
from .share import unsupported_share as unsupported_share
from .worker import Worker

T = TypeVar("T")
Content = str | Mapping[str, Any] | Sequence[Any]

_OVERWRITE_OPTION = "`overwrite`"
_PACKAGE = str(Path(__file__).parent)


def connect(
    url: str = "http://localhost:8000",
    key: str | None = None,
    *,
    patience: float = 600,
    progress: bool = True,
) -> "Client":
    """Use a server. `key` is its admin token or, only to ask, its API key.

    A request that gets a 503 is sent again when the server says, for up to `patience` seconds.
    """
    address = check_address(url, key)

    async def start() -> Routes:
        return OverHttp(address, key, patience)

    return Client(start(), [], progress)


def load(
    model: FilePath | None = None,
    store: FilePath | None = None,
    *,
    progress: bool = True,
    **settings: Any,
) -> "Client":
    """Load the model into this process. The settings, and their variables, are the commands'."""
    chosen, stages = settings_from({"model": model, "store": store, **settings}), ["starting"]
    return Client(InProcess.start(chosen, stages.append), stages, progress)


class Client:
    """Made by `connect` or `load`. Threads may share it. Each failure is a `howsure.Error`.

    Data is a path, a list of dicts, or a pandas or polars frame.
    """

    def __init__(
        self, start: Coroutine[Any, Any, Routes], stages: list[str], progress: bool
    ) -> None:
        self._worker = Worker(progress)
        try:
            self._routes = self._worker.run(start, stages)
        except BaseException:
            self._worker.close()
            raise
        self._close = weakref.finalize(self, self._worker.close, self._routes.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the connections, or the model. It also happens when the client is dropped."""
        self._close()

    def ask(
        self,
        context: Content | None = None,
        question: str | None = None,
        *,
        calibration: str | None = None,
        max_error: float | None = None,
        **options: Any,
    ) -> Answer:
        """Answer a yes/no question about a text. A calibration with one question supplies it."""
        fields = {"context": context, "question": question, "calibration": calibration}
        return self._answer("ask", fields | {"max_error": max_error, **options})

    def choose(
        self,
        context: Content | None = None,
        question: str | None = None,
        choices: Iterable[str] | Mapping[str, Any] | None = None,
        *,
        calibration: str | None = None,
        max_error: float | None = None,
        **options: Any,
    ) -> Answer:
        """Pick one of the choices, which a calibration with a fixed set supplies."""
        listed = choices if choices is None or isinstance(choices, str | Mapping) else [*choices]
        fields = {"context": context, "question": question, "calibration": calibration}
        return self._answer(
            "choose", fields | {"choices": listed, "max_error": max_error, **options}
        )

    def check(
        self,
        context: Content,
        response: str,
        question: str | None = None,
        *,
        calibration: str | None = None,
        max_error: float | None = None,
        **options: Any,
    ) -> Answer:
        """Say whether the sources support a response, and each of its `sentences`.

        `context` is a source or a list of them, and `question` is what the response was asked.
        """
        fields = {"context": context, "response": response, "question": question}
        return self._answer(
            "check", fields | {"calibration": calibration, "max_error": max_error, **options}
        )

    @takes(PredictArguments)
    def predict(self, data: Any, given: PredictArguments) -> Any:
        """The data with each row's answer, in columns that begin with `howsure_`.

        It is of the same sort, with its index. A path gives a list of dicts, or with `out` that
        path. A row that cannot be answered says why in `howsure_error`.
        """
        source, about = data_of(data), None
        try:
            about = self.describe(given.name)
        except UnknownCalibration:
            if not given.sample:
                raise
        table = _table(source, given, about)
        if given.sample:
            table = table.sample(given.sample, given.seed)
        if output := _make_output(source, given):
            check_output(output, source.add_index(table))
        results: list[Answer | HowsureError] = []
        if about and table.rows:
            asked = given.options(AskOptions).model_copy(update={"calibration": about.name})
            questions, progress = [row.question for row in table.rows], Progress()
            batches = Batches(self._routes, questions, asked, progress)
            results = self._worker.run(batches.answer(), ["answering"], progress)
            self._check_answers(about.name, results)
        answers = answer_columns(results, table, sample=bool(given.sample))
        if output:
            write_answers(output, source.add_index(table), answers)
        return output.path if output and source.path else source.joined(table, answers)

    @takes(FitArguments)
    def fit(self, data: Any, given: FitArguments) -> RefitResult:
        """Fit a new version of a calibration on labelled rows, or `append` them to it."""
        result = typed(
            RefitResult, self._job(data_of(data), given.name, given.options(RefitOptions))
        )
        if not result.activated and given.activate != "never":
            _warn(
                f"Version {result.version} of {result.name!r} is stored, and NOT active. "
                f"{result.reason} To serve it: `activate({result.name!r}, {result.version})`."
            )
        elif result.left_out:
            _warn(" ".join(one.in_words(result.name) for one in result.left_out))
        if result.report.questions:
            with suppress(HowsureError):
                result.report.wordings.update(self.describe(result.name).wordings)
        return result

    @takes(EvaluateArguments)
    def evaluate(self, data: Any, given: EvaluateArguments) -> EvaluationResult:
        """Judge the active version on labelled rows, and change nothing.

        With `answers=True`, the result's `table` is the data, with the worst mistakes first.
        """
        source, about = data_of(data), self.describe(given.name)
        table = _table(source, given, about) if given.answers or given.out else None
        output = _make_output(source, given)
        if table and output:
            check_output(output, source.add_index(table))
        options = given.options(EvaluateOptions).model_copy(update={"answers": bool(table)})
        result = typed(EvaluationResult, self._job(source, given.name, options))
        result.report.wordings.update(about.wordings)
        if not table:
            return result
        table, answers = worst_first(table, result.answers, result.calibration)
        if output:
            write_answers(output, source.add_index(table), answers)
        return replace(result, table=source.joined(table, answers))

    def calibrations(self) -> list[Summary]:
        """The active version of each calibration."""
        listed = typed(Calibrations, self._worker.run(self._routes.calibrations()))
        if listed.other_models and all(one.bundled for one in listed.calibrations):
            _warn(of_other_models(listed.other_models))
        return listed.calibrations

    def describe(self, calibration: str = DEFAULT_CALIBRATION) -> Description:
        """The active version, with its questions, its drift and its report."""
        about = typed(Description, self._worker.run(self._routes.describe(calibration)))
        about.report.wordings.update(about.wordings)
        return about

    def versions(self, calibration: str = DEFAULT_CALIBRATION) -> list[History]:
        """Every version, oldest first."""
        return typed(Versions, self._worker.run(self._routes.versions(calibration))).versions

    def activate(self, calibration: str, version: int) -> Listing:
        """Serve this version from now on. This is also the rollback."""
        number = checked(ActivateRequest, version=version).version
        return typed(Listing, self._worker.run(self._routes.activate(calibration, number)))

    def delete(self, calibration: str) -> Deletion:
        """Remove a calibration for good, with its versions and all that is kept for them."""
        return typed(Deletion, self._worker.run(self._routes.delete(calibration)))

    def export(
        self,
        calibration: str,
        out: FilePath,
        *,
        version: int | None = None,
        overwrite: bool = False,
    ) -> Path:
        """Write a version, or else the active one, as one JSON file that only you can read."""
        number, path = checked(ExportOptions, version=version).version, Path(out).expanduser()
        document = self._worker.run(self._routes.export(calibration, number))
        output = OutputFile(path, None, overwrite, _OVERWRITE_OPTION, PRIVATE_MODE)
        output.write(lambda file: file.write(document))
        return path

    def import_version(
        self, calibration: str, file: FilePath, *, activate: Literal["always", "never"] = "always"
    ) -> Listing:
        """Add an exported version, if it matches the model."""
        options = checked(ImportOptions, activate=activate)
        with data_of(os.fspath(file)).open() as opened:
            work = self._routes.import_version(calibration, opened.read(), options)
        return typed(Listing, self._worker.run(work))

    def _answer(self, route: Route, fields: Mapping[str, object]) -> Answer:
        # A frame's missing value is NaN, which alone differs from itself.
        known = {k: v for k, v in fields.items() if not (isinstance(v, float) and v != v)}
        return typed(Answer, self._worker.run(self._routes.answer(route, as_json(known))))

    def _job(self, source: Data, name: str, options: RefitOptions | EvaluateOptions) -> object:
        progress = Progress()
        work = self._routes.run_job(name, options, source.open, progress)
        return self._worker.run(work, ["scoring"], progress)

    def _check_answers(self, name: str, results: Sequence[Answer | HowsureError]) -> None:
        failures = [one for one in results if isinstance(one, HowsureError)]
        if len(failures) == len(results):
            raise failures[0]
        if failures:
            _warn(
                f"{len(failures):,} of {len(results):,} rows have no answer, and `howsure_error` "
                f"says why. The first: {failures[0].detail}"
            )
        if any(one.status >= 500 for one in failures):
            return
        reasons = [one.unsure_because for one in results if isinstance(one, Answer)]
        unlike = reasons.count("unlike_calibration") / len(reasons)
        fix = "Fit a calibration on a random sample of such rows."
        with suppress(HowsureError):
            if self.describe(name).drifted:
                _warn(
                    f"Recent questions, these among them, have drifted from the rows of {name!r}, "
                    f"so even sure answers may be wrong more often than `max_error`. {fix}"
                )
            elif unlike > USUALLY_UNLIKE:
                _warn(f"{unlike:.0%} of the rows are unlike those of {name!r}. {fix}")


def _table(
    source: Data, given: PredictArguments | EvaluateArguments, about: Description | None
) -> QuestionTable:
    kind = about.kind if about else given.wanted_kind or "yes_no"
    if given.wanted_kind not in (None, kind):
        raise InvalidRequest(f"Calibration {given.name!r} {KINDS[kind].purpose}")
    labels = isinstance(given, EvaluateArguments)
    columns = given.options(EvaluateOptions) if labels else given.options(PredictOptions)
    options = file_options(columns, kind)
    if about and len(about.questions) == 1:
        [only] = about.questions
        options = replace(options, usual_question=only.question, usual_negated=only.negated)
    return source.table(options, labels=labels, whole=bool(given.out))


def _make_output(
    source: Data, arguments: PredictArguments | EvaluateArguments
) -> OutputFile | None:
    if arguments.out is None:
        return None
    path = Path(arguments.out).expanduser()
    return OutputFile(path, source.path, arguments.overwrite, _OVERWRITE_OPTION)


def _warn(message: str) -> None:
    """From the caller's own line."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
