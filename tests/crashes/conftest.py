import numpy as np
import pandas as pd
import pytest

import seatrial


def courant_runs(count, seed=0):
    """A run fails where speed x step passes 400. The other columns are innocent."""
    rng = np.random.default_rng(seed)
    runs = pd.DataFrame(
        {
            "speed": rng.uniform(0.5, 2, count),
            "step": 10 ** rng.uniform(1, 2.7, count),
            "albedo": rng.random(count),
            "levels": rng.integers(10, 20, count),
            "scheme": rng.choice(["upwind", "centred", "ppm"], count),
        }
    )
    return runs.assign(status=np.where(runs["speed"] * runs["step"] > 400, "crashed", "ran"))


@pytest.fixture(scope="session")
def courant():
    return courant_runs


@pytest.fixture(scope="session")
def analysis():
    return seatrial.analyze_crashes(courant_runs(300), "status == crashed")


@pytest.fixture(scope="session")
def pop2(data):
    return pd.read_csv(data / "pop2" / "pop_failures.dat", sep=r"\s+")
