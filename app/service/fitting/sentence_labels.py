"""The labels of checks' sentences: from a file's marks, and beside a version's own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from calibration_store.sentences import UNLABELLED, Sentences
from calibration_store.version import Rows

from ...calibration.evidence import Hashes, twins
from ...labelled.batch import LabelledRow
from ...labelled.cells import NO, YES
from ...question import hashed
from ...response import unsupported_sentences

T = TypeVar("T", bound=np.generic)


def unscored_sentences(rows: Sequence[LabelledRow]) -> Sentences | None:
    each = [
        [UNLABELLED] * len(response.sentences)
        if row.unsupported is None
        else [NO if marked else YES for marked in unsupported_sentences(response, row.unsupported)]
        for row in rows
        if (response := row.question.response)
    ]
    if not each:
        return None
    labels = np.concatenate(each).astype(np.uint8)
    counts = np.array(list(map(len, each)), np.uint16)
    return Sentences(counts, np.zeros((len(labels), 2), np.float32), labels)


def by_response(column: NDArray[T], sentences: Sentences) -> list[NDArray[T]]:
    """Views of a column that has a value for each sentence."""
    return np.split(column, sentences.counts.cumsum(dtype=np.intp)[:-1])


def label_keys(rows: Rows) -> Hashes:
    """The same only for the same labels, those of any sentences included."""
    keys = rows.labels.astype(np.uint64)
    if own := rows.sentences:
        each = by_response(own.labels, own)
        keys += np.array([hashed(labels.tobytes().hex()) for labels in each], np.uint64)
    return keys


def with_marks_of(rows: Rows, held: Rows) -> Rows:
    """A bare no agrees with an earlier one that said where, so its sentences keep those labels."""
    if not (rows.sentences and held.sentences):
        return rows
    found, places = twins(rows.hashes, held.hashes)
    agreed = held.labels[places] == NO
    labels, own = rows.sentences.labels.copy(), rows.sentences.places(np.flatnonzero(found)[agreed])
    earlier = held.sentences.take(places[agreed]).labels
    labels[own] = np.where(labels[own] == UNLABELLED, earlier, labels[own])
    return replace(rows, sentences=replace(rows.sentences, labels=labels))
