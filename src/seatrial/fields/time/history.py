"""A period's records as steps in time."""

from __future__ import annotations

import numpy as np

from seatrial.fields.ensemble import History
from seatrial.fields.time.timeline import Timeline, Times

# Up to a month of days, each record is a step. More are grouped, which bounds memory and a baseline's size.
MOST_STEPS, GROUPS = 32, 24


def history_of(line: Timeline, weights: Times, first_record: int) -> History:
    count = len(weights)
    edges = np.arange(count + 1) if count <= MOST_STEPS else np.arange(GROUPS + 1) * count // GROUPS
    starts = line.starts[edges[:-1]]
    times = [line.moment(start) for start in starts.tolist()]
    return History(np.add.reduceat(weights, edges[:-1]), times, starts, (edges + first_record).tolist())
