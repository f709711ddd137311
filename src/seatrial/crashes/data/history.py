"""What a model remembers of its study, so that its advice can be checked and carried out."""

from __future__ import annotations

from dataclasses import dataclass

from seatrial.crashes.arrays import Flags, Floats, Indices


@dataclass(frozen=True)
class History:
    """The training runs, and the limits that were found in them."""

    unit: Floats
    failed: Flags
    folds: Indices  # the committee's member of this number never saw the run
    groups: Indices  # runs with one number are replicates
    untrained: Floats  # the table's other rows: held out, pending, or of unknown outcome
    limits: tuple[str, ...] = ()  # each is true where runs fail
