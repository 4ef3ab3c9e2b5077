"""`howsure fit`, `evaluate` and `study`: the commands that take labelled rows."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..display.report import report_blocks
from ..display.results import evaluation_in_words, refit_in_words, rows_in_words
from ..kinds import kind_of, resolve_calibration_name
from ..labelled.answers import check_output, write_answers
from ..labelled.output_file import OutputFile
from ..labelled.questions import read_questions
from ..labelled.rare_labels import describe_rare_labels
from ..service.fitting.evaluation import Evaluation, EvaluationResult
from ..service.fitting.jobs import Result, Task
from ..service.fitting.mistakes import worst_first
from ..service.fitting.refit import Refit, RefitResult
from ..service.fitting.rows import file_options
from ..service.options import EvaluateOptions, RefitOptions, ScoringOptions
from ..service.scoring.scorer import Progress
from ..service.service import Service
from ..settings import Settings
from .output import advise, print_blocks, print_columns, print_json, print_table
from .session import run


def fit(
    settings: Settings, path: Path, given: str | None, options: RefitOptions, as_json: bool
) -> None:
    """Here and now, rather than as a job."""

    async def work(service: Service, progress: Progress) -> tuple[Task, RefitResult]:
        parts = service.scorer, service.probes, service.live
        name = resolve_calibration_name(given, options.wanted_kind)
        task = await Refit.read(*parts, name, options, file)
        return task, await task.run(progress)

    with path.open("rb") as file:
        task, result = run(settings, work)
    if as_json:
        print_json(result)
        return
    _print_report(result, task)
    print_blocks(refit_in_words(result))
    if not result.activated:
        which = f"--calibration {result.name} --version {result.version}"
        anyway = "" if result.comparison.activate else " anyway"
        advise(f"To serve it{anyway}: howsure calibrations activate {which}")
    advise(result.reminder)


def evaluate(
    settings: Settings,
    path: Path,
    given: str | None,
    options: EvaluateOptions,
    out: Path | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    async def work(service: Service, progress: Progress) -> tuple[Task, EvaluationResult]:
        name = resolve_calibration_name(given, options.wanted_kind)
        task = await Evaluation.read(service.scorer, service.live, name, options, file)
        if not out:
            return task, await task.run(progress)
        reading = file_options(options, task.recipe.kind, task.calibration.version)
        table = read_questions(file, reading, labels=True)
        check_output(output := OutputFile(out, path, overwrite), table)
        result = await replace(task, with_answers=True).run(progress)
        write_answers(output, *worst_first(table, result.answers, result.calibration))
        return task, result

    with path.open("rb") as file:
        task, result = run(settings, work)
    if as_json:
        print_json(result if options.answers else replace(result, answers=[]))
        return
    _print_report(result, task)
    print(evaluation_in_words(result))
    if options.answers:
        fields = ("row", "label", "answer", "confidence", "unsure_because")
        print_table(fields, ([getattr(one, name) for name in fields] for one in result.answers))
    if out:
        wrong = [one for one in result.answers if one.wrong]
        sure = sum(not one.unsure for one in wrong)
        print(f"Wrote {out}, with its {len(wrong):,} mistakes first, {sure:,} of them sure.")
    if result.misspellings:
        advise(describe_rare_labels(result.misspellings))


def study(
    settings: Settings,
    path: Path,
    out: Path,
    overwrite: bool,
    options: ScoringOptions,
    as_json: bool,
) -> None:
    # Plotting takes a second to import, which `fit` need not pay.
    from ..service.fitting.study import study_data
    from ..study.study import write_study

    outputs = [OutputFile(out / name, path, overwrite) for name in ("results.json", "report.html")]
    with path.open("rb") as file:
        out.mkdir(parents=True, exist_ok=True)
        for output in outputs:
            output.check_writable()
        data = run(
            settings, lambda s, progress: study_data(s.scorer, file, path.name, options, progress)
        )
    results = write_study(data, *outputs)
    if as_json:
        print_json(results)
    else:
        print(f"Wrote {out / 'report.html'} and {out / 'results.json'}.")


def _print_report(result: Result, task: Task) -> None:
    batch = task.batch
    print_columns(result.columns, result.encoding)
    print_blocks(rows_in_words(result, "--json"))
    if batch.choices:
        # With their counts, so that a mistyped label stands out.
        counts = Counter(row.answer for row in batch.rows)
        print("Choices: " + ", ".join(f"{one} ({counts[one]:,})" for one in batch.choices))
    texts = {f"{row.question.text_hash:016x}": row.question.text for row in batch.rows}
    print_blocks(report_blocks(result.report, texts, kind_of(task.recipe).event))
