"""The one rule for which stored values hold no data, and which are blow-ups."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from seatrial.fields.conventions import UNDECLARED_FILLS
from seatrial.fields.ensemble import Rounding

# Models average their fill values over time too, which moves the last digits.
FILL_TOLERANCE = 1e-4
PACKING_STEP = "seatrial_packing_step"  # of values that xarray has already unpacked
FILL_ATTRIBUTES = ("_FillValue", "missing_value")
RANGE_ATTRIBUTES = ("valid_range", "valid_min", "valid_max")

# What NetCDF leaves in integers that were never written. A byte has too few values to give one up.
_DEFAULT_FILLS = {
    "i2": 1 - 2**15,
    "u2": 2**16 - 1,
    "i4": 1 - 2**31,
    "u4": 2**32 - 1,
    "i8": 2 - 2**63,
    "u8": 2**64 - 2,
}


@dataclass(frozen=True)
class Encoding:
    """How one variable's stored numbers map to values: by netCDF4's rules, and with blow-ups kept apart."""

    fills: tuple[float, ...] = ()  # these and the limits are stored numbers, exact for any integer
    nan_is_fill: bool = False
    scale: float = 1.0
    offset: float = 0.0
    valid_min: float = -math.inf
    valid_max: float = math.inf
    is_unsigned: bool = False  # though stored as a signed integer

    @classmethod
    def of(cls, attributes: Mapping[str, Any], dtype: DTypeLike) -> Encoding:
        dtype = np.dtype(dtype)
        if dtype.kind not in "fiu":
            return cls()
        declared = [value for key in FILL_ATTRIBUTES for value in _numbers(attributes.get(key))]
        is_unsigned = dtype.kind == "i" and str(attributes.get("_Unsigned")) in ("true", "True")
        fills = (
            _float_fills(declared, dtype)
            if dtype.kind == "f"
            else _integer_fills(declared, attributes, dtype)
        )
        scale, offset = _numbers(attributes.get("scale_factor", 1)), _numbers(attributes.get("add_offset", 0))
        if len(scale) != 1 or len(offset) != 1:
            scale, offset = [1], [0]
        ranges = {key: attributes.get(key) for key in RANGE_ATTRIBUTES}
        if dtype.kind != "f" and (scale, offset) != ([1], [0]):
            held = np.iinfo(f"u{dtype.itemsize}" if is_unsigned else dtype.name)
            ranges = {k: v for k, v in ranges.items() if not _is_unpacked(v, scale[0], offset[0], held)}
        limits = _valid_limits(ranges, dtype)
        if is_unsigned:
            span = 1 << 8 * dtype.itemsize
            fills, limits = (
                [number + span if -span // 2 <= number < 0 else number for number in numbers]
                for numbers in (fills, limits)
            )
        return cls(
            fills=tuple(sorted(set(fills))),
            nan_is_fill=any(map(math.isnan, declared)),
            scale=float(scale[0]),
            offset=float(offset[0]),
            valid_min=limits[0],
            valid_max=limits[1],
            is_unsigned=is_unsigned,
        )

    @property
    def is_packed(self) -> bool:
        return self.scale != 1.0 or self.offset != 0.0

    @property
    def has_limits(self) -> bool:
        return self.valid_min > -math.inf or self.valid_max < math.inf

    def decode(self, stored: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Values, with NaN where there is no data and +Inf at a blow-up. ``out`` must be contiguous."""
        if out is None:
            out = np.empty(stored.shape, np.float64)
        if self.is_unsigned:
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        np.copyto(out, stored, casting="unsafe")
        flat = out.reshape(-1)
        if stored.dtype.kind in "iu" and stored.itemsize >= out.itemsize:
            # As floats, a fill value and its neighbours could be one number.
            is_invalid = (stored < self.valid_min) | (stored > self.valid_max) if self.has_limits else False
            for fill in self.fills:
                is_invalid = is_invalid | (stored == fill)
            np.copyto(out, np.nan, where=is_invalid)
        else:
            self._mark(flat)
        if self.is_packed:
            flat[:] = np.where(np.isinf(flat), flat, flat * self.scale + self.offset)
        return out

    def _mark(self, flat: NDArray[Any]) -> None:
        from seatrial.fields.reading.kernels import mark, mark_outside

        for extra in self.fills[2:]:
            flat[flat == extra] = self.fills[0]
        first, second = (*self.fills, np.nan, np.nan)[:2]
        low, high = UNDECLARED_FILLS
        limits = (first, second, low, high, -low * FILL_TOLERANCE, high * FILL_TOLERANCE)
        mark(flat, np.array([*limits, np.nan if self.nan_is_fill else np.inf, np.nan, np.inf], flat.dtype))
        if self.has_limits:
            mark_outside(flat, float(self.valid_min), float(self.valid_max))


