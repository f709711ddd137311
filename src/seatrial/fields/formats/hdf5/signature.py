"""A digest of all that describes a NetCDF-4 file's variables, so that like files are described only once.

The libraries take longer over a variable's header than over a month of its values. So the header's bytes are
compared, and not interpreted: all of them but the addresses, which differ from file to file. Anything unusual
has no signature, and goes to the libraries. The layout is that of the HDF5 File Format Specification.
"""

from __future__ import annotations

import hashlib
import marshal
import os
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5, h5a, h5d, h5l, h5t

from seatrial.fields.formats.hdf5.plain import File, attribute, attribute_names

# The types of a header's messages.
_NOTHING, _LAYOUT, _ATTRIBUTE, _CONTINUATION, _ATTRIBUTE_INDEX = 0, 8, 12, 16, 21
_WITHOUT_ADDRESSES = {1, 3, 4, 5, 11}  # shape, type, two forms of fill value, filters
_IS_ELSEWHERE = 2  # a message's flag
_PLAIN_TYPES = (0, 1, 3)  # integers, floats and strings of a fixed length
_CONTIGUOUS, _CHUNKED = b"\3\1", b"\3\2"  # how a layout of version 3 begins
_NOWHERE = b"\xff" * 8

_DIMENSION_IDS, _DIMENSION_ADDRESSES = b"_Netcdf4Coordinates", b"DIMENSION_LIST"
_ADDRESSES = (_DIMENSION_ADDRESSES, b"REFERENCE_LIST")
_MESSAGE, _SPAN = struct.Struct("<BHB"), struct.Struct("<QQ")
_MOST_BLOCKS, _MOST_BYTES = 256, 1 << 24  # of one header


class _UnusualError(Exception):
    pass


class Signature(NamedTuple):
    digest: bytes
    addresses: dict[bytes, int]  # by dataset: of its values, or of the index of its chunks


def _read(descriptor: int, address: int, length: int, mark: bytes) -> bytes:
    data = os.pread(descriptor, min(length, _MOST_BYTES), address)
    if not data.startswith(mark):
        raise _UnusualError
    return data


def _messages(descriptor: int, address: int) -> Iterator[tuple[int, bytes]]:
    start = _read(descriptor, address, 34, b"OHDR\2")
    flags = start[5]
    at, width = 6 + 16 * bool(flags & 32) + 4 * bool(flags & 16), 1 << (flags & 3)  # past times and limits
    length, head = int.from_bytes(start[at : at + width], "little"), 6 if flags & 4 else 4
    blocks = [_read(descriptor, address + at + width, length, b"")]
    for block in blocks:
        at = 0
        while at + head <= len(block):
            kind, length, flags = _MESSAGE.unpack_from(block, at)
            body = block[at + head : (at := at + head + length)]
            if flags & _IS_ELSEWHERE or len(blocks) > _MOST_BLOCKS:
                raise _UnusualError
            if kind == _CONTINUATION:
                address, length = _SPAN.unpack_from(body)
                blocks.append(_read(descriptor, address, length, b"OCHK")[4:-4])
            elif kind != _NOTHING:
                yield kind, body


def _attribute_head(body: bytes) -> tuple[bytes, bool]:
    """Its name, and whether the message holds all of it."""
    version, length = body[0], body[2] | body[3] << 8
    start = 9 if version == 3 else 8
    type_at = start + (-(-length // 8) * 8 if version == 1 else length)
    return body[start : start + length - 1], not body[1] and body[type_at] & 15 in _PLAIN_TYPES


def _attribute_facts(dataset: h5py.Dataset, name: bytes) -> bytes:
    stored = h5a.open(dataset.id, name)
    kind, shape = stored.get_type(), stored.shape
    is_text = isinstance(kind, h5t.TypeStringID) and not kind.is_variable_str()
    if shape is not None and (is_text or isinstance(kind, h5t.TypeIntegerID | h5t.TypeFloatID)):
        stored.read(values := np.empty(shape, f"V{kind.get_size()}"), kind)
    else:
        values = np.asarray(attribute(dataset, name))
    return repr((name, kind.encode(), shape, values.tolist())).encode()


def _facts(root: Any, name: bytes, messages: Iterator[tuple[int, bytes]]) -> tuple[bytes, int]:
    """What describes a dataset, and its address."""
    facts, attributes, are_all_here, address = list[tuple[int, bytes]](), [], True, None
    for kind, body in messages:
        if kind == _LAYOUT and body[:2] in (_CONTIGUOUS, _CHUNKED):
            at = 3 if body[:2] == _CHUNKED else 2
            address = 0 if body[at : at + 8] == _NOWHERE else int.from_bytes(body[at : at + 8], "little")
            facts.append((kind, body[:at] + body[at + 8 :]))
        elif kind == _ATTRIBUTE:
            own, is_here = _attribute_head(body)
            attributes.append(own)
            if is_here:
                facts.append((kind, body))
            are_all_here &= is_here or own in _ADDRESSES
        elif kind == _ATTRIBUTE_INDEX:
            at = 4 if body[1] & 1 else 2
            are_all_here &= body[at : at + 8] == _NOWHERE  # more than eight are kept in a heap
        elif kind in _WITHOUT_ADDRESSES:
            facts.append((kind, body))
        else:
            raise _UnusualError
    if not are_all_here:
        dataset = h5py.Dataset(h5d.open(root, name), readonly=True)
        attributes = [own.encode() for own in attribute_names(dataset)]
        facts += [
            (_ATTRIBUTE_INDEX, _attribute_facts(dataset, own)) for own in attributes if own not in _ADDRESSES
        ]
    # Before NetCDF 4.6.3, only addresses say which dimensions a variable has.
    if address is None or (_DIMENSION_ADDRESSES in attributes and _DIMENSION_IDS not in attributes):
        raise _UnusualError
    return marshal.dumps((name, sorted(facts)), 2), address  # messages lie wherever there was room


def signature(file: File) -> Signature | None:
    """None also if the file holds anything but datasets, such as a group or a link."""
    root, links = file["/"].id, list[tuple[bytes, int, Any]]()
    if file.userblock_size or file.id.get_create_plist().get_sizes() != (8, 8):
        return None
    digest, addresses = hashlib.sha256(), {}
    try:
        root.links.iterate(
            lambda name, link: links.append((name, link.type, link.u)), info=True, idx_type=h5.INDEX_CRT_ORDER
        )
        for name, kind, header in links:
            if kind != h5l.TYPE_HARD:
                return None
            facts, addresses[name] = _facts(root, name, _messages(file.descriptor, header))
            digest.update(facts)
    except (
        _UnusualError,
        IndexError,
        OverflowError,
        struct.error,
        OSError,
        RuntimeError,
        KeyError,
        ValueError,
    ):
        return None  # if it is damaged, the library will say so
    return Signature(digest.digest(), addresses)
