"""What screening does to the outputs of runs that would have survived."""

import numpy as np
from scipy.stats import fisher_exact

from seatrial.crashes.advice.survivors import screen_outputs


def test_a_tenth_is_named_just_where_fishers_test_names_it():
    rng, values, named = np.random.default_rng(0), np.arange(200.0), 0
    for _ in range(100):
        removed = rng.random(200) < np.where(values < 20, 0.35, 0.15)
        found = screen_outputs({"volume": values}, removed)["volume"]
        low, rest = removed[:20].sum(), removed[20:].sum()
        p = fisher_exact([[low, 20 - low], [rest, 180 - rest]], alternative="greater").pvalue
        assert ("lowest" in found.thinned) == (p < 0.025)
        assert (found.lowest_tenth.runs, found.lowest_tenth.removed) == (20, low)
        assert found.mean_kept == values[~removed].mean()
        named += p < 0.025
    assert 10 < named < 90


def test_the_output_that_suffers_most_comes_first_and_flags_are_no_outputs():
    rng = np.random.default_rng(1)
    outputs = {
        "idle": rng.random(100),
        "flag": np.arange(100.0) % 2,
        "peak": np.append(np.nan, np.arange(99)),
    }
    found = screen_outputs(outputs, np.arange(100) > 92)
    assert [(name, one.thinned) for name, one in found.items()] == [("peak", ("highest",)), ("idle", ())]
