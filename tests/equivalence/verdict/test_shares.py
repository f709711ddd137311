"""Shares of variance, against their definitions."""

import numpy as np
import pytest

from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import rank_scores
from seatrial.equivalence.verdict.shares import Shares, as_statistics


@pytest.mark.parametrize(("control", "test"), [(25, 3), (2, 40), (30, 1), (3, 3), (9, 9), (12, 7)])
def test_the_total_share_is_the_variance_between_the_sides(control, test):
    rng = np.random.default_rng(0)
    labellings = Labellings.draw(control, test, 99, rng)
    scores = rng.integers(-900, 1000, (2, control + test, 50))
    found = Shares(labellings).of_total(np.tril(scores @ scores.mT))
    for values, shares in zip(scores, found, strict=True):
        gaps = [values[g].mean(axis=0) - np.delete(values, g, axis=0).mean(axis=0) for g in labellings.groups]
        between = np.square(gaps).sum(axis=1) * control * test / (control + test)
        np.testing.assert_allclose(shares, between / np.square(values).sum(), rtol=1e-5)


def test_a_statistic_is_accurate_however_small_its_share():
    shares = np.geomspace(1e-30, 0.999, 5000, dtype=np.float32)
    np.testing.assert_allclose(as_statistics(shares), -np.log1p(-shares.astype(float)), rtol=5e-7)


def test_below_the_tail_a_score_is_the_log_of_the_last_equal_place():
    statistics = np.random.default_rng(0).integers(0, 300, (4, 500)).astype(np.float32)
    ranks = (statistics[:, None] >= statistics[..., None]).sum(axis=-1)
    np.testing.assert_allclose(rank_scores(statistics)[ranks > 10], -np.log(ranks[ranks > 10]))
