"""A saved crash model: one ``.npz`` file of plain arrays, with a JSON header that joins them."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seatrial import __version__
from seatrial.crashes.committees.mixed import LEARNERS, MixedCommittee, Stack
from seatrial.crashes.committees.model import Fitted
from seatrial.crashes.committees.paper import SvmCommittee
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.committees.stacking import Blend
from seatrial.crashes.data.encoding import Encoding
from seatrial.crashes.learners.svm import SvmSettings
from seatrial.crashes.learners.trees import Trees
from seatrial.errors import InputError
from seatrial.runtime.output import StrPath
from seatrial.space.parameters import Parameter, Space

MODEL_FILE = "model.npz"
FORMAT = "seatrial crash model"
VERSION = 1

# Nothing else is ever built from a file. Renaming one of these, or one of its fields, needs a new VERSION.
_PARTS = (
    Fitted,
    Predictor,
    Encoding,
    Space,
    Parameter,
    MixedCommittee,
    Stack,
    Blend,
    SvmCommittee,
    SvmSettings,
)
_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (*_PARTS, *LEARNERS.values())}
_REMEDY = f"Give the --out folder of `seatrial crashes`, or the {MODEL_FILE} in it."


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if is_dataclass(value):
        parts = {field.name: _pack(getattr(value, field.name), arrays) for field in fields(value)}
        return {"kind": type(value).__name__, "parts": parts}
    if isinstance(value, Mapping):
        return {"parts": {name: _pack(item, arrays) for name, item in value.items()}}
    if isinstance(value, tuple):
        return [_pack(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(entry: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(entry, list):
        return tuple(_unpack(item, arrays) for item in entry)
    if not isinstance(entry, dict):
        return entry
    if "array" in entry:
        return arrays[entry["array"]]
    parts = {name: _unpack(item, arrays) for name, item in entry["parts"].items()}
    return _KINDS[entry["kind"]](**parts) if "kind" in entry else parts


def write_model(fitted: Fitted, path: Path) -> None:
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": _pack(fitted, arrays)}
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def model_file(path: StrPath) -> Path:
    return Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)


def read_model(path: StrPath) -> Fitted:
    file = model_file(path)
    if not file.is_file():
        raise InputError("there is no saved model here", _REMEDY, path)
    try:
        with file.open("rb") as stream, np.load(stream, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] == FORMAT and header["version"] > VERSION:
                raise InputError(
                    f"this model has format version {header['version']}; this seatrial reads up to {VERSION}",
                    "Upgrade seatrial, or train the model again.",
                    file,
                )
            return _checked(_unpack(header["model"], arrays))
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        EOFError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError("this is not a whole seatrial crash model", _REMEDY, file) from error


def _checked(fitted: Fitted) -> Fitted:
    committee, features = fitted.predictor.committee, len(fitted.predictor.encoding.means)
    stacks = committee.stacks if isinstance(committee, MixedCommittee) else ()
    forests = [learner for stack in stacks for learner in stack.learners if isinstance(learner, Trees)]
    if not all(forest.is_sound(features) for forest in forests):
        raise ValueError("a tree points outside its arrays")
    return fitted
