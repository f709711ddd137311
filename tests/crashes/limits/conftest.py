import numpy as np
import pandas as pd
import pytest

from seatrial import Space
from seatrial.crashes.data.columns.scales import infer_parameter
from seatrial.crashes.limits.findings import LimitRuns, find_limits
from seatrial.crashes.limits.learning import planned_search
from seatrial.crashes.skill.rules import ThresholdPolicy


class Lab:
    """Made runs, and the search on them. The tests stand in for the committee with scores of their own."""

    @staticmethod
    def runs(count, seed=0):
        rng = np.random.default_rng(seed)
        ranges = {"dt": (10, 100), "wind": (1, 30), "snow": (-2, 2), "rain": (0.5, 4), "rho": (1020, 1030)}
        return pd.DataFrame(
            {name: rng.uniform(*ends, count) for name, ends in ranges.items()}
            | {name: 10 ** rng.uniform(*ends, count) for name, ends in {"dx": (1, 2.3), "nu": (0, 2)}.items()}
            | {name: rng.random(count) for name in "abc"}
            | {
                "levels": rng.integers(10, 60, count),
                "scheme": rng.choice(["upwind", "centred", "ppm"], count),
                "tides": rng.random(count) < 0.5,
            }
        )

    @staticmethod
    def space(runs):
        return Space(tuple(infer_parameter(runs[name]) for name in runs))

    @staticmethod
    def columns(runs):
        return {name: runs[name].to_numpy() for name in runs}

    def rules(self, runs, failed, space=None, groups=None, **policy):
        return planned_search(
            space or self.space(runs),
            self.columns(runs),
            np.asarray(failed),
            ThresholdPolicy(**policy),
            np.random.default_rng(0),
            groups,
        )()

    def limits(self, runs, failed, committee, folds=None, **options):
        known = LimitRuns(self.columns(runs), np.asarray(failed), np.asarray(committee, float))
        folds = np.arange(len(runs)) % 5 if folds is None else folds
        return find_limits(
            self.space(runs), known, folds, ThresholdPolicy(), np.random.default_rng(0), **options
        )


@pytest.fixture(scope="session")
def lab():
    return Lab()
