"""Each command's name, arguments and help."""

from pathlib import Path
from typing import Annotated

import typer

from ..errors import InvalidRequest
from ..question import WHY_A_CONTEXT
from ..service.options import (
    DEFAULT_CALIBRATION,
    AskOptions,
    EvaluateOptions,
    ExportOptions,
    ImportOptions,
    PredictOptions,
    RefitOptions,
    ScoringOptions,
)
from ..settings import ServerSettings, Settings
from .options import with_options


def _given_context(context: str | None) -> str:
    if context is None:
        raise InvalidRequest(f"--context is missing. {WHY_A_CONTEXT}")
    return context


Labelled = Annotated[
    Path, typer.Argument(help="Labelled rows: JSON, JSON Lines, CSV, TSV, xlsx or Parquet.")
]
Name = Annotated[str, typer.Option("--calibration", help="The calibration's name.")]
NameOfKind = Annotated[
    str | None,
    typer.Option("--calibration", help="The name; else default, default-choice or default-check."),
]
Text = Annotated[
    str,
    typer.Option(
        help="The text to ask about, which is required; - reads standard input.",
        callback=_given_context,
        default_factory=lambda: None,
        show_default=False,
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace --out, whatever it holds.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, as the HTTP route would.")]

commands = typer.Typer(
    help="Yes/no answers about a text from a language model, with probabilities that hold.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
calibrations = typer.Typer(help="List, activate, export, import and delete.", no_args_is_help=True)
commands.add_typer(calibrations, name="calibrations")


@commands.command()
@with_options
def serve(server: ServerSettings, settings: Settings) -> None:
    """Answer over HTTP. Keys come from HOWSURE_ADMIN_TOKEN and HOWSURE_API_KEY."""
    from ..api.server import serve

    serve(settings, server)


@commands.command()
@with_options
def ask(
    *,
    context: Text,
    question: Annotated[
        str | None, typer.Option(help="A yes/no question; else the calibration's only one.")
    ] = None,
    options: AskOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Answer one question."""
    from .asking import ask

    ask(settings, context, question, options, as_json)


@commands.command()
@with_options
def choose(
    *,
    context: Text,
    question: Annotated[
        str | None,
        typer.Option(help="What the choices answer; else the calibration's only question."),
    ] = None,
    choices: Annotated[
        str | None, typer.Option(help="Like a,b,c, or as JSON; else the calibration's fixed set.")
    ] = None,
    options: AskOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Pick one of several answers."""
    from .asking import ask

    ask(settings, context, question, options, as_json, "choice", choices)


@commands.command()
@with_options
def check(
    *,
    context: Annotated[
        list[str],
        typer.Option(help="A source, or a JSON list; repeat it for more. - reads standard input."),
    ],
    response: Annotated[str, typer.Option(help="The text to check; - reads standard input.")],
    question: Annotated[str | None, typer.Option(help="What the response was asked.")] = None,
    options: AskOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Say whether the sources support a response, sentence by sentence."""
    from .checking import check

    check(settings, context, response, question, options, as_json)


@commands.command()
@with_options
def predict(
    file: Annotated[
        Path, typer.Argument(help="Rows with a context, and a question or a response.")
    ],
    *,
    out: Annotated[Path, typer.Option(help="The file to write; its suffix picks the format.")],
    sample: Annotated[
        int | None, typer.Option(min=1, help="Draw this many rows at random, for labelling.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Makes --sample repeatable.")] = None,
    overwrite: Overwrite = False,
    options: AskOptions,
    columns: PredictOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Answer every row of a file, and write the rows with their answers."""
    from .predicting import Prediction, predict

    predict(settings, Prediction(file, out, sample, seed, overwrite, options, columns), as_json)


@commands.command()
@with_options
def fit(
    file: Labelled,
    *,
    name: NameOfKind = None,
    options: RefitOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Fit a new version of a calibration on your labelled rows."""
    from .fitting import fit

    fit(settings, file, name, options, as_json)


@commands.command()
@with_options
def evaluate(
    file: Labelled,
    *,
    name: NameOfKind = None,
    out: Annotated[
        Path | None,
        typer.Option(help="Write each row with its answer here, the worst mistakes first."),
    ] = None,
    overwrite: Overwrite = False,
    options: EvaluateOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Judge a calibration's active version on labelled rows, and change nothing."""
    from .fitting import evaluate

    evaluate(settings, file, name, options, out, overwrite, as_json)


@commands.command()
@with_options
def study(
    file: Labelled,
    *,
    out: Annotated[Path, typer.Option(help="The folder for report.html and results.json.")],
    overwrite: Overwrite = False,
    options: ScoringOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Compare calibration methods, temperatures and answer tokens on labelled rows."""
    from .fitting import study

    study(settings, file, out, overwrite, options, as_json)


@calibrations.command("list")
@with_options
def list_active(*, as_json: Json = False, settings: Settings) -> None:
    """Show the active version of each calibration."""
    from .calibrations import list_active

    list_active(settings, as_json)


@calibrations.command()
@with_options
def versions(
    *, name: Name = DEFAULT_CALIBRATION, as_json: Json = False, settings: Settings
) -> None:
    """Show every version of a calibration."""
    from .calibrations import list_versions

    list_versions(settings, name, as_json)


@calibrations.command()
@with_options
def activate(
    *,
    name: Name = DEFAULT_CALIBRATION,
    version: Annotated[int, typer.Option(min=0, help="The version; 0 is the bundled one.")],
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Serve this version from now on. This is also the rollback."""
    from .calibrations import activate

    activate(settings, name, version, as_json)


@calibrations.command()
@with_options
def export(
    *,
    name: Name = DEFAULT_CALIBRATION,
    out: Annotated[Path | None, typer.Option(help="The file; else standard output.")] = None,
    overwrite: Overwrite = False,
    options: ExportOptions,
    as_json: Annotated[bool, typer.Option("--json", help="An export is JSON anyway.")] = False,
    settings: Settings,
) -> None:
    """Write a version as one JSON file."""
    from .calibrations import export

    export(settings, name, options.version, out, overwrite)


@calibrations.command()
@with_options
def delete(
    *,
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first, on a terminal.")] = False,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Remove a calibration for good, with all of its versions and all that is kept for them."""
    from .calibrations import delete

    delete(settings, name, yes, as_json)


@calibrations.command("import")
@with_options
def import_version(
    file: Annotated[Path, typer.Argument(help="A file from `howsure calibrations export`.")],
    *,
    name: Name = DEFAULT_CALIBRATION,
    options: ImportOptions,
    as_json: Json = False,
    settings: Settings,
) -> None:
    """Add an exported version, if it matches the model."""
    from .calibrations import import_version

    import_version(settings, file, name, options.activate == "always", as_json)
