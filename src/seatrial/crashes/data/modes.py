"""The kinds of failure in a table, from a column of messages, statuses or exit codes."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from seatrial.crashes.arrays import Flags
from seatrial.tables.messages import group_messages
from seatrial.tables.words import spaced_words

MAX_MODES = 12  # each takes a training of its own
_NO_MESSAGE = "(no message)"
_MESSAGE_NAME = re.compile(r"\b(messages?|msg|reason|cause|error|stderr|log|failure|exception)\b")
_STRAY = 0.05  # the share of successes that may carry a failure's message


def modes_in(cells: pd.Series, failed: Flags, *, is_grouped: bool = False) -> dict[str, Flags]:
    """The failed runs by the group of their cell, the commonest first; empty if all are alike."""
    groups = _groups(cells[failed], is_grouped=is_grouped).fillna(_NO_MESSAGE)
    counts = groups.value_counts()
    if len(counts) > MAX_MODES:
        rare = counts.index[MAX_MODES - 1 :]
        groups = groups.mask(groups.isin(rare), f"{len(rare)} rarer messages")
    names = np.full(len(cells), None, object)
    names[failed] = groups
    return {name: names == name for name in groups.value_counts().index} if len(counts) > 1 else {}


def find_mode_column(
    table: pd.DataFrame,
    failed: Flags,
    succeeded: Flags,
    endings: Collection[str],
    parameters: Collection[str],
) -> str | None:
    """The column that tells most kinds of failure apart. ``endings`` are known to say how runs ended."""
    kinds: Mapping[str, int] = {
        name: _kinds(cells, failed, succeeded)
        for name, cells in table.items()
        if name not in parameters and (name in endings or _may_hold_messages(cells, succeeded))
    }
    return max(kinds, key=kinds.__getitem__) if any(kinds.values()) else None


def _may_hold_messages(cells: pd.Series, succeeded: Flags) -> bool:
    if pd.api.types.is_numeric_dtype(cells):
        return False
    said = cells[succeeded].dropna().astype(str)
    is_blank = (said.str.strip() != "").sum() < succeeded.sum() / 2
    return is_blank or bool(_MESSAGE_NAME.search(spaced_words(cells.name)))


def _kinds(cells: pd.Series, failed: Flags, succeeded: Flags) -> int:
    """How many kinds of failure the column names; 0 if it is about something else."""
    groups = _groups(cells)
    counts = groups[failed].value_counts()
    is_about_failures = (
        2 * counts.sum() >= failed.sum() and groups[succeeded].isin(counts.index).mean() < _STRAY
    )
    return len(counts) if is_about_failures and 1 < len(counts) <= counts.sum() / 2 else 0


def _groups(cells: pd.Series, *, is_grouped: bool = False) -> pd.Series:
    if pd.api.types.is_numeric_dtype(cells):
        return (
            cells.astype(object)
            .map(lambda code: f"{cells.name} == {code:g}", na_action="ignore")
            .astype(object)
        )
    texts = (
        cells.astype(object).map(lambda cell: str(cell).strip() or None, na_action="ignore").astype(object)
    )
    return texts if is_grouped else texts.map(group_messages(texts.dropna().unique())).astype(object)
