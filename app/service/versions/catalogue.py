"""One model's versions, stored and bundled, as one list. None of this needs the model to run."""

import asyncio
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime

from calibration_store.document import content_id, dumps
from calibration_store.records import Entry, FitNotes, Latest
from calibration_store.version import Version

from ...errors import UnknownCalibration, UnknownVersion
from ..storage import Storage
from .calibration import Listing

_NAMED = 20


@dataclass(frozen=True, slots=True)
class History(Listing):
    """A version, with how its fit went and when another last took its place.

    Each is null where it is not known, as for an import or what release 0.1.0 did.
    """

    fit: FitNotes | None = None
    active_until: datetime | None = None

    @property
    def without_history(self) -> Listing:
        return Listing(**{field.name: getattr(self, field.name) for field in fields(Listing)})


@dataclass(frozen=True, slots=True)
class Deletion:
    name: str
    versions: int
    """How many were removed."""

    active: Listing | None
    """The bundled version that is served from now on, if the name has one."""

    other_models: list[str]
    """Those that still have a calibration of this name."""


@dataclass(frozen=True, slots=True)
class Stored:
    """Every name in the store, for saying why one is not served."""

    model: str
    latest: Sequence[Latest] = ()

    @property
    def other_models(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for one in self.latest:
            if one.model != self.model:
                names.setdefault(one.model, []).append(one.name)
        return names

    def inactive(self, active: Iterable[str]) -> list[Latest]:
        """This model's names that have versions, and serve none."""
        served = set(active)
        return [one for one in self.latest if one.model == self.model and one.name not in served]

    def unknown(self, name: str, active: Iterable[str]) -> UnknownCalibration:
        known = list(active)
        if held := [one for one in self.inactive(known) if one.name == name]:
            return UnknownCalibration(why_inactive(held[0]))
        listed = f"It has: {', '.join(known[:_NAMED])}. " if known else ""
        others = self.other_models
        theirs = {model: [name] for model, names in others.items() if name in names}
        elsewhere = theirs or ({} if known else others)
        return UnknownCalibration(
            f"{self.model} has no active calibration named {name[:64]!r}, and nothing uncalibrated "
            f"is served. {listed}{of_other_models(elsewhere) + ' ' if elsewhere else ''}"
            f"To make it, {how_to_fit(name, self.model)}."
        )


class Catalogue:
    def __init__(self, storage: Storage, model: str, bundled: Mapping[str, Version]) -> None:
        self.model = model
        self._storage = storage
        self._bundled = bundled
        self._fallbacks = {
            name: Listing(
                name, 0, content_id(one), True, model, len(one.rows), None, True, bool(one.heads)
            )
            for name, one in bundled.items()
        }

    async def active(self) -> dict[str, Listing]:
        entries = await self._storage.call(lambda store: store.active(self.model))
        listings = self._fallbacks | {entry.name: self.listing(entry) for entry in entries}
        return dict(sorted(listings.items()))

    async def stored(self) -> Stored:
        return Stored(self.model, await self._storage.call(lambda store: store.latest()))

    async def versions(self, name: str) -> list[History]:
        """Oldest first."""
        entries = await self._storage.call(lambda store: store.versions(name, self.model))
        listings = [
            History(**asdict(self.listing(one)), fit=one.fit, active_until=one.active_until)
            for one in entries
        ]
        if fallback := self._fallbacks.get(name):
            bundled = replace(fallback, active=not any(one.active for one in entries))
            listings.insert(0, History(**asdict(bundled)))
        if not listings:
            raise (await self.stored()).unknown(name, await self.active())
        return listings

    async def find(self, name: str, number: int | None) -> Listing:
        """The version with this number, or else the active one."""
        listings = await self.versions(name)
        for listing in listings:
            if listing.active if number is None else listing.version == number:
                return listing.without_history
        wanted = "active version" if number is None else f"version {number}"
        raise UnknownVersion(
            f"Calibration {name!r} has no {wanted}. "
            f"Name one from {listings[0].version} to {listings[-1].version}."
        )

    async def load(self, listing: Listing) -> Version:
        if listing.bundled:
            return self._bundled[listing.name]
        return await self._storage.call(lambda s: s.load(listing.name, self.model, listing.version))

    async def export(self, name: str, number: int | None) -> bytes:
        return await asyncio.to_thread(dumps, await self.load(await self.find(name, number)))

    async def delete(self, name: str) -> Deletion:
        count = await self._storage.call(lambda store: store.delete(name, self.model))
        others = [m for m, names in (await self.stored()).other_models.items() if name in names]
        if not count:
            bundled = " Its bundled version is part of howsure." if name in self._fallbacks else ""
            elsewhere = f" It is stored for {', '.join(others)}: use --model." if others else ""
            raise UnknownCalibration(
                f"{self.model} has no stored calibration named {name!r} to delete."
                f"{bundled}{elsewhere}",
                other_models=others,
            )
        return Deletion(name, count, self._fallbacks.get(name), others)

    def listing(self, entry: Entry) -> Listing:
        facts = (self.model, entry.rows, entry.created, entry.active, entry.learned)
        return Listing(entry.name, entry.number, entry.id, False, *facts)


def why_inactive(latest: Latest) -> str:
    why = latest.held_back or "It was stored without being activated, or was rolled back."
    return (
        f"Calibration {latest.name!r} has no active version. Its latest, {latest.number}, is "
        f"stored but not served. {why} To serve it, {how_to_activate(latest.name, latest.number)}."
    )


def of_other_models(names: Mapping[str, Sequence[str]]) -> str:
    listed = "; ".join(f"{model}: {', '.join(own[:_NAMED])}" for model, own in names.items())
    return (
        f"The store has calibrations of other models ({listed}). Each serves only the model that "
        "it was fitted on, which --model chooses."
    )


def how_to_activate(name: str, number: int) -> str:
    return (
        f"run `howsure calibrations activate --calibration {name} --version {number}`, "
        f'or POST {{"version": {number}}} to /admin/calibrations/{name}/activate'
    )


def how_to_fit(name: str, model: str) -> str:
    name = name[:64]
    return (
        f"run `howsure fit FILE --calibration {shlex.quote(name)} --model {shlex.quote(model)}` "
        f"on your labelled rows, or POST them to /admin/calibrations/{name}/refit"
    )
