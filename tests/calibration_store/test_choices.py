from dataclasses import replace

import numpy as np
import pytest

from calibration_store.document import dumps, loads
from calibration_store.errors import InvalidDocument
from calibration_store.version import ABSENT
from tests.calibration_store.samples import facts, sample, with_rows

RAGGED = [[1, 2, ABSENT], [3, 4, 5]]


def choice(logits=RAGGED, labels=(1, 2), fixed=()):
    base = sample(range(2))
    version = replace(
        base,
        recipe=replace(base.recipe, kind="choice", answers=fixed),
        model=replace(base.model, answer_tokens=()),
    )
    return with_rows(version, logits=np.float32(logits), labels=np.uint8(labels))


@pytest.mark.parametrize("version", [choice(), choice([[1, 2, 3]] * 2, fixed=("a", "b", "c"))])
def test_choices_survive_a_round_trip(version):
    assert facts(loads(dumps(version))) == facts(version)


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        (choice(labels=(2, 2)), "not one of its row's choices"),
        (choice([[1, ABSENT]] * 2, (0, 0)), "lacks some"),
        (choice(fixed=("a", "b", "c")), "lacks some"),
        (choice(fixed=("a", "b")), r"expected \[2, 2\]"),
        (choice(fixed=("b", "a", "c")), "not sorted"),
    ],
)
def test_choices_that_do_not_fit_their_rows_are_refused(version, cause):
    with pytest.raises(InvalidDocument, match=cause):
        dumps(version)
