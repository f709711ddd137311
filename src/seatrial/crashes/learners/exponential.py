"""The exponential in vectors. NumPy's takes one double at a time unless it has AVX-512."""

from __future__ import annotations

import math

import numpy as np

from seatrial.crashes.arrays import Floats
from seatrial.runtime.jit import kernel

_LOG2_E = 1 / math.log(2)
# In two parts, so that whole multiples of the first are exact (Cody and Waite 1980).
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2**52 + 1023  # adding it leaves a whole number, with the exponent's bias, in the last bits
_SERIES = tuple(1 / math.factorial(power) for power in range(14))


def clipped_exp(values: Floats, widest: float) -> Floats:
    """exp(clip(values, -widest, widest)) to a few units of the last place, for ``widest`` up to 700.

    It may overwrite ``values``.
    """
    flat = values.reshape(-1)
    _exponentiate(flat, float(widest))
    return flat.reshape(values.shape)


@kernel
def _exponentiate(values: Floats, widest: float) -> None:
    c = _SERIES
    for at in range(len(values)):
        x = values[at]
        x = -widest if x < -widest else x
        x = widest if x > widest else x
        rounded = x * _LOG2_E + _ROUNDER
        twos = rounded - _ROUNDER
        r = x - twos * _LN2_HIGH - twos * _LN2_LOW
        r2 = r * r
        r4 = r2 * r2
        # Estrin's scheme, whose steps do not wait for each other as Horner's do.
        low = c[2] + c[3] * r + (c[4] + c[5] * r) * r2
        middle = c[6] + c[7] * r + (c[8] + c[9] * r) * r2
        high = c[10] + c[11] * r + (c[12] + c[13] * r) * r2
        power_of_two = np.int64(np.float64(rounded).view(np.int64) << 52).view(np.float64)
        values[at] = (1 + (r + r2 * (low + r4 * (middle + r4 * high)))) * power_of_two