def _float_fills(declared: list[float], dtype: np.dtype[Any]) -> list[float]:
    """A fill value often passes through float32 on its way to the attribute, or to the data."""
    exact = np.array(declared, np.float64)
    with np.errstate(over="ignore"):
        narrowed = exact.astype(np.float16 if dtype.itemsize == 2 else np.float32).astype(np.float64)
    fills = narrowed if dtype.itemsize <= 4 else np.concatenate([exact, narrowed])
    return [*fills[np.isfinite(fills)].tolist(), *exact[np.isinf(exact)].tolist()]


def _integer_fills(declared: list[float], attributes: Mapping[str, Any], dtype: np.dtype[Any]) -> list[float]:
    fills: list[float] = [int(fill) for fill in declared if float(fill).is_integer()]
    if dtype.str[1:] in _DEFAULT_FILLS and not _held_exactly(attributes.get("_FillValue"), dtype):
        fills.append(_DEFAULT_FILLS[dtype.str[1:]])
    return fills


def _valid_limits(attributes: Mapping[str, Any], dtype: np.dtype[Any]) -> list[float]:
    both, low, high = (_held_exactly(attributes.get(key), dtype) for key in RANGE_ATTRIBUTES)
    return both if len(both) == 2 else [(low or [-math.inf])[0], (high or [math.inf])[0]]


def _is_unpacked(limit: Any, scale: float, offset: float, held: np.iinfo[Any]) -> bool:
    """Whether a packed variable's limit is a physical value, as in NCEP's files: a float that it can reach.

    netCDF4 ignores such a limit, unless it happens to be a whole number. Then it masks most of the field.
    """
    given = np.ravel(limit)
    low, high = sorted((held.min * scale + offset, held.max * scale + offset))
    margin = (high - low) / 100  # a range is often rounded outwards
    return given.dtype.kind == "f" and bool(((given >= low - margin) & (given <= high + margin)).all())


def _held_exactly(attribute: Any, dtype: np.dtype[Any]) -> list[float]:
    """An attribute's numbers, unless the variable's type cannot hold them: netCDF4 ignores it then."""
    given = np.ravel(attribute)
    if given.dtype.kind not in "fiu":
        return []
    with np.errstate(invalid="ignore", over="ignore"):
        held = given.astype(dtype)
    return held.tolist() if np.array_equal(held, given, equal_nan=True) else []


def declared_rounding(attributes: Mapping[str, Any], dtype: DTypeLike) -> Rounding:
    def given(*names: str) -> list[float]:
        return [number for name in names for number in _numbers(attributes.get(name))]

    digits = given("_QuantizeGranularBitRoundNumberOfSignificantDigits")
    bits = given("_QuantizeBitRoundNumberOfSignificantBits")
    bits += [
        math.ceil(count * math.log2(10)) for count in given("_QuantizeBitGroomNumberOfSignificantDigits")
    ]
    relative = [10.0 ** (1 - count) / 2 for count in digits] + [2.0**-count for count in bits]
    relative += [float(np.finfo(np.float16).eps)] if np.dtype(dtype).str[1:] == "f2" else []
    absolute = [10.0**-place for place in given("least_significant_digit")] + given(PACKING_STEP)
    absolute += given("scale_factor") if np.dtype(dtype).kind in "iu" else []
    return Rounding(max(relative, default=0.0), max(map(abs, absolute), default=0.0))


def _numbers(attribute: Any) -> list[float]:
    given = np.ravel([] if attribute is None else attribute)
    try:
        return (given if given.dtype.kind in "iu" else given.astype(np.float64)).tolist()
    except TypeError, ValueError:  # text such as "none"
        return []
