"""`howsure calibrations`. Only activating and importing load the model, to check the version."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import typer

from calibration_store.document import MAX_BYTES
from calibration_store.records import FitNotes

from ..calibration.learning.features import MEAN_STATE
from ..labelled.output_file import PRIVATE_MODE, OutputFile
from ..service.options import DEFAULT_CALIBRATION
from ..service.service import Service
from ..service.versions.calibration import Listing
from ..service.versions.catalogue import History, Stored, how_to_fit, of_other_models, why_inactive
from ..service.versions.summaries import Calibrations, Summary, Versions, summarise
from ..settings import Settings
from .output import advise, print_json, print_table
from .session import run

_HEADINGS = ["name", "version", "active", "rows", "learned", "created (UTC)", "id"]


def list_active(settings: Settings, as_json: bool) -> None:
    async def work(service: Service, _: object) -> tuple[Stored, list[Summary]]:
        catalogue, summaries = service.catalogue, []
        for listing in (await catalogue.active()).values():
            summary = summarise(listing)
            if as_json:
                version = await catalogue.load(listing)
                blind = service.engine.remote and MEAN_STATE in version.novelty_blocks
                checked = bool(version.features) and not blind
                summary = replace(summary, novelty_check=checked, kind=version.recipe.kind)
            summaries.append(summary)
        return await catalogue.stored(), summaries

    stored, active = run(settings, work, model=False)
    listed = Calibrations.of(active, stored)
    if as_json:
        print_json(listed)
        return
    if active:
        _print_listings(active)
    elif not listed.inactive:
        fit = how_to_fit(DEFAULT_CALIBRATION, stored.model)
        advise(f"{stored.model} has no active calibration. To make one, {fit}.")
    for latest in stored.inactive(one.name for one in active):
        advise(why_inactive(latest))
    if listed.other_models:
        advise(of_other_models(listed.other_models))


def list_versions(settings: Settings, name: str, as_json: bool) -> None:
    versions = run(settings, lambda service, _: service.catalogue.versions(name), model=False)
    if as_json:
        print_json(Versions(versions))
    else:
        _print_history(versions)


def activate(settings: Settings, name: str, number: int, as_json: bool) -> None:
    _print_change(run(settings, lambda service, _: service.live.activate(name, number)), as_json)


def delete(settings: Settings, name: str, confirmed: bool, as_json: bool) -> None:
    if not confirmed and sys.stdin and sys.stdin.isatty():
        typer.confirm(f"Delete every version of {name!r} for good?", abort=True, err=True)
    deletion = run(settings, lambda service, _: service.catalogue.delete(name), model=False)
    if as_json:
        print_json(deletion)
        return
    print(f"Deleted {name}, with its versions: {deletion.versions:,}.")
    if deletion.active:
        print("Its bundled version 0 is served from now on.")
    if deletion.other_models:
        advise(f"It is still stored for {', '.join(deletion.other_models)}: use --model.")


def export(
    settings: Settings, name: str, number: int | None, out: Path | None, overwrite: bool
) -> None:
    document = run(settings, lambda service, _: service.catalogue.export(name, number), model=False)
    if out:
        output = OutputFile(out, overwrite=overwrite, max_mode=PRIVATE_MODE)
        output.write(lambda file: file.write(document))
    else:
        sys.stdout.buffer.write(document)


def import_version(
    settings: Settings, path: Path, name: str, activate: bool, as_json: bool
) -> None:
    with path.open("rb") as file:
        document = file.read(MAX_BYTES + 1)
    listing = run(settings, lambda s, _: s.live.import_version(name, document, activate))
    _print_change(listing, as_json)


def _print_change(listing: Listing, as_json: bool) -> None:
    if as_json:
        print_json(listing)
    else:
        state = "active" if listing.active else "stored, and not active"
        print(f"Version {listing.version} of {listing.name} is {state}.")


def _cells(one: Listing, active: str) -> list[object]:
    created = f"{one.created:%Y-%m-%d %H:%M}" if one.created else "bundled"
    return [one.name, one.version, active, one.rows, "yes" if one.learned else "", created, one.id]


def _print_listings(listings: Iterable[Listing]) -> None:
    print_table(_HEADINGS, [_cells(one, "yes" if one.active else "") for one in listings])


def _print_history(versions: Iterable[History]) -> None:
    def state(one: History) -> str:
        until = f"until {one.active_until:%Y-%m-%d %H:%M}" if one.active_until else ""
        return "yes" if one.active else until

    def fit(notes: FitNotes | None) -> list[str]:
        if not notes:
            return ["", ""]
        return ["passed" if notes.passed else "failed", f"{notes.accuracy:.1%}"]

    print_table(
        [*_HEADINGS, "checks", "accuracy"],
        [[*_cells(one, state(one)), *fit(one.fit)] for one in versions],
    )
