"""Long series of few cells, reduced member by member on all cores.

Their blocks are too few to share out, and take far longer to read than to scan.
"""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from seatrial.fields.boxes import whole
from seatrial.fields.reading.bands import pieces_of
from seatrial.fields.reading.records import FieldRecords, Floats, Group

_RECORDS_A_PLANE = 8
_MOST_BYTES = 64 << 20


def worth_condensing(fields: Mapping[str, FieldRecords]) -> dict[str, FieldRecords]:
    """As many as fit in memory."""
    chosen, room = {}, _MOST_BYTES
    for name, records in fields.items():
        size = records.members * records.planes * math.prod(records.shape) * records.dtype.itemsize
        if len(records.weights) >= _RECORDS_A_PLANE * records.planes and size <= room:
            chosen[name], room = records, room - size
    return chosen


def condensed(records: FieldRecords, group: Group) -> Floats:
    """(member, plane, flat position)."""
    shape = (group.rows.stop - group.rows.start, records.planes)
    out = np.empty((*shape, *records.shape), records.dtype)
    for place, values in pieces_of(records, group, whole(records.shape)):
        out[:, *place] = values
    return out.reshape(*shape, -1)
