"""How each run ended, as its table says in words, flags or exit codes."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from seatrial.errors import listing
from seatrial.tables.cells import FLAG_WORDS, any_of, whole_numbers
from seatrial.tables.words import fold, spaced_words


class Ending(IntEnum):
    """Where columns disagree, the later of these stands."""

    SUCCEEDED = 0
    UNKNOWN = 1
    STOPPED = 2  # by a limit of time or memory: no success, and a failure only if the user says so
    FAILED = 3
    WAITING = 4  # the model has not had its turn


_FAILURE = any_of(
    r"crash\w* fail\w* diverg(e[ds]?|ing|ent) errors? errored exception abort\w* fatal died dead",
    r"blo?e?wn?.?up exploded segfault\w* segmentation sig(segv|fpe|abrt)",
    r"(not.?|non.?|un|did.not.|no.)converge\w* unsuccessful",
)
_WORDS = {
    Ending.WAITING: any_of(
        r"pending queued? running submitted waiting scheduled started starting in.progress held suspended",
        r"requeued cancell?ed skipped lost preempted (node|boot).fail not.(yet.)?(run|started|launched)",
    ),
    Ending.STOPPED: any_of(
        r"timed?.?out time.?limit out.of.(time|memory) oom killed terminated interrupted incomplete",
        r"unfinished not.(finished|completed?|done)",
    ),
    Ending.FAILED: _FAILURE,
}
_SUCCESS = any_of(
    r"((run|job).)?(ok(ay)?|success(ful)?|succeeded|done|completed?|finished|ran|pass(ed)?|converged)",
    r"(no|not|without).(crash|fail|diverge|error)\w*",
    r"(completed|finished|ended|exited|terminated).(ok|successfully|normally)",
    r"normal.(end|exit|termination|completion)",
)
# In a column of another name, these may be a choice or a result, such as a stable stratification.
_STATUS_WORDS = {
    Ending.SUCCEEDED: any_of("good fine valid normal nominal healthy stable survived alive collated 0 0.0"),
    Ending.FAILED: any_of(r"bad invalid unstable instability nans? inf overflow cfl not.ok"),
    Ending.WAITING: any_of("new created todo active"),
}
_STATUS_NAME = re.compile(r"((run|job|member|model|sim|simulation|solver|final|end) ?)?(status|outcome)")
_STATE_NAME = re.compile(r"(.* )?(state|status|outcome)|result")  # or that of the ice
_PLAIN_FAILURE = any_of("crash(ed)? failed diverged bl[eo]wn?.up")
_CODE_NAME = any_of(r"(\w+.)*(exit|return|ret|err|error).?(code|status) exit(.value)? ierr errno")
_FLAG_NAMES = {  # and the endings that false and true stand for
    any_of(
        r"crash(ed)? fail(ed|ure)? diverged error(ed)? aborted bl[eo]wn?.?up"
    ): (Ending.SUCCEEDED, Ending.FAILED),
    any_of("converged success(ful)? succeeded ok"): (Ending.FAILED, Ending.SUCCEEDED),
    any_of("completed? finished done"): (Ending.STOPPED, Ending.SUCCEEDED),
    any_of("timed?.?out killed"): (Ending.SUCCEEDED, Ending.STOPPED),
}  # fmt: skip

STATUS_REASON = "it says how the runs ended"
Endings = NDArray[np.int64]


@dataclass(frozen=True)
class Statuses:
    """The columns that say how runs ended, and what each says of each row."""

    table: pd.DataFrame
    columns: Mapping[str, Endings]

    @property
    def endings(self) -> Endings:
        return np.max([np.full(len(self.table), Ending.SUCCEEDED), *self.columns.values()], axis=0)

    def said(self, rows: NDArray[np.bool_]) -> list[tuple[str, str]]:
        """For each of these rows, the column that decides its ending, and the word in it."""
        if not rows.any():
            return []
        names = list(self.columns)
        deciding = np.argmax([endings[rows] for endings in self.columns.values()], axis=0)
        cells = self.table.loc[rows, names].to_numpy(object)[np.arange(len(deciding)), deciding]
        return [(names[at], _shown(cell)) for at, cell in zip(deciding, cells, strict=True)]

    def counted(self, rows: NDArray[np.bool_]) -> str:
        """Such as "status pending (3), status lost (1)"."""
        counts = pd.Series([" ".join(pair) for pair in self.said(rows)]).value_counts()
        return listing(f"{words} ({count})" for words, count in counts.items())


def _shown(cell: object) -> str:
    return "empty" if pd.isna(cell) else fold(cell).removesuffix(".0")


def read_statuses(table: pd.DataFrame, but: Collection[str] = ()) -> Statuses:
    """Columns named for the purpose are read; if there is none, any that holds status words."""
    names = [name for name in table if name not in but]
    found = {name: endings for name in names if (endings := _by_name(table[name])) is not None}
    if not found:
        found = {name: endings for name in names if (endings := _by_content(table[name])) is not None}
    return Statuses(table, found)


def word_ending(word: object, *, is_status: bool = False) -> Ending:
    """``is_status`` says that the word's column is known to hold endings."""
    text = spaced_words(fold(word))
    if _SUCCESS.fullmatch(text):
        return Ending.SUCCEEDED
    for ending, words in _STATUS_WORDS.items() if is_status else ():
        if words.fullmatch(text):
            return ending
    # The first word decides: "failed while running" is a failure.
    find = re.search if is_status else re.match
    found = [
        (hit.start(), -hit.end(), ending)
        for ending, words in _WORDS.items()
        if (hit := find(rf"\b(?:{words.pattern})\b", text))
    ]
    return min(found)[2] if found else Ending.UNKNOWN


