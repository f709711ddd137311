"""The same comparison on many draws of members from a pool."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.cucconi import cucconi_null
from seatrial.equivalence.cell_tests.fdr import adjusted_family
from seatrial.equivalence.findings import Floats, Rate
from seatrial.equivalence.options import Correction, VerdictOptions
from seatrial.equivalence.scan.blocks import cut_blocks, position_bytes
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import field_round_off
from seatrial.equivalence.scan.scanner import LoadedBlock, Scan
from seatrial.equivalence.verdict.judgement import Judge
from seatrial.equivalence.verdict.labellings import Labellings, check_design
from seatrial.equivalence.verdict.usable_members import with_members
from seatrial.equivalence.verdict.weighing import weigh_field
from seatrial.errors import InputError
from seatrial.fields.ensemble import Ensemble
from seatrial.intervals import wilson_interval
from seatrial.runtime.cores import Mapper, is_local, usable_cores
from seatrial.runtime.processes import brief_or_forked, process_map
from seatrial.runtime.progress import Progress, unshown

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
# Draws share a reading in batches, as far as their sums and scores fit this memory on all cores together.
_BYTES_IN_FLIGHT = 288 << 20
_SUMS_BYTES = 6 << 20  # of one draw, at most, while a field is read
_SCORE_BYTES = 16  # of one draw until it is judged, for each field and labelling
_SMALLEST_BATCH = 4
_KEPT_BYTES = 128 << 20  # of the smallest fields, which are then read only once
_one_reader = threading.Lock()


@dataclass(frozen=True)
class Draw:
    rows: NDArray[np.intp]  # of the pool: the control members, then the test members
    labellings: Labellings


@dataclass(frozen=True)
class Outcomes:
    p_values: Floats  # of the default verdict, one a draw; NaN where there is none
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
class _Tried:
    p_value: float  # NaN where a comparison gives no answer
    rejecting: NDArray[np.int64]  # cell rule x field


class _Trier:
    """Takes a batch of draws through every block, so that one reading serves them all."""

    def __init__(self, pools: Sequence[Ensemble], options: VerdictOptions) -> None:
        self.pools, self.options, names = pools, options, list(pools[0].fields)
        found = brief_or_forked(lambda name: field_round_off(pools, name)[0], names)
        self._round_off = dict(zip(names, found, strict=True))
        sizes = {name: field.size * position_bytes(pools, name) for name, field in pools[0].fields.items()}
        smallest = sorted(sizes, key=sizes.__getitem__)
        fitting = np.cumsum([sizes[name] for name in smallest]).searchsorted(_KEPT_BYTES)
        self._kept: dict[str, list[LoadedBlock]] = {name: [] for name in smallest[:fitting]}

    def batches(self, draws: Sequence[Draw]) -> list[Sequence[Draw]]:
        """Equally many for each core. Where nothing is read again, small ones share the work best."""
        cores, fields, most = usable_cores(), len(self._round_off), _SMALLEST_BATCH
        if len(self._kept) < fields:
            each = _SUMS_BYTES + _SCORE_BYTES * fields * len(draws[0].labellings)
            most = max(_BYTES_IN_FLIGHT // (cores * each), most)
        count = min(cores * math.ceil(len(draws) / (cores * most)), len(draws))
        return [draws[len(draws) * at // count : len(draws) * (at + 1) // count] for at in range(count)]

    def prepare(self, labellings: Labellings) -> None:
        """Loads what forked workers can then share."""
        cucconi_null(labellings.control, labellings.test)
        for name in self._kept:
            self._blocks(Regions.of(self.pools[0].fields[name], labellings.members))

    def _blocks(self, regions: Regions) -> Iterable[LoadedBlock]:
        name = regions.field.name
        blocks = cut_blocks(self.pools, regions, self._round_off[name])
        loaded = (LoadedBlock.read(block, self.pools) for block in blocks)
        if name not in self._kept:
            return loaded
        with _one_reader:
            self._kept[name] = self._kept[name] or list(loaded)
            return self._kept[name]

    def _judge_of(self, draw: Draw) -> Judge:
        control, test = np.split(draw.rows, [draw.labellings.control])
        test = test - sum(len(pool.members) for pool in self.pools[:-1])
        sides = with_members(self.pools[0], control.tolist()), with_members(self.pools[-1], test.tolist())
        return Judge(*sides, draw.labellings)

    def __call__(self, draws: Sequence[Draw]) -> list[_Tried]:
        fields, alpha = self.pools[0].fields.values(), self.options.alpha
        judges = [self._judge_of(draw) for draw in draws]
        rejecting = np.zeros((len(draws), len(CELL_RULES), len(fields)), np.int64)
        lowest = np.ones(rejecting.shape)
        for place, field in enumerate(fields):
            regions, totals = Regions.of(field, draws[0].rows.size), dict[int, Scan]()
            for block in self._blocks(regions):
                for index, draw in enumerate(draws):
                    scan = block.scan(draw.rows, draw.labellings, self.options, up_to=alpha)[0]
                    totals[index] = totals[index] + scan if index in totals else scan
            for index, scan in totals.items():
                judges[index].take(weigh_field(regions, scan, draws[index].labellings, len(fields))[0])
                for rule, (test, fdr) in enumerate(CELL_RULES.values()):
                    tally = scan.tallies[test]
                    rejecting[index, rule, place] = (
                        tally.rejected_fdr(alpha, fdr) if fdr else tally.rejected(alpha)
                    )
                    lowest[index, rule, place] = tally.p_values.min(initial=1.0)
        is_number = np.array([field.size == 1 for field in fields])
        for rule, (_, correction) in enumerate(CELL_RULES.values()):
            if correction:
                rejecting[:, rule, is_number] = (
                    adjusted_family(lowest[:, rule, is_number], correction) <= alpha
                )
        return [
            _Tried(_p_value(judge, alpha), counts) for judge, counts in zip(judges, rejecting, strict=True)
        ]


def _p_value(judge: Judge, alpha: float) -> float:
    try:
        return float(judge.judge(alpha).p_values.min())
    except InputError:
        return math.nan


def run_trials(
    pools: Sequence[Ensemble],
    draws: Sequence[Draw],
    options: VerdictOptions,
    mapper: Mapper,
    progress: Progress = unshown,
) -> Outcomes:
    """Each draw gets exactly the verdict that a comparison of those members would."""
    labellings, tried = draws[0].labellings, list[_Tried]()
    description = f"trials of {labellings.control} + {labellings.test} members"
    progress(0, len(draws), description)
    trier = _Trier(pools, options)
    if is_local(mapper):  # much of a trial holds the GIL
        trier.prepare(labellings)
        mapper = process_map
    with closing(mapper(trier, trier.batches(draws))) as results:
        for batch in results:
            tried += batch
            progress(len(tried), len(draws), description)
    rejecting = np.array([one.rejecting for one in tried]).T
    by_field = {
        name: dict(zip(CELL_RULES, counts, strict=True))
        for name, counts in zip(pools[0].fields, rejecting, strict=True)
    }
    return Outcomes(np.array([one.p_value for one in tried]), by_field)
