"""A digest of all that describes a NetCDF-4 file's variables, so that like files are described only once.

HDF5 gives the raw facts in a third of the time that the NetCDF library takes to interpret them.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from h5py import h5, h5a, h5d, h5l, h5o, h5t

from seatrial.fields.formats.plain_hdf5 import attribute

_DIMENSION_IDS = b"_Netcdf4Coordinates"
_DIMENSION_ADDRESSES = b"DIMENSION_LIST"
_ADDRESSES = (_DIMENSION_ADDRESSES, b"REFERENCE_LIST")  # which differ from file to file


def root_datasets(file: h5py.File) -> dict[bytes, h5d.DatasetID] | None:
    """In the order of their making. None if the file holds anything else, such as a group or a link."""
    root, names = file["/"].id, list[bytes]()
    if not root.get_create_plist().get_link_creation_order():
        return None
    root.links.iterate(names.append, idx_type=h5.INDEX_CRT_ORDER)
    if any(root.links.get_info(name).type != h5l.TYPE_HARD for name in names):
        return None
    found = {name: h5o.open(root, name) for name in names}
    return found if all(isinstance(one, h5d.DatasetID) for one in found.values()) else None


def _attribute_facts(dataset: h5d.DatasetID, name: bytes) -> tuple[Any, ...]:
    stored = h5a.open(dataset, name)
    kind, shape = stored.get_type(), stored.shape
    is_text = isinstance(kind, h5t.TypeStringID) and not kind.is_variable_str()
    if shape is None or not (is_text or isinstance(kind, h5t.TypeIntegerID | h5t.TypeFloatID)):
        return name, kind.encode(), shape, np.asarray(attribute(h5py.Dataset(dataset), name)).tolist()
    raw = np.empty(shape, f"V{kind.get_size()}")
    stored.read(raw, kind)
    return name, kind.encode(), shape, raw.tobytes()


def _facts(dataset: h5d.DatasetID, attributes: list[bytes]) -> Iterator[Any]:
    layout = dataset.get_create_plist()
    yield dataset.get_type().encode(), dataset.get_space().encode()
    yield layout.get_chunk() if layout.get_layout() == h5d.CHUNKED else layout.get_layout()
    yield [layout.get_filter(index)[0] for index in range(layout.get_nfilters())]
    yield from (_attribute_facts(dataset, name) for name in attributes if name not in _ADDRESSES)


def signature(datasets: dict[bytes, h5d.DatasetID]) -> bytes | None:
    """None where only addresses say which dimensions a variable has, as before NetCDF 4.6.3."""
    facts = []
    for name, dataset in datasets.items():
        attributes: list[bytes] = []
        h5a.iterate(dataset, attributes.append)
        if _DIMENSION_ADDRESSES in attributes and _DIMENSION_IDS not in attributes:
            return None
        facts.append((name, *_facts(dataset, attributes)))
    return hashlib.sha256(repr(facts).encode()).digest()
