"""The same comparison on many draws of members from a pool."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.fdr import Tally, adjusted_family
from seatrial.equivalence.cell_tests.results import rank_tests
from seatrial.equivalence.findings import Floats, Rate
from seatrial.equivalence.options import Correction, VerdictOptions
from seatrial.equivalence.scan.blocks import Block, block_starts, cut_blocks
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.scores import Sums, score_cells
from seatrial.equivalence.verdict.labellings import Labellings, check_design
from seatrial.equivalence.verdict.p_values import score_field, share_as_extreme
from seatrial.equivalence.verdict.statistics import field_statistics
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.intervals import wilson_interval
from seatrial.runtime.cores import Mapper, usable_cores

CELL_RULES: dict[str, tuple[str, Correction | None]] = {
    "ks": ("ks", None),
    "ks_fdr": ("ks", "bh"),
    "cucconi": ("cucconi", None),
    "cucconi_fdr": ("cucconi", "bh"),
    "ks_by": ("ks", "by"),
}
MOST_TRIALS = 10_000
_MOST_SCORES = 20_000_000  # trials x labellings
# Draws take these in turn. Any set is exact; several keep one set's luck out of the rate.
_LABELLING_SETS = 8
# A draw's sums take up to 6 MB while its field is read.
_MOST_DRAWS_IN_FLIGHT = 48
_one_reader = threading.Lock()


@dataclass(frozen=True)
class Draw:
    rows: NDArray[np.intp]  # of the pool: the control members, then the test members
    labellings: Labellings


@dataclass(frozen=True)
class Outcomes:
    p_values: Floats  # of the default verdict, one a draw
    rejecting: dict[str, dict[str, NDArray[np.int64]]]  # field -> cell rule -> cells, one count a draw

    def rates(self, alpha: float) -> dict[str, Rate]:
        """A cell rule rejects where any cell of any field does."""
        rejects = {rule: sum(counts[rule] for counts in self.rejecting.values()) for rule in CELL_RULES}
        return {
            rule: _rate(np.asarray(hits))
            for rule, hits in ({"permutation": self.p_values <= alpha} | rejects).items()
        }


def _rate(rejects: NDArray[Any]) -> Rate:
    rate = int(np.count_nonzero(rejects)) / rejects.size
    low, high = wilson_interval(rate, rejects.size)
    return Rate(rate, max(min(low, rate), 0.0), min(max(high, rate), 1.0))


def check_trials(trials: int, options: VerdictOptions) -> None:
    most = min(MOST_TRIALS, _MOST_SCORES // (options.permutations + 1))
    if not 1 <= trials <= most:
        raise InputError(f"--trials {trials} is out of range", f"Give 1 to {most:,}.")


def draw_members(
    pools: Sequence[int],
    control: int,
    test: int,
    trials: int,
    options: VerdictOptions,
    rng: np.random.Generator,
) -> list[Draw]:
    """Without replacement: both sides from one pool, or each from its own."""
    check_design(control, test, options)
    sets = [
        Labellings.draw(control, test, options.permutations, rng) for _ in range(min(trials, _LABELLING_SETS))
    ]

    def rows() -> NDArray[np.intp]:
        if len(pools) == 1:
            return rng.permutation(pools[0])[: control + test]
        return np.concatenate(
            [rng.permutation(pools[0])[:control], pools[0] + rng.permutation(pools[1])[:test]]
        )

    return [Draw(rows(), sets[trial % len(sets)]) for trial in range(trials)]


@dataclass(frozen=True)
class _Batch:
    field: str
    first: int
    draws: Sequence[Draw]


@dataclass(frozen=True)
class _Tried:
    field: str
    first: int
    scores: Floats  # draw x labelling
    rejecting: NDArray[np.int64]  # draw x cell rule
    lowest: Floats  # draw x cell rule: the smallest p-value


class _Trier:
    """Takes a batch of draws through every block of a field, so that one reading serves them all."""

    def __init__(self, ensembles: Sequence[Ensemble], alpha: float) -> None:
        self.ensembles, self.alpha = ensembles, alpha
        self._whole_field: tuple[str, list[tuple[Block, NDArray[Any]]]] = ("", [])

    def _blocks(self, regions: Regions) -> Iterator[tuple[Block, NDArray[Any]]]:
        name = regions.field.name
        read = ((block, block.read(self.ensembles)) for block in cut_blocks(self.ensembles, regions))
        if len(block_starts(self.ensembles, name)) > 1:
            return read
        with _one_reader:
            if self._whole_field[0] != name:
                self._whole_field = name, list(read)
            return iter(self._whole_field[1])

    def __call__(self, batch: _Batch) -> _Tried:
        regions = Regions.of(self.ensembles[0].fields[batch.field], batch.draws[0].rows.size)
        totals: dict[int, tuple[Tally, Tally, Sums]] = {}
        for block, values in self._blocks(regions):
            for index, draw in enumerate(batch.draws):
                found = measure_ranges(values, draw.rows, block.stored_dtype, block.rounding)
                tests = rank_tests(values, draw.rows, found, draw.labellings.control)
                ks, cucconi = (tests[name].tally(found, self.alpha) for name in ("ks", "cucconi"))
                sums = score_cells(values, draw.rows, found, block.places, draw.labellings)
                if before := totals.get(index):
                    ks, cucconi, sums = before[0] + ks, before[1] + cucconi, before[2] + sums
                totals[index] = ks, cucconi, sums
        scores, rejecting, lowest = [], [], []
        for draw, (ks, cucconi, sums) in zip(batch.draws, totals.values(), strict=True):
            statistics = field_statistics(sums, regions, draw.labellings)
            scores.append(score_field(statistics, len(draw.labellings)).scores)
            tallies = {"ks": ks, "cucconi": cucconi}
            rejecting.append(
                [
                    tallies[test].rejected_fdr(self.alpha, fdr) if fdr else tallies[test].rejected(self.alpha)
                    for test, fdr in CELL_RULES.values()
                ]
            )
            lowest.append([tallies[test].p_values.min(initial=1.0) for test, _ in CELL_RULES.values()])
        return _Tried(batch.field, batch.first, np.array(scores), np.array(rejecting), np.array(lowest))


def run_trials(
    ensembles: Sequence[Ensemble], draws: Sequence[Draw], alpha: float, mapper: Mapper
) -> Outcomes:
    """Each draw gets exactly the verdict that a comparison of those members would."""
    names = list(ensembles[0].fields)
    size = max(_MOST_DRAWS_IN_FLIGHT // usable_cores(), 4)
    batches = (_Batch(name, at, draws[at : at + size]) for name in names for at in range(0, len(draws), size))
    scores = np.full((len(draws), len(draws[0].labellings)), -np.inf)
    rejecting = np.zeros((len(CELL_RULES), len(draws), len(names)), np.int64)
    lowest = np.ones(rejecting.shape)
    with closing(mapper(_Trier(ensembles, alpha), batches)) as results:
        for tried in results:
            part, field = slice(tried.first, tried.first + len(tried.scores)), names.index(tried.field)
            np.maximum(scores[part], tried.scores, out=scores[part])
            rejecting[:, part, field], lowest[:, part, field] = tried.rejecting.T, tried.lowest.T
    is_number = np.array([field.size == 1 for field in ensembles[0].fields.values()])
    for counts, p_values, (_, correction) in zip(rejecting, lowest, CELL_RULES.values(), strict=True):
        if correction:
            counts[:, is_number] = adjusted_family(p_values[:, is_number], correction) <= alpha
    by_field = {name: dict(zip(CELL_RULES, rejecting[:, :, i], strict=True)) for i, name in enumerate(names)}
    return Outcomes(np.array([share_as_extreme(row) for row in scores]), by_field)
