"""A parameter as saved models and study folders keep it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from seatrial.space.parameters import Parameter, Space
from seatrial.store.names import StoredNames

PARAMETER = StoredNames(
    Parameter,
    name="name",
    kind="kind",
    low="low",
    high="high",
    scale="scale",
    choices="choices",
    default="default",
    group="group",
    units="units",
)


def space_records(space: Space) -> list[dict[str, Any]]:
    return [PARAMETER.record(parameter) | {"choices": list(parameter.choices)} for parameter in space]


def space_from_records(records: Iterable[Mapping[str, Any]]) -> Space:
    return Space(tuple(PARAMETER.build({**each, "choices": tuple(each["choices"])}) for each in records))
