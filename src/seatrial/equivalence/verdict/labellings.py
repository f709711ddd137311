"""The ways of relabelling whole members as control or test."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.options import MOST_MEMBERS, MOST_PERMUTATIONS, VerdictOptions
from seatrial.errors import InputError

# These three choose only how the sums are added up, and never change them.
_BUNDLE_WIDTHS = range(3, 8)
_FARTHER = 1.5
_MOST_BUNDLE_SUMS = 1300
# Where there are at most this many labellings for each one wanted, random draws would often repeat.
_LISTED_IF_WITHIN = 4
_DRAWN_AT_A_TIME = 4096
_MOST_ENTRIES = 10_000_000  # labellings x members


def distinct_labellings(control: int, test: int) -> int:
    """With equal sizes a labelling and its mirror image are one, since every statistic is two-sided."""
    return math.comb(control + test, test) // (2 if control == test else 1)


def can_reach(control: int, test: int, alpha: float) -> bool:
    return min(control, test) > 0 and control + test > 2 and distinct_labellings(control, test) >= 1 / alpha


def fewest_members(alpha: float, control: int | None = None) -> int:
    """The smallest test ensemble that can reach alpha, against a control of the same or the given size."""
    return next(
        size for size in itertools.count(1) if distinct_labellings(control or size, size) >= 1 / alpha
    )


def most_permutations(members: int) -> int:
    return min(_MOST_ENTRIES // members - 1, MOST_PERMUTATIONS)


def check_design(control: int, test: int, options: VerdictOptions) -> None:
    """Refuse sizes that could never reach alpha, or that are past the limits."""
    if max(control, test) > MOST_MEMBERS:
        cause = f"{max(control, test):,} members are more than the limit of {MOST_MEMBERS:,} a side"
        raise InputError(cause, "Use fewer.")
    if options.permutations > (most := most_permutations(control + test)):
        raise InputError(
            f"{control + test} members allow at most {most:,} permutations", f"Give --permutations {most}."
        )
    if not can_reach(control, test, options.alpha):
        cause = f"{control} + {test} members are too few ever to reach alpha = {options.alpha:g}"
        raise InputError(cause, f"Use at least {fewest_members(options.alpha)} members a side.")
    if options.rule == "permutation" and (options.permutations + 1) * options.alpha < 1:
        cause = f"{options.permutations:,} permutations can never reach alpha = {options.alpha:g}"
        raise InputError(cause, f"Give --permutations {math.ceil(10 / options.alpha) - 1}.")


class Bundles(NamedTuple):
    """Members in bundles, each with a row for the sum of each of its subsets (the "four Russians")."""

    width: int  # members a bundle; 0 for none
    sums: int  # rows that follow the members' own
    picks: NDArray[np.uint32]  # a row a labelling: the rows that add up to its group


@dataclass(frozen=True, eq=False)
class Labellings:
    """Distinct labellings of the control members followed by the test members; the true one is first."""

    control: int
    test: int
    groups: NDArray[np.uint32]  # a row a labelling: the members on its smaller side

    @classmethod
    def draw(cls, control: int, test: int, permutations: int, rng: np.random.Generator) -> Labellings:
        """The true labelling and ``permutations`` others, or all of them where there are no more."""
        members, size = control + test, min(control, test)
        true = np.arange(control, members) if test <= control else np.arange(control)
        # Of two mirror images, the one whose group leaves out member 0 stands for both.
        eligible = np.arange(int(control == test), members)
        if distinct_labellings(control, test) <= _LISTED_IF_WITHIN * (permutations + 1):
            others = np.array(list(itertools.combinations(eligible, size)))
            others = rng.permutation(others[(others != true).any(axis=1)])
            return cls(control, test, np.vstack([true, others[:permutations]]).astype(np.uint32))
        groups = true[None].astype(np.uint32)
        while (lacking := permutations + 1 - len(groups)) > 0:
            picks = rng.random((min(lacking, _DRAWN_AT_A_TIME), eligible.size)).argpartition(size - 1)[
                :, :size
            ]
            groups = np.vstack([groups, np.sort(eligible[picks]).astype(np.uint32)])
            _, first = np.unique(groups.view(f"V{4 * size}"), return_index=True)
            groups = groups[np.sort(first)]
        return cls(control, test, groups)

    def __len__(self) -> int:
        return len(self.groups)

    @property
    def members(self) -> int:
        return self.control + self.test

    @property
    def permutations(self) -> int:
        """As reported: the number drawn, or the number there are."""
        if len(self) == distinct_labellings(self.control, self.test):
            return math.comb(self.members, self.test)
        return len(self) - 1

    @cached_property
    def bundled(self) -> Bundles:
        """The groups as sums over bundles of members, where that takes fewer additions."""
        count, size = self.groups.shape
        costs = {width: -(-self.members // width) * (count + 2 * 2**width) for width in _BUNDLE_WIDTHS}
        fitting = [width for width in costs if -(-self.members // width) * 2**width <= _MOST_BUNDLE_SUMS]
        width = min(fitting, key=costs.__getitem__, default=0)
        # The bundles' sums lie one level of cache further out than the members' rows.
        if not width or _FARTHER * costs[width] > count * size:
            return Bundles(0, 0, self.groups)
        bundles = -(-self.members // width)
        picks = np.tile(np.arange(bundles, dtype=np.uint32) << width, (count, 1))
        np.add.at(
            picks, (np.arange(count)[:, None], self.groups // width), np.uint32(1) << self.groups % width
        )
        return Bundles(width, bundles << width, picks + np.uint32(self.members))

    @cached_property
    def pairs(self) -> NDArray[np.intp] | None:
        """(pair, labelling): each pair of a group's members, as a flat index of a members x members matrix.

        A member also pairs with itself. None where there are more pairs than members.
        """
        size = self.groups.shape[1]
        if size * (size + 1) // 2 > self.members:
            return None
        rows, columns = (self.groups.T[index].astype(np.intp) for index in np.tril_indices(size))
        return rows * self.members + columns

    @cached_property
    def exact_contrasts(self) -> NDArray[np.float64]:
        """Unit vectors, one a labelling, that take the difference of its two sides' means."""
        share = self.groups.shape[1] / self.members
        length = math.sqrt(self.control * self.test / self.members)
        contrasts = np.full((len(self), self.members), -share / length)
        np.put_along_axis(contrasts, self.groups, (1 - share) / length, axis=1)
        return contrasts

    @cached_property
    def contrasts(self) -> NDArray[np.float32]:
        """A member's entries lie side by side, so that sums over members run along all labellings at once."""
        return self.exact_contrasts.astype(np.float32, order="F")
