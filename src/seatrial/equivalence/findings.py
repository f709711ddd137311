"""What a comparison, a calibration and a power analysis find. Differences are test minus control."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from seatrial.equivalence.cell_tests.fdr import Tally
from seatrial.equivalence.options import VerdictOptions
from seatrial.fields.ensemble import Field

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Rejections:
    """One cell test over one field."""

    rejected: int
    rejected_fdr: int
    fdr_level: float  # the lowest at which any cell survives
    tally: Tally


@dataclass(frozen=True)
class Shift:
    """A difference of means somewhere in a field."""

    where: str
    difference: float  # in the field's units
    deviations: float  # in standard deviations within the ensembles; infinite where they have no spread


@dataclass(frozen=True)
class Profile:
    """One value a level, NaN where the level holds no data."""

    difference: Floats  # of the area-weighted level means
    deviation: Floats  # standard deviation of a member's level mean
    rejecting: Floats  # share of cells that KS rejects, before FDR


@dataclass(frozen=True)
class ColumnMap:
    """Every ``stride``-th column of the grid, NaN on land."""

    stride: int
    difference: NDArray[np.float32]  # mean over the column's levels
    rejecting: NDArray[np.float32]  # share of the column's cells that KS rejects, before FDR


@dataclass(frozen=True)
class ZonalMeans:
    edges: Floats  # of the bands of latitude, or of y
    deviations: NDArray[np.float32]  # (level, band): the area-weighted mean of the cells' shifts


@dataclass(frozen=True)
class ShiftMap:
    """The cells' shifts in standard deviations within the ensembles. NaN on land, and 0 for round-off."""

    level: int  # the one that has moved most
    stride: int
    deviations: NDArray[np.float32]  # at that level, in every ``stride``-th column
    zonal_means: ZonalMeans | None  # None without levels and latitudes
    step: int | None = None  # of the field's history; None for the time mean


@dataclass(frozen=True)
class FieldChange:
    """Where a field differs, which way and by how much."""

    global_mean: Shift
    global_deviation: float  # standard deviation of a member's global mean
    control_means: Floats  # each member's area-weighted global mean ...
    test_means: Floats
    offset: float  # ... less this, which would round their differences away
    spread_ratio: float  # test over control, geometric mean over the cells
    levels: Sequence[Shift]  # the worst few, worst first
    regions: Sequence[Shift]
    cells: Sequence[Shift]
    profile: Profile
    map: ColumnMap | None  # None for a field of one column
    shift_map: ShiftMap | None


@dataclass(frozen=True)
class Detectable:
    """The smallest shifts that this design finds four times in five."""

    global_mean: float  # in the field's units; NaN where the global mean does not vary
    global_deviations: float  # the same, in standard deviations of a member's global mean
    cell_deviations: float  # of one cell alone, in its standard deviations
    relative: float = math.nan  # of all cells alike, over the field's root mean square


@dataclass(frozen=True)
class FieldHistory:
    """One value a step: a record, or a group of them where there are many."""

    times: Sequence[str]
    records: Sequence[int]  # each step's first, counted from 0 at the start of the run
    p_values: Floats  # adjusted for all fields and steps
    deviations: Floats  # the root mean square shift beyond chance, in standard deviations
    relative: Floats  # the same, over the field's root mean square


@dataclass(frozen=True)
class Onset:
    """The first step that differs. It is too early with a chance of at most alpha."""

    record: int  # counted from 0 at the start of the run
    last_record: int  # of the step; the same, unless records are grouped
    time: str
    fields: Sequence[str]  # that differ by then, in the order in which to suspect them


@dataclass(frozen=True)
class FieldFindings:
    field: Field
    cells: int
    constant_cells: int  # the same in every member
    round_off_cells: int  # varying by a few units in the last place, and so no evidence
    near_round_off: bool  # the field's whole spread is still close to round-off
    p_value: float  # adjusted for all fields under the default rule
    at_fault: bool
    evidence: str  # the statistic that stands out most, in words
    tests: Mapping[str, Rejections]  # "ks", "cucconi" and, on request, "permutation"
    change: FieldChange
    detectable: Detectable | None
    has_gaps: bool = False  # a declared fill value where other members have data
    relative_shift: float = math.nan  # the largest clear shift, over the field's root mean square
    history: FieldHistory | None = None
    onset_map: ShiftMap | None = None  # of its first step that differs; only for the leading suspects
    # For each step, if there are several, and then for the mean. In the field's units:
    shifts: Floats = dataclasses.field(default_factory=lambda: np.zeros(1))  # the largest beyond chance
    shift_errors: Floats = dataclasses.field(default_factory=lambda: np.zeros(1))  # of a typical cell's


