"""How large a shift round-off alone could make. So much of any shift is ignored, and no more."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from seatrial.fields.ensemble import UNROUNDED, Ensemble, FieldSize, Rounding
from seatrial.runtime.jit import kernel

# In machine epsilons of a cell's own value: a time mean and its storage each round it.
_OWN = 2
# In epsilons of the field's size, by the type's bytes: a sum that should be zero has the error of its terms.
# A real model's reordered sums move double precision by up to 600. Single precision has little to spare.
_OF_FIELD = {4: 8, 8: 2048}
# Of the root mean square. In a flow that starts from rest, the median cell holds nothing but round-off.
_OF_CANCELLING = 64 * float(np.finfo(np.float64).eps)
# Members that differ by round-off alone span several times the largest shift.
RANGE_IN_SHIFTS = 4
# This only warns. In float64, a perturbation starts at some hundreds of epsilons.
_NEAR = {4: 64, 8: 100_000}


def _power_of_two(size: float) -> float:
    """So that it hardly ever matters which member gave the size."""
    return 2.0 ** math.floor(math.log2(size)) if size else 0.0


@dataclass(frozen=True)
class RoundOff:
    relative: float  # of a cell's own value
    stored: float  # absolute, from packing and underflow
    computed: float  # absolute, from the size of the field
    near: float  # the relative range that is still close to round-off

    @classmethod
    def of(cls, dtype: DTypeLike, rounding: Rounding = UNROUNDED, magnitude: float = 0.0) -> RoundOff:
        precision = np.finfo(dtype)
        epsilon, width = float(precision.eps), precision.dtype.itemsize
        return cls(
            max(_OWN * epsilon, rounding.relative),
            max(float(precision.smallest_normal), rounding.absolute),
            _OF_FIELD[width] * epsilon * _power_of_two(magnitude),
            _NEAR[width] * epsilon,
        )

    def terms(self, dtype: DTypeLike) -> NDArray[Any]:
        """The relative and the absolute part, for kernels that work in ``dtype``."""
        return np.array([self.relative, self.stored + self.computed], dtype)

    def shift(self, low: NDArray[Any], high: NDArray[Any]) -> NDArray[Any]:
        """For values between these limits."""
        return self.relative * np.maximum(np.abs(low), np.abs(high)) + (self.stored + self.computed)


@kernel
def shift_between(low: float, high: float, relative: float, absolute: float) -> float:
    """``RoundOff.shift`` of one cell, from its ``terms``."""
    return relative * max(abs(low), abs(high)) + absolute


def field_round_off(ensembles: Sequence[Ensemble], name: str) -> tuple[RoundOff, FieldSize]:
    """Of the coarsest side. The smaller of two members gives the size, as one may have blown up."""
    members = [(one, member) for member in (0, 1) for one in ensembles if member < len(one.members)]
    sizes = [ensemble.size_of(name, member) for ensemble, member in members[: max(len(ensembles), 2)]]
    size = min((size for size in sizes if size.magnitude), default=sizes[0])
    fields = [ensemble.fields[name] for ensemble in ensembles]
    is_single = any(size.is_single for size in sizes) or any(f.stored_dtype.itemsize < 8 for f in fields)
    rounding = Rounding.between([field.rounding for field in fields])
    found = RoundOff.of(np.float32 if is_single else np.float64, rounding, size.magnitude)
    if size.has_both_signs:
        found = replace(
            found, computed=max(found.computed, _OF_CANCELLING * _power_of_two(size.root_mean_square))
        )
    return found, size


def is_coarse(ensemble: Ensemble, name: str) -> bool:
    """Whether a field is stored in less than double precision."""
    field = ensemble.fields[name]
    return field.stored_dtype.itemsize < 8 or any(field.rounding) or ensemble.size_of(name, 0).is_single


def without_round_off(means: NDArray[Any], bounds: NDArray[Any], control: int) -> NDArray[Any]:
    """(..., member) with each test side moved towards its control, by at most its bound.

    That can only make the true labelling less extreme, so it never adds a false alarm.
    """
    return moved_back(means, -bounds, bounds, control)


def moved_back(means: NDArray[Any], least: NDArray[Any], most: NDArray[Any], control: int) -> NDArray[Any]:
    """Without as much of the test side's shift as lies between ``least`` and ``most``."""
    shifts = means[..., control:].mean(axis=-1) - means[..., :control].mean(axis=-1)
    moved = means.astype(np.float64)
    moved[..., control:] -= np.clip(shifts, least, most)[..., None]
    return moved
