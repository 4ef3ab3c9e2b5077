"""The versions that this process serves, kept in step with the store."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median
from typing import TypeVar

import structlog

from calibration_store.document import loads
from calibration_store.names import check_name
from calibration_store.records import Activation
from calibration_store.store import Store
from calibration_store.version import Arrays, Version

from ...calibration.learning.features import MEAN_STATE
from ...errors import (
    CalibrationMismatch,
    EngineUnavailable,
    HowsureError,
    InvalidRequest,
    StoreFailure,
    StoreOutage,
    UnknownVersion,
)
from ...kinds import check_default
from ..scoring.probes import Probes, head_mismatch
from ..storage import Storage, translated
from .calibration import Calibration, Listing, Refused, servable
from .catalogue import Catalogue, Deletion, Stored, how_to_fit

T = TypeVar("T")

REFETCH_SECONDS = 60.0
"""Between fetches of a damaged version, which a backup or another replica may mend."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The active versions at one moment. A request keeps the one that it began with."""

    active: Mapping[str, Calibration | Refused]
    stored: Stored

    @property
    def model(self) -> str:
        return self.stored.model

    def get(self, name: str) -> Calibration:
        if name not in self.active:
            raise self.stored.unknown(name, self.active)
        return servable(self.active[name])


class LiveCalibrations:
    def __init__(self, catalogue: Catalogue, storage: Storage, probes: Probes) -> None:
        self._catalogue = catalogue
        self._storage = storage
        self._probes = probes
        self._model = catalogue.model
        self._refreshing = asyncio.Lock()
        self._refetch_at: dict[str, float] = {}
        self._log = structlog.get_logger()
        self.snapshot = Snapshot({}, Stored(self._model))

    async def refresh(self) -> None:
        """Serve what is active now. If the store fails, all stays as it was."""
        async with self._refreshing:
            listings, stored = await self._catalogue.active(), await self._catalogue.stored()
            active = {name: await self._load(listing) for name, listing in listings.items()}
            self._serve(active, stored)

    async def recheck(self, only: str | None = None) -> None:
        """Probe a remote engine again for each name, or one. Its failure changes no verdict."""
        if not self._probes.remote:
            return
        self._probes.forget()
        for name, held in self.snapshot.active.items():
            if only not in (None, name) or held.recipe is None:
                continue
            loaded = await self._rechecked(held)
            async with self._refreshing:
                if self.snapshot.active.get(name) is held:
                    self._serve({**self.snapshot.active, name: loaded}, self.snapshot.stored)

    async def catch_up(self) -> None:
        """After a change that is already made: if the store fails just now, a poll will see it."""
        self._refetch_at.clear()
        with suppress(StoreOutage):
            await self.refresh()

    async def standing(self, name: str) -> tuple[Activation, Calibration | Refused | None]:
        """Where a name stands in the store. The version is never older than the activation."""
        activation = await self._storage.call(lambda store: store.activation(name, self._model))
        await self.refresh()
        return activation, self.snapshot.active.get(name)

    async def check_writable(self) -> None:
        await self._storage.call(lambda store: store.check_writable())

    async def activate(self, name: str, number: int) -> Listing:
        listing = await self._catalogue.find(name, number)
        self._refetch_at.pop(name, None)
        servable(await self._load(listing))
        await self.write(lambda store: store.activate(name, self._model, number))
        return replace(listing, active=True)

    async def delete(self, name: str) -> Deletion:
        deletion = await self._catalogue.delete(name)
        await self.catch_up()
        return deletion

    async def later_versions(self, than: Listing, most: int) -> list[tuple[Listing, Version]]:
        """The newest readable ones that failed no check. Raises if `than` has been deleted."""
        entries = await self._storage.call(lambda store: store.versions(than.name, self._model))
        if than.id not in {entry.id for entry in entries}:
            raise UnknownVersion(f"{_subject(than)} has been deleted.")
        later = []
        passed = [entry for entry in entries[than.version :] if not entry.fit or entry.fit.passed]
        for listing in map(self._catalogue.listing, passed[-most:]):
            with suppress(StoreFailure, InvalidRequest):
                later.append((listing, await self._catalogue.load(listing)))
        return later

    async def load_by_row_count(self, name: str, row_count: int, limit: int) -> list[Calibration]:
        """Return the newest stored versions with `row_count` rows that still match the model."""
        entries = await self._storage.call(lambda store: store.versions(name, self._model))
        matches = [entry for entry in reversed(entries) if entry.rows == row_count][:limit]
        loaded = [await self._load(self._catalogue.listing(entry)) for entry in matches]
        return [version for version in loaded if isinstance(version, Calibration)]

    async def import_version(self, name: str, document: bytes, activate: bool) -> Listing:
        with translated():
            check_name(name)
            version = await asyncio.to_thread(loads, document)
        check_default(name, version.recipe.kind)
        listing = Listing(name, 0, "", False, self._model, len(version.rows), None, False, False)
        await self._verified(listing, version, "This calibration")
        # The probes, not the name, say whether these are the same weights.
        ours = replace(version, model=replace(version.model, name=self._model))
        entry = await self.write(lambda store: store.add(name, ours, activate=activate))
        return self._catalogue.listing(entry)

    async def row_features(self, listing: Listing) -> Arrays | None:
        name, number = listing.name, listing.version
        return await self._storage.call(lambda store: store.row_features(name, self._model, number))

    async def write(self, action: Callable[[Store], T]) -> T:
        """Change the store with `action`, and serve what is active afterwards."""
        result = await self._storage.call(action)
        await self.catch_up()
        return result

    async def _load(self, listing: Listing) -> Calibration | Refused:
        held = self.snapshot.active.get(listing.name)
        if held is None or held.listing != listing:
            return await self._fetch(listing)
        failed = isinstance(held, Refused) and held.error.status >= 500
        due = held.version is not None or time.monotonic() >= self._refetch_at.get(listing.name, 0)
        return await self._fetch(listing, held.version) if failed and due else held

    async def _rechecked(self, held: Calibration | Refused) -> Calibration | Refused:
        if isinstance(held, Calibration):
            error = await self._mismatch(held.listing, held.version, _subject(held.listing))
            return Refused(held.listing, error, held.version) if error else held
        loaded = await self._fetch(held.listing, held.version)
        if isinstance(loaded, Refused) and isinstance(loaded.error, EngineUnavailable):
            raise loaded.error
        return loaded

    async def _fetch(
        self, listing: Listing, version: Version | None = None
    ) -> Calibration | Refused:
        """From the store, unless its `version` is at hand."""
        subject = _subject(listing)
        try:
            if version is None:
                self._refetch_at[listing.name] = time.monotonic() + REFETCH_SECONDS
                version = await self._catalogue.load(listing)
            return await self._verified(listing, version, subject)
        except StoreOutage:
            raise
        except InvalidRequest as error:
            return Refused(
                listing, CalibrationMismatch(f"{subject} cannot be read. {error}"), version
            )
        except HowsureError as error:
            return Refused(listing, error, version)

    async def _mismatch(
        self, listing: Listing, version: Version, subject: str
    ) -> CalibrationMismatch | None:
        why = await self._probes.mismatch(version)
        return self._unmatched(listing, subject, why) if why else None

    def _unmatched(self, listing: Listing, subject: str, why: str) -> CalibrationMismatch:
        return CalibrationMismatch(
            f"{subject} does not match the model: {why}. Use the model and precision that it "
            f"was fitted with, or {how_to_fit(listing.name, self._model)}."
        )

    async def _verified(self, listing: Listing, version: Version, subject: str) -> Calibration:
        if error := await self._mismatch(listing, version, subject):
            raise error
        probes = await self._probes.readings(version.recipe)
        mass = median(one.answer_mass for one in probes)
        if MEAN_STATE in version.novelty_blocks and probes[0].features is None:
            version = replace(version, features=None)
        try:
            calibration = await asyncio.to_thread(Calibration.derive, listing, version, mass)
            learner = calibration.learner
            now = await self._probes.features(version.recipe, learner.embeds)
            if learner.heads and (why := head_mismatch(learner.heads, version.probe_features, now)):
                raise self._unmatched(listing, subject, why)
            learner.novel(now)
        except (LookupError, TypeError, ValueError):
            raise InvalidRequest(
                "Its head, or its summary for the novelty check, does not suit this model. "
                "Fit it again."
            ) from None
        return calibration

    def _serve(self, active: Mapping[str, Calibration | Refused], stored: Stored) -> None:
        for name, loaded in active.items():
            before = self.snapshot.active.get(name)
            if before and before.listing == loaded.listing and type(before) is type(loaded):
                continue
            log = self._log.bind(calibration=name, version=loaded.listing.version)
            if isinstance(loaded, Refused):
                log.warning("calibration_refused", detail=loaded.error.detail)
            else:
                log.info("calibration_active")
        for name in self.snapshot.active.keys() - active.keys():
            self._log.info("calibration_gone", calibration=name)
        self.snapshot = Snapshot(active, stored)


def _subject(listing: Listing) -> str:
    return f"Version {listing.version} of {listing.name!r}"
