"""A saved crash model: one ``.npz`` file of plain arrays, with a JSON header that joins them."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from seatrial import __version__
from seatrial.crashes.committees.mixed import MixedCommittee, Stack
from seatrial.crashes.committees.model import FittedModel
from seatrial.crashes.committees.paper import SvmCommittee
from seatrial.crashes.committees.predictor import Predictor
from seatrial.crashes.committees.stacking import Blend
from seatrial.crashes.data.features import FeatureMap
from seatrial.crashes.data.history import History
from seatrial.crashes.learners.gaussian_process import GaussianProcess
from seatrial.crashes.learners.limits import SharpLimits
from seatrial.crashes.learners.logistic import SparseLogistic
from seatrial.crashes.learners.svm import SvmSettings
from seatrial.crashes.learners.trees import BoostedTrees, ExtraTrees, Forest, Trees
from seatrial.errors import InputError
from seatrial.runtime.output import StrPath
from seatrial.space.parameters import Space
from seatrial.space.rules import Rules
from seatrial.store.names import StoredNames
from seatrial.store.parameters import PARAMETER

MODEL_FILE = "model.npz"
FORMAT = "seatrial crash model"
VERSION = 1

_TREES = dict(roots="roots", feature="feature", child="child", cut="cut", value="value", base="base")  # noqa: C408
# The strings are format 1, whatever the classes and fields are called. Nothing else is built from a file.
_KINDS: dict[str, StoredNames[Any]] = {
    "Fitted": StoredNames(
        FittedModel,
        predictor="predictor",
        threshold="threshold",
        has_skill="has_skill",
        runs="runs",
        failures="failures",
        seen="seen",
        constants="constants",
        history="history",
    ),
    "History": StoredNames(
        History,
        unit="unit",
        failed="failed",
        folds="folds",
        groups="groups",
        untrained="untrained",
        limits="limits",
    ),
    "Predictor": StoredNames(Predictor, feature_map="encoding", committee="committee"),
    "Encoding": StoredNames(FeatureMap, space="space", means="means"),
    "Space": StoredNames(Space, parameters="parameters", rules="rules"),
    "Rules": StoredNames(
        Rules, constraints="constraints", derived="derived", integers="rounded", fixed="fixed"
    ),
    "Parameter": PARAMETER,
    "MixedCommittee": StoredNames(MixedCommittee, centre="centre", scale="scale", stacks="stacks"),
    "Stack": StoredNames(Stack, learners="learners", blend="blend"),
    "Blend": StoredNames(Blend, weights="weights", shares="shares", calibration="calibration"),
    "SvmCommittee": StoredNames(
        SvmCommittee, settings="settings", support="support", coefficients="coefficients", offsets="offsets"
    ),
    "SvmSettings": StoredNames(SvmSettings, kernel="kernel", penalty="penalty", gamma="gamma"),
    "SparseLogistic": StoredNames(SparseLogistic, weights="weights"),
    # No longer trained, but it predicts as the next does, and is written under that tag.
    "Limits": StoredNames(SharpLimits, weights="weights"),
    "SharpLimits": StoredNames(SharpLimits, weights="weights"),
    "GaussianProcess": StoredNames(
        GaussianProcess, relevance="relevance", centres="centres", weights="weights"
    ),
    "Forest": StoredNames(Forest, **_TREES),
    "ExtraTrees": StoredNames(ExtraTrees, **_TREES),
    "BoostedTrees": StoredNames(BoostedTrees, **_TREES),
}
_TAGS = {names.kind: tag for tag, names in _KINDS.items()}
_REMEDY = f"Give the --out folder of `seatrial crashes`, or the {MODEL_FILE} in it."


def _pack(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if is_dataclass(value):
        tag = _TAGS[type(value)]
        record = _KINDS[tag].record(value)
        if isinstance(value, Space) and not value.rules:
            del record["rules"]  # so that the first release still opens the file
        return {"kind": tag, **_pack(record, arrays)}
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
    return _KINDS[entry["kind"]].build(parts) if "kind" in entry else parts


def write_model(fitted: FittedModel, path: Path) -> None:
    arrays: dict[str, Any] = {}
    model = _pack(fitted, arrays)
    history = model["parts"].pop("history")  # beside the model, where the first release does not look
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__, "model": model}
    header |= {"history": history} if history else {}
    with path.open("wb") as file:
        np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)


def model_file(path: StrPath) -> Path:
    return Path(path, MODEL_FILE) if Path(path).is_dir() else Path(path)


def read_model(path: StrPath) -> FittedModel:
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
            return _checked(
                replace(_unpack(header["model"], arrays), history=_unpack(header.get("history"), arrays))
            )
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


def _checked(fitted: FittedModel) -> FittedModel:
    committee, features = fitted.predictor.committee, len(fitted.predictor.feature_map.means)
    stacks = committee.stacks if isinstance(committee, MixedCommittee) else ()
    forests = [learner for stack in stacks for learner in stack.learners if isinstance(learner, Trees)]
    if not all(forest.is_sound(features) for forest in forests):
        raise ValueError("a tree points outside its arrays")
    return fitted
