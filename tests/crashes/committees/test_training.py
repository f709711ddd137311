import numpy as np
import pytest

from seatrial import Parameter, Space
from seatrial.crashes.committees.training import Method, learn


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_a_group_of_replicates_shares_a_fold_and_lends_no_skill(method):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(40), 3)
    unit = np.column_stack([rng.random((40, 3))[groups], rng.random(120)])
    failed = (rng.random(40) < 0.4)[groups]
    space = Space(tuple(Parameter(name) for name in "abcd"))
    learned = learn(space, unit, failed, Method(method), rng, nested=False, groups=groups)
    assert (np.ptp(learned.folds.reshape(40, 3), axis=1) == 0).all()
    assert set(learned.folds) == set(range(5))
    assert learned.skill.auc < 0.75
