"""The one rule for which stored values hold no data, and which are blow-ups."""

from __future__ import annotations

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


@dataclass(frozen=True)
class Encoding:
    """How one variable's stored numbers map to values."""

    fills: tuple[float, ...] = ()
    nan_is_fill: bool = False
    scale: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, attributes: Mapping[str, Any], dtype: DTypeLike) -> Encoding:
        declared = np.array(
            [value for key in ("_FillValue", "missing_value") for value in _numbers(attributes.get(key))]
        )
        with np.errstate(over="ignore"):
            narrowed = declared.astype(np.float32).astype(np.float64)
        # A fill value often passes through float32 on its way to the attribute, or to the data.
        fills = narrowed if np.dtype(dtype).str[1:] == "f4" else np.concatenate([declared, narrowed])
        return cls(
            fills=tuple(
                sorted({*fills[np.isfinite(fills)].tolist(), *declared[np.isinf(declared)].tolist()})
            ),
            nan_is_fill=bool(np.isnan(declared).any()),
            scale=next(iter(_numbers(attributes.get("scale_factor"))), 1.0),
            offset=next(iter(_numbers(attributes.get("add_offset"))), 0.0),
        )

    @property
    def is_packed(self) -> bool:
        return self.scale != 1.0 or self.offset != 0.0

    def decode(self, stored: NDArray[Any], out: NDArray[Any] | None = None) -> NDArray[Any]:
        """Values, with NaN where there is no data and +Inf at a blow-up. ``out`` must be contiguous."""
        from seatrial.fields.reading.kernels import mark

        if out is None:
            out = np.empty(stored.shape, np.float64)
        np.copyto(out, stored, casting="unsafe")
        flat = out.reshape(-1)
        for extra in self.fills[2:]:
            flat[flat == extra] = self.fills[0]
        first, second = (*self.fills, np.nan, np.nan)[:2]
        low, high = UNDECLARED_FILLS
        limits = (first, second, low, high, -low * FILL_TOLERANCE, high * FILL_TOLERANCE)
        mark(flat, np.array([*limits, np.nan if self.nan_is_fill else np.inf, np.nan, np.inf], out.dtype))
        if self.is_packed:
            flat[:] = np.where(np.isinf(flat), flat, flat * self.scale + self.offset)
        return out


def declared_rounding(attributes: Mapping[str, Any], dtype: DTypeLike) -> Rounding:
    def given(*names: str) -> list[float]:
        return [number for name in names for number in _numbers(attributes.get(name))]

    digits = given(*(f"_Quantize{way}NumberOfSignificantDigits" for way in ("BitGroom", "GranularBitRound")))
    bits = given("_QuantizeBitRoundNumberOfSignificantBits")
    relative = [10 ** (1 - count) / 2 for count in digits] + [2**-count for count in bits]
    absolute = [10**-place for place in given("least_significant_digit")] + given(PACKING_STEP)
    absolute += given("scale_factor") if np.dtype(dtype).kind in "iu" else []
    return Rounding(max(relative, default=0.0), max(map(abs, absolute), default=0.0))


def _numbers(attribute: Any) -> list[float]:
    try:
        return [] if attribute is None else np.asarray(attribute, np.float64).ravel().tolist()
    except ValueError:  # text such as "none"
        return []


def holds_no_data(stored: NDArray[Any], attributes: Mapping[str, Any]) -> NDArray[np.bool_]:
    """Where a variable's raw values are land, sea floor or otherwise missing."""
    stored = np.asarray(stored)
    return np.isnan(Encoding.of(attributes, stored.dtype).decode(stored))
