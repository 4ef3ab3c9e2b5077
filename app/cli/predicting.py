"""`howsure predict`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from calibration_store.recipe import KindName
from calibration_store.version import Version

from ..calibration.drift import Drift
from ..display.report import UNSUPPORTED, share_in_words
from ..errors import HowsureError, UnknownCalibration
from ..kinds import kind_for, resolve_calibration_name
from ..labelled.answers import check_output, write_answers
from ..labelled.output_file import OutputFile
from ..labelled.questions import QuestionTable, read_questions
from ..service.answering.answer import Answer
from ..service.answering.asking import answer_file, named
from ..service.answering.checkpoint import Checkpoint
from ..service.answering.columns import USUALLY_UNLIKE, answer_columns, estimated_share
from ..service.fitting.rows import file_options
from ..service.options import AskOptions, PredictOptions
from ..service.scoring.scorer import Progress
from ..service.service import Service
from ..settings import Settings
from .asking import ASK_YES_NO, FIT_YOUR_OWN
from .output import advise, print_columns, print_json
from .session import run

_DECIDE_NO_ANSWER = {"store", "engine_concurrency", "engine_timeout"}
_Results = list[Answer | HowsureError]


@dataclass(frozen=True, slots=True)
class Prediction:
    """The command's arguments."""

    file: Path
    out: Path
    sample: int | None
    seed: int | None
    overwrite: bool
    options: AskOptions
    columns: PredictOptions


def predict(settings: Settings, asked: Prediction, as_json: bool) -> None:
    kind, active = _kind_and_version(settings, asked.options, asked.columns)
    deciding = asked.options.max_error, settings.model_dump(exclude=_DECIDE_NO_ANSWER)
    output = OutputFile(asked.out, asked.file, asked.overwrite)
    checkpoint = Checkpoint(output, deciding)
    with asked.file.open("rb") as file:
        table = read_questions(file, file_options(asked.columns, kind, active))
    if asked.sample:
        table = table.sample(asked.sample, checkpoint.seed if asked.seed is None else asked.seed)
    check_output(output, table)
    if not as_json:
        print_columns(table.read, table.encoding)

    async def answer(service: Service, progress: Progress) -> tuple[_Results, Drift | None]:
        try:
            calibration = named(service.live.snapshot, asked.options.calibration, kind)
        except UnknownCalibration:
            if not asked.sample:
                raise
            return [], None
        questions, max_error = [row.question for row in table.rows], asked.options.max_error
        with _resumable(checkpoint):
            return await answer_file(
                questions, calibration, max_error, service.scorer, progress, checkpoint
            )

    results, drift = run(settings, answer)
    with _resumable(checkpoint):
        write_answers(output, table, answer_columns(results, table, sample=bool(asked.sample)))
    # Where the engine failed, and not the row, another run need ask only for those rows.
    if not any(isinstance(one, HowsureError) and one.status >= 500 for one in results):
        checkpoint.remove()
    _summarise(asked.out, table, results, drift, checkpoint.recalled, as_json)


def _kind_and_version(
    settings: Settings, options: AskOptions, columns: PredictOptions
) -> tuple[KindName, Version | None]:
    """They decide which columns are read, and a bad file should not wait for the model."""
    if (columns.question or columns.question_column) and (
        columns.wanted_kind or not options.calibration
    ):
        return columns.wanted_kind or "yes_no", None
    name = resolve_calibration_name(options.calibration, columns.wanted_kind)

    async def stored(service: Service, _: Progress) -> Version | None:
        listing = (await service.catalogue.active()).get(name)
        return await service.catalogue.load(listing) if listing else None

    active = run(settings, stored, model=False)
    return columns.wanted_kind or kind_for(name, active.recipe if active else None), active


@contextmanager
def _resumable(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if count := checkpoint.recalled + checkpoint.kept:
            advise(f"{count:,} answers are kept. The same command again goes on from there.")
        raise


def _summarise(
    out: Path,
    table: QuestionTable,
    results: _Results,
    drift: Drift | None,
    resumed: int,
    as_json: bool,
) -> None:
    answers = [result for result in results if isinstance(result, Answer)]
    unsure = Counter(answer.unsure_because for answer in answers if answer.unsure)
    sure, failed = len(answers) - unsure.total(), len(results) - len(answers)
    share = estimated_share(table, [getattr(result, "p_single", None) for result in results])
    if as_json:
        counts = {"rows": len(table.rows), "sure": sure, "unsure": unsure, "errors": failed}
        drifted = bool(drift and drift.drifted)
        read = {"resumed": resumed, "columns": table.read, "encoding": table.encoding}
        checked = {"unsupported": share} if share else {}
        print_json(counts | read | {"drifted": drifted, "drift": drift, **checked})
    else:
        print(f"Wrote {len(table.rows):,} rows to {out}.")
        if resumed:
            print(f"{resumed:,} answers were taken from an earlier run that did not finish.")
    if drift is None:
        advise("There is no such calibration yet, so the sample has no answers.")
        return
    if not as_json:
        print(f"{sure:,} sure, {unsure.total():,} unsure, {failed:,} not answered.")
        for reason, count in unsure.most_common():
            print(f"  {reason}: {count:,}")
        if share:
            print(f"{UNSUPPORTED}, estimated: {share_in_words(share)}")
        print(f"Drift: {'yes' if drift.drifted else 'none seen'}, in {drift.contexts:,} contexts.")
    if count := unsure["not_yes_no"]:
        advise(f"{count:,} rows do not read as yes/no questions. {ASK_YES_NO}")
    unlike = unsure["unlike_calibration"] / max(len(answers), 1)
    if failed:
        advise(f"The howsure_error column says why {failed:,} rows have no answer.")
    if drift.drifted:
        advise(
            "This file has drifted from the calibration's rows, so even its sure answers may be "
            f"wrong more often than --max-error. {FIT_YOUR_OWN}"
        )
    elif unlike > USUALLY_UNLIKE:
        advise(f"{unlike:.0%} of the rows are unlike the calibration's. {FIT_YOUR_OWN}")
    if failed and not answers:
        raise next(result for result in results if isinstance(result, HowsureError))
