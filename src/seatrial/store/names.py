"""The names under which a format keeps an object's fields, apart from the names in the code."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from typing import Any


class StoredNames[Stored]:
    """Each keyword is a field of the dataclass ``kind``, and its string is that field's key in the file.

    The keyword follows a renaming in the code. The string belongs to the format, and never changes.
    """

    def __init__(self, kind: type[Stored], /, **keys: str) -> None:
        dataclass: Any = kind
        if unmatched := set(keys) ^ {field.name for field in fields(dataclass)}:
            raise TypeError(f"{kind.__name__} and its stored names differ in {sorted(unmatched)}")
        self.kind = kind
        self._keys = keys
        self._fields = {key: field for field, key in keys.items()}

    def record(self, value: Stored) -> dict[str, Any]:
        return {key: getattr(value, field) for field, key in self._keys.items()}

    def build(self, record: Mapping[str, Any]) -> Stored:
        """A key that the record lacks takes the field's default."""
        return self.kind(**{self._fields[key]: value for key, value in record.items()})
