"""When a field has gone missing or is absurd, measured against what is usual for it.

For ``compare`` the usual is the control's. A run by itself has only its own earlier records.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

# Absurd is both: beyond most quantities in their usual units, and far beyond the usual.
_ABSURD, _ABSURD_RATIO = 1e11, 1e6
# A field has gone missing if it lacks this many cells, this share, and this many times the usual gaps.
LOST_CELLS, _LOST_SHARE, _LOST_RATIO = 16, 0.25, 20
_LOST_SHARE_IF_PATCHY = 0.75  # where the usual gaps move
LOST_STEPS = 2  # at the end of a run, for a field of fewer cells

# For a run by itself:
_STEADY_RATIO = 10  # between the first two records of a field that is not spinning up from rest
_END_OF_SPIN_UP = 1e20
_BEYOND_PHYSICS = (1e100, 1e308)  # in any units. The largest numbers of all may mark land
_SUDDEN_SHARE = 0.9  # of all that is lost, in one step


class Fault(NamedTuple):
    cause: str
    step: int  # the first that shows it


def cells_text(count: int) -> str:
    return "1 cell" if count == 1 else f"{count:,} cells"


def loss_text(present: int, usual: int) -> str:
    return f"no data in {cells_text(usual - present)} of {usual:,}" if present else "no data at all"


def has_gone_missing(present: Any, usual: Any, usual_gaps: int) -> Any:
    """``present`` and ``usual`` count cells with data; ``usual_gaps`` is how far sound counts stray."""
    share = _LOST_SHARE_IF_PATCHY if usual_gaps else _LOST_SHARE
    return usual - present >= np.maximum(share * usual, max(LOST_CELLS, _LOST_RATIO * usual_gaps))


def usual_reach(largest: NDArray[Any]) -> float:
    """The median of some largest values. A few cannot set the scale of a field that is zero in the rest."""
    sizes = np.sort(largest[largest > 0])
    return float(sizes[(sizes.size - 1) // 2]) if 2 * sizes.size > largest.size else 0.0


def is_absurd(largest: Any, reach: float) -> Any:
    return largest > max(_ABSURD, _ABSURD_RATIO * reach)


def absurd_by_itself(largest: NDArray[np.float64]) -> Fault | None:
    """``largest`` has one run's largest magnitude in each record."""
    is_odd = (largest > _BEYOND_PHYSICS[0]) & (largest < _BEYOND_PHYSICS[1])
    earlier = largest[: is_absurd(largest, 0).argmax()]
    if reach := usual_reach(earlier):
        # A total such as a heat content may grow from next to nothing, and an eruption passes.
        is_steady = earlier.size > 1 and earlier[1] / _STEADY_RATIO < earlier[0]
        is_lasting = is_steady and is_absurd(largest[-1], reach)
        is_odd |= is_absurd(largest, reach) & (is_lasting | (largest > _END_OF_SPIN_UP))
    return Fault(f"values up to {largest.max():.2g}", int(is_odd.argmax())) if is_odd.any() else None


def missing_by_itself(present: NDArray[np.int64], cells: int, *, is_alone_in_it: bool) -> Fault | None:
    """``present`` has one run's count of cells with data in each record, out of ``cells``.

    ``is_alone_in_it`` says that another field on the same grid keeps its data.
    """
    start = int((present > 0).argmax())
    counts = present[start:]
    is_now_and_then = not counts[-1] and present[-start - 1 :].any()  # it began as empty as it ends
    if counts.size < 2 or is_now_and_then:
        return None
    step = _hole(counts) or _sudden_loss(counts) or _spreading_loss(counts, cells, is_alone_in_it)
    if not step:
        return None
    return Fault(loss_text(int(counts[step:].min()), int(counts[step - 1])), start + step)


def _hole(counts: NDArray[np.int64]) -> int:
    """The one record without data, among others that have a fixed mask. Here and below, 0 is none."""
    step = int(counts.argmin())
    others = np.delete(counts, step)
    is_fixed = others.size > 2 and others.min() == others.max() >= LOST_CELLS
    return step if is_fixed and not counts[step] else 0


def _sudden_loss(counts: NDArray[np.int64]) -> int:
    """Cells that go at once, and for good."""
    changes = np.diff(counts)
    step = int(changes.argmin()) + 1
    before, after = counts[:step], counts[step:]
    drop, gaps = -changes[step - 1], int(abs(changes[: step - 1]).max(initial=0))
    if after.max() > after[0] or drop < _SUDDEN_SHARE * (before[-1] - after[-1]):
        return 0
    if after[0]:
        # Two records cannot tell a sudden loss from a steady one.
        return step if counts.size > 2 and has_gone_missing(after[0], before[-1], gaps) else 0
    is_unlike_before = drop > 2 * gaps and 2 * drop > before.max()
    return step if is_unlike_before and (drop >= LOST_CELLS or after.size >= LOST_STEPS) else 0


def _spreading_loss(counts: NDArray[np.int64], cells: int, is_alone_in_it: bool) -> int:
    """Cells that go step by step, and never return. So do those of melting ice, or of a flat at the ebb."""
    returning = int(np.diff(counts).max(initial=0))
    if not has_gone_missing(counts[-1], counts.max(), returning):
        return 0
    moves_from_the_start = counts[0] < cells and counts[1] != counts[0]
    is_retreat = sum(map(bool, (moves_from_the_start, counts[-1], is_alone_in_it))) >= 2
    return 0 if is_retreat else int(np.flatnonzero(counts == counts.max())[-1]) + 1
