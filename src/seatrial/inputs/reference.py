"""An ensemble with the run that ``growth`` measures it against: one of its members, or a run of its own."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from seatrial.equivalence.planning.distances import Measurement
from seatrial.errors import InputError, listing
from seatrial.fields.selection import Selection
from seatrial.inputs.ensembles import EnsembleLike, open_stored


def open_with_reference(
    source: EnsembleLike, label: str, reference: EnsembleLike | int | None, selection: Selection
) -> Measurement:
    if isinstance(reference, np.integer):
        reference = int(reference)
    if reference is None or isinstance(reference, str | int):
        (ensemble,) = open_stored([source], selection, [label])
        names = [name.lstrip("0") for name in ensemble.members]
        if reference is None or str(reference).lstrip("0") in names:
            return Measurement(
                ensemble, ensemble, 0 if reference is None else names.index(str(reference).lstrip("0"))
            )
        if isinstance(reference, int) or not ("*" in str(reference) or Path(str(reference)).exists()):
            remedy = f"Give a run's file or folder, or one of {listing(ensemble.members)}."
            raise InputError(f"the reference {reference} is no member and no file", remedy, ensemble.name)
    assert not isinstance(reference, int) and reference is not None
    ensemble, other = open_stored([source, reference], selection, [label, "reference"])
    if len(other.members) > 1:
        cause = f"the reference has {len(other.members)} members"
        raise InputError(cause, "Give the file or folder of one run.", other.name)
    files = [
        {record.container.path for record in b.records} for b in next(iter(ensemble.records.values())).batches
    ]
    own = {record.container.path for record in next(iter(other.records.values())).batches[0].records}
    if None not in own and own in files:
        return Measurement(ensemble, ensemble, files.index(own))
    return Measurement(ensemble, other, 0)
