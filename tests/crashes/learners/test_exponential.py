"""The exponential in vectors against NumPy's."""

import numpy as np
import pytest

from seatrial.crashes.learners.exponential import clipped_exp


@pytest.mark.parametrize("widest", [18, 700])
@pytest.mark.parametrize("order", ["C", "F"])
def test_it_is_numpys_to_the_last_digits(widest, order):
    values = np.random.default_rng(0).uniform(-1, 1, (10_001, 4)) * [1e-9, 1, 30, 800]
    values[0] = 0, np.nan, np.inf, -np.inf
    expected = np.exp(values.clip(-widest, widest))
    np.testing.assert_allclose(clipped_exp(values.copy(order), widest), expected, rtol=5e-16)
