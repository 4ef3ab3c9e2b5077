import numpy as np
import pytest

from howsure.calibration.novelty import MOST_ROWS, Novelty, sampled_rows
from howsure.errors import InvalidRequest


class Domain:
    """Hidden states that share a large offset and vary mostly along a domain's own directions."""

    def __init__(self, seed, width=192):
        self._random = np.random.default_rng(seed)
        directions = np.linalg.qr(self._random.normal(size=(width, width))).Q
        self._mixing = directions / np.sqrt(np.arange(1, width + 1))[:, None]

    def rows(self, count):
        features = 1 + self._random.normal(size=(count, len(self._mixing))) @ self._mixing
        return features.astype(np.float32), self._random.integers(0, 2**64, count, np.uint64)

    def flagged(self, novelty):
        return np.mean(novelty.flags_all(self.rows(1000)[0]))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rows", "most"), [(30, 0.1), (300, 0.05), (3000, 0.05)])
def test_flags_another_domain_and_little_of_its_own(rows, most):
    own = Domain(0)
    novelty = Novelty.fit(*own.rows(rows))
    assert own.flagged(novelty) <= most
    assert Domain(1).flagged(novelty) > 0.6


def test_copies_of_a_context_do_not_tighten_the_threshold():
    own = Domain(0)
    features, contexts = own.rows(100)
    assert own.flagged(Novelty.fit(features.repeat(10, 0), contexts.repeat(10))) < 0.08


@pytest.mark.parametrize("batches", [(30, 500), (100, 100), (500, 1), (30,) * 12])
def test_appending_flags_about_as_fitting_everything_at_once_does(batches):
    own = Domain(0)
    novelty = Novelty.fit(*own.rows(batches[0]))
    for count in batches[1:]:
        novelty = Novelty.from_arrays(novelty.extended(*own.rows(count)).to_arrays())
    assert novelty.rows == sum(batches)
    assert 0.005 < own.flagged(novelty) < 0.07
    assert Domain(1).flagged(novelty) > 0.9


def test_an_appended_domain_becomes_familiar_and_the_old_one_stays_so():
    old, new = Domain(0), Domain(1)
    novelty = Novelty.fit(*old.rows(500)).extended(*new.rows(500))
    assert max(old.flagged(novelty), new.flagged(novelty)) < 0.07
    assert Domain(2).flagged(novelty) > 0.6


def test_appending_no_rows_changes_nothing():
    novelty = Novelty.fit(*Domain(0).rows(50))
    assert novelty.extended(*Domain(0).rows(0)) is novelty


def test_rounding_noise_and_storage_change_few_flags():
    own = Domain(0)
    novelty = Novelty.fit(*own.rows(1000))
    stored, features = Novelty.from_arrays(novelty.to_arrays()), own.rows(1000)[0]
    step = np.abs(features).max() / 127
    rounded = (features / step).round() * step
    assert np.mean(novelty.flags_all(features) != stored.flags_all(rounded)) < 0.01


def test_the_summary_is_small_and_the_same_in_any_order_of_rows():
    features = np.random.default_rng(0).normal(size=(200, 2048)).astype(np.float32)
    contexts = np.arange(200, dtype=np.uint64) // 2
    arrays = Novelty.fit(features, contexts).to_arrays()
    assert sum(array.nbytes for array in arrays.values()) < 300_000
    np.testing.assert_equal(Novelty.fit(features[::-1], contexts[::-1]).to_arrays(), arrays)


def test_a_large_batch_is_sampled_by_hash():
    hashes = np.arange(200_000, dtype=np.uint64)
    sampled = sampled_rows(hashes)
    assert sampled.sum() == MOST_ROWS
    assert hashes[sampled].mean() == pytest.approx(100_000, rel=0.03)
    assert (sampled_rows(hashes[::-1])[::-1] == sampled).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("width", [1, 8])
def test_identical_rows_on_one_context_flag_anything_else(width):
    rows = np.ones((30, width), np.float32), np.zeros(30, np.uint64)
    novelty = Novelty.fit(*rows).extended(*rows)
    assert all(np.isfinite(array).all() for array in novelty.to_arrays().values())
    assert novelty.flags_all(-rows[0]).all()
    assert novelty.flags_all(np.full((1, width), np.nan, np.float32)).all()


@pytest.mark.parametrize("name", ["mean", "axes", "distances", "rows"])
def test_a_damaged_summary_is_refused(name):
    arrays = Novelty.fit(*Domain(0).rows(50)).to_arrays()
    with pytest.raises(InvalidRequest, match="damaged"):
        Novelty.from_arrays({**arrays, name: arrays[name][1:]})