def _word_endings(cells: pd.Series, *, is_status: bool) -> Endings:
    codes, words = pd.factorize(cells)
    endings = [word_ending(word, is_status=is_status) for word in words]
    # A column of marks is left empty for ordinary runs.
    is_marks = set(endings) <= {Ending.FAILED, Ending.STOPPED}
    return np.array([*endings, Ending.SUCCEEDED if is_marks else Ending.UNKNOWN])[codes]


def _flag_endings(cells: pd.Series, false: Ending, true: Ending) -> Endings | None:
    codes, words = pd.factorize(cells)
    flags = [FLAG_WORDS.get(_shown(word)) for word in words]
    if None in flags:
        return None
    empty = Ending.SUCCEEDED if false == Ending.SUCCEEDED and all(flags) else Ending.UNKNOWN
    return np.array([*(true if flag else false for flag in flags), empty])[codes]


def _code_endings(cells: pd.Series) -> Endings:
    """Zero is success, also in Slurm's form 0:0."""
    codes, words = pd.factorize(cells)
    is_error = [re.fullmatch(r"-?[\d:]*[1-9][\d:]*", _shown(word)) for word in words]
    endings = [
        Ending.FAILED if error else word_ending(word, is_status=True)
        for word, error in zip(words, is_error, strict=True)
    ]
    return np.array([*endings, Ending.UNKNOWN])[codes]


def _numbered_endings(cells: pd.Series) -> Endings | None:
    """To a shell 0 is a success, and to many people 1 is. Where all runs agree, the number is compared."""
    is_alike = set(cells.dropna().astype(int)) in ({0}, {1})
    return None if is_alike else np.full(len(cells), Ending.UNKNOWN)


def _by_name(cells: pd.Series) -> Endings | None:
    name, is_text = spaced_words(cells.name), not pd.api.types.is_numeric_dtype(cells)
    bare = re.sub(r"^((is|has|did|run|job|model|solver) )+| flag$", "", name)
    meanings = next((pair for names, pair in _FLAG_NAMES.items() if names.fullmatch(bare)), None)
    is_code = _CODE_NAME.fullmatch(name) or (name == "rc" and cells.isin([0]).any())  # or a resistance
    is_status = _STATUS_NAME.fullmatch(name)
    if not (meanings or is_code or is_status or _STATE_NAME.fullmatch(name)) or not cells.count():
        return None
    if meanings and (endings := _flag_endings(cells, *meanings)) is not None:
        return endings
    if not (is_text or pd.api.types.is_bool_dtype(cells) or whole_numbers(cells) is not None):
        return None
    if is_code:
        return _code_endings(cells)
    if not is_text:
        is_few = name != "outcome" or cells.nunique() <= 2
        return _numbered_endings(cells) if is_status and is_few else None
    if is_status or (_word_endings(cells, is_status=False)[cells.notna()] != Ending.UNKNOWN).any():
        return _word_endings(cells, is_status=True)
    # Such as a column "error", with a message for each run that had one.
    is_messages = meanings and meanings[1] == Ending.FAILED and cells.isna().any()
    return np.where(cells.isna(), Ending.SUCCEEDED, Ending.FAILED) if is_messages else None


def _by_content(cells: pd.Series) -> Endings | None:
    if pd.api.types.is_numeric_dtype(cells):
        return None
    words = cells.value_counts().head(20).index
    said = {word_ending(word) for word in words}
    # One status word among others may be a choice, such as a "complete" coupling or a "running mean".
    is_status = (
        said in ({Ending.SUCCEEDED}, {Ending.FAILED})
        or (Ending.SUCCEEDED in said and len(said - {Ending.UNKNOWN}) > 1)
        or any(_PLAIN_FAILURE.fullmatch(spaced_words(word)) for word in words)
    )
    return _word_endings(cells, is_status=True) if is_status else None
