"""The compiled loops' random numbers against NumPy's."""

import numpy as np
import pytest

from seatrial.crashes.learners.twister import WORDS, start_stream, uniform


@pytest.mark.parametrize("seed", [0, 1, 2**31 - 1])
def test_the_stream_is_numpys(seed):
    state = np.empty(WORDS + 1, np.uint32)
    start_stream(state, seed)
    assert [uniform(state) for _ in range(2000)] == np.random.RandomState(seed).random(2000).tolist()
