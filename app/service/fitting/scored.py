"""A refit's rows with their logits and features, reusing what the active version has."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np

from calibration_store.recipe import Recipe
from calibration_store.version import Arrays, Rows

from ...calibration.evidence import Flags, twins
from ...calibration.learning.features import EMBEDDING, MEAN_STATE, FeatureTable
from ...calibration.novelty import sampled_rows
from ...labelled.batch import LabelledBatch
from ..scoring.features import blocks_in, vectors_in
from ..scoring.scorer import Progress, Scorer
from .rows import recall, score_rows, unscored

_HASHES = "hashes"


@dataclass(frozen=True, slots=True, eq=False)
class Featured:
    """Rows, and the features of some or all of them."""

    rows: Rows
    table: FeatureTable
    has: Flags

    @classmethod
    def without(cls, rows: Rows) -> Self:
        return cls(rows, _table_for(rows), np.zeros(len(rows), np.bool_))

    @classmethod
    def stored(cls, rows: Rows, arrays: Arrays | None) -> Self:
        """From what `to_arrays` gave. The store may hold the same rows in another order."""
        featured = cls.without(rows)
        if arrays:
            table = FeatureTable.from_arrays(len(arrays[_HASHES]), arrays)
            featured.has[:], places = twins(rows.hashes, arrays[_HASHES])
            featured.table.copy(table.names, featured.has, table, places)
        return featured

    def to_arrays(self) -> Arrays:
        return {_HASHES: self.rows.hashes, **self.table.to_arrays()}

    def holds(self, names: Collection[str], rows: Flags | bool = True) -> bool:
        """Whether it has these blocks for these rows, or for all."""
        has = self.has & (set(names) <= set(self.table.names))
        return not (names and np.any(rows & ~has))

    def fill(self, names: Collection[str], source: "Featured") -> None:
        """With these blocks of the rows that `source` has, if it has all of those blocks."""
        if set(names) <= set(source.table.names):
            found, places = twins(self.rows.hashes, source.rows.hashes[source.has])
            self.table.copy(names, found, source.table, np.flatnonzero(source.has)[places])
            self.has[found] = True


@dataclass(frozen=True, slots=True, eq=False)
class Scored(Featured):
    reused: bool

    def take(self, kept: Flags) -> "Scored":
        rows = self.rows.take(kept)
        table = _table_for(rows)
        table.copy(self.table.names, np.arange(len(rows)), self.table, np.flatnonzero(kept))
        return Scored(rows, table, self.has[kept], self.reused)


async def score_batch(
    batch: LabelledBatch,
    recipe: Recipe,
    known: Featured | None,
    append: bool,
    blocks: Collection[str],
    scorer: Scorer,
    progress: Progress,
) -> Scored:
    """Score what `known`, which this recipe scored, cannot supply.

    Every new row's `blocks` are kept. Without any, only the novelty check's sample has features.
    """
    new = Featured.without(await asyncio.to_thread(unscored, batch.rows))
    rows, found = new.rows, np.zeros(len(new.rows), np.bool_)
    # The rows that no earlier summary for the novelty check covers.
    fresh = ~found
    if known:
        found = await asyncio.to_thread(recall, rows, known.rows)
        if append or (found.all() and len(rows) == len(known.rows)):
            fresh = ~found
        if blocks:
            await asyncio.to_thread(new.fill, blocks, known)
    needed = np.zeros_like(fresh)
    if blocks:
        needed[:] = fresh if append else True
    else:
        needed[fresh] = sampled_rows(rows.hashes[fresh])
    wanted = ~found | (needed & ~new.has)
    if rows.answer_masses is not None:
        wanted |= rows.answer_masses < 0
    readings = score_rows(batch, rows, recipe, scorer, progress, wanted, embed=EMBEDDING in blocks)
    async for index, reading in readings:
        for name, vector in vectors_in(reading).items():
            if needed[index] and name in (blocks or (MEAN_STATE,)):
                new.table.put(name, index, vector)
                new.has[index] = True
        if needed[index] and new.table.sentences:
            places = new.table.sentence_places(np.array([index]))
            names = vectors_in(reading.sentences[0]).keys() & set(blocks)
            for name, vectors in blocks_in(reading.sentences, names).items():
                new.table.sentences.put(name, places, vectors)
    return Scored(rows, new.table, new.has, reused=not wanted.all())


def _table_for(rows: Rows) -> FeatureTable:
    return FeatureTable(len(rows), rows.sentences.counts if rows.sentences else None)