@dataclass(frozen=True)
class BlowUp:
    member: str
    field: str
    cause: str


class WildMember(BlowUp):
    """Its values are possible, but far beyond those of every control member."""


@dataclass(frozen=True)
class Outlier:
    side: str
    member: str
    field: str
    distance: float  # from the other members' mean, in units of their own distance


@dataclass(frozen=True)
class TwinGap:
    """The largest difference of a field between twins."""

    field: Field
    relative: float  # over the field's root mean square; infinite where only one of them has data
    is_harmless: bool  # within round-off and the field's allowance, in every cell and step


@dataclass(frozen=True)
class Twins:
    """Test members that share a control member's perturbation."""

    pairs: Sequence[tuple[str, str]]  # control member, test member
    gaps: Sequence[TwinGap] = ()  # where every test member is a twin
    are_parted: bool = False  # one of each pair was left out

    @property
    def are_alike(self) -> bool:
        return bool(self.gaps) and all(gap.is_harmless for gap in self.gaps)


@dataclass(frozen=True)
class ComparisonFindings:
    passed: bool
    p_value: float
    options: VerdictOptions
    permutations: int
    control_members: Sequence[str]
    test_members: Sequence[str]
    fields: Sequence[FieldFindings]  # those at fault first, in the order in which to suspect them
    scores: Floats  # the verdict's statistic for each labelling, the observed one first; large is extreme
    identical: bool = False  # bit for bit
    blow_ups: Sequence[BlowUp] = ()
    outliers: Sequence[Outlier] = ()
    duplicates: Sequence[Sequence[str]] = ()  # groups of members with the same data
    dropped: Sequence[int] = ()  # copies that were left out, counted through control and then test
    fingerprint: str = ""  # of the values that were compared
    onset: Onset | None = None
    doubts: Sequence[str] = ()  # where a change could hide from a pass
    has_wild_members: bool = False  # whether or not they were needed to fail it
    twins: Twins | None = None
    accepted: Sequence[str] = ()  # the sound builds behind the fields' allowances

    @property
    def compared(self) -> list[Field]:
        """Twins that are alike need no statistics, and then a field may have no findings."""
        return [found.field for found in self.fields or (self.twins.gaps if self.twins else ())]

    @property
    def tolerance(self) -> dict[str, float]:
        """The largest shift that was ignored, over its field's size. Round-off is, too."""
        return {field.name: field.allowance.relative for field in self.compared if field.allowance.largest}


@dataclass(frozen=True)
class Rate:
    """The share of draws in which a rule rejects, with its 95% interval."""

    rate: float
    low: float
    high: float


@dataclass(frozen=True)
class Calibration:
    """False alarms over random splits of one pool.

    Rules are "permutation" (the default verdict), "ks", "ks_fdr", "cucconi", "cucconi_fdr" and
    "ks_by" (EVV's).
    """

    options: VerdictOptions
    pool: int
    members: int
    control_members: int
    trials: int
    unanswered: int  # draws for which compare would give no verdict
    rates: Mapping[str, Rate]  # by rule
    p_values: Floats  # of the default verdict, one a draw
    cells: Mapping[str, int]  # by field
    rejecting: Mapping[str, Mapping[str, NDArray[np.int64]]]  # field -> cell rule -> one count a draw
    ordered_p_value: float  # first half of the pool against the second
    duplicates: Sequence[Sequence[str]]

    def rejecting_percentile(self, field: str) -> dict[str, int]:
        """The 95th, by cell rule."""
        counts = self.rejecting[field]
        return {rule: int(np.quantile(counts[rule], 0.95, method="inverted_cdf")) for rule in counts}


@dataclass(frozen=True)
class PowerCurve:
    """Against one test ensemble, for "permutation", "ks_fdr", "cucconi_fdr" and "ks_by" (EVV's)."""

    label: str
    pool: int
    members: Sequence[int]
    rates: Mapping[str, Sequence[Rate]]  # rule -> one rate a member count
    needed: Mapping[str, int | None]  # rule -> members for 80% power; None if no count tried reaches it

    @property
    def overlapping(self) -> list[int]:
        """The counts at which two draws share most of their members."""
        return [count for count in self.members if 2 * count > self.pool]
