"""Where a difference lies when it first shows. Only the verdict tells the step, so it is read again."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from seatrial.equivalence.diagnosis.shift_maps import shift_map
from seatrial.equivalence.findings import ComparisonFindings, FieldFindings, ShiftMap
from seatrial.equivalence.scan.blocks import Block, cut_blocks, planes_of
from seatrial.equivalence.scan.cell_differences import Sheet, block_sheet
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import field_round_off
from seatrial.fields.ensemble import Ensemble
from seatrial.runtime.cores import Mapper

_MOST_FIELDS = 3
_CHEAP = 1 << 24  # values; of larger fields, only the first suspect is read again


@dataclass(frozen=True)
class _StepReader:
    """Runs on a thread or on a Dask worker."""

    sides: list[Ensemble]  # at that step

    def __call__(self, block: Block) -> Sheet:
        values = block.read(self.sides)
        control = len(self.sides[0].members)
        found = measure_ranges(values, np.arange(len(values)), control, block.round_off)
        return block_sheet(values, control, found, block.places)


def _map_at(step: int, regions: Regions, sides: tuple[Ensemble, Ensemble], mapper: Mapper) -> ShiftMap | None:
    round_off, _ = field_round_off(sides, regions.field.name)
    reader = _StepReader([side.at_step(regions.field.name, step) for side in sides])
    with closing(mapper(reader, cut_blocks(sides, regions, round_off))) as sheets:
        mapped = shift_map(list(sheets), regions, *(len(side.members) for side in sides))
    return mapped and replace(mapped, step=step)


def _first_step(found: FieldFindings, alpha: float) -> int | None:
    """None unless the field has a map, and several steps of which one differs. A blow-up has no shift."""
    if found.history is None or found.field.columns.size == 1 or not planes_of(found.field):
        return None
    differing = np.flatnonzero(found.history.p_values <= alpha)
    return int(differing[0]) if differing.size and found.at_fault and found.p_value > 0 else None


def with_onset_maps(
    findings: ComparisonFindings, control: Ensemble, test: Ensemble, mapper: Mapper
) -> ComparisonFindings:
    """Gives the leading suspects their ``onset_map``."""
    members, fields, mapped = len(control.members) + len(test.members), [], 0
    for found in findings.fields:
        field, step = found.field, _first_step(found, findings.options.alpha)
        most = _MOST_FIELDS if members * planes_of(field) * field.size <= _CHEAP else 1
        if step is not None and mapped < most:
            regions = Regions.of(field, members, len(findings.fields))
            found = replace(found, onset_map=_map_at(step, regions, (control, test), mapper))
            mapped += 1
        fields.append(found)
    return replace(findings, fields=fields)
