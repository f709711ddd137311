"""NaN or Inf where a number belongs in a text, as against the words in prose, headers and settings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from seatrial.study.worker.logs import LINE_LENGTH, Window, windows


def _words(*lists: str) -> str:
    return rf"\b(?:{'|'.join(' '.join(lists).split())})\b"


# Many times faster to scan for than _NOT_FINITE, and it passes over what solvers print on every line.
_CANDIDATE = re.compile(rb"[nNiI#][aAnNI][nNfF](?![oO_])(?:(?<=[=:] ...)|(?! norm))")
_SPELLING = r"(?:[qs]?nan(?:\(\w*\)|(?-i:[QS]))?|inf(?:inity)?)"
# Fields of fixed width run together, as in 0.5E+01NaN-1.0. Names do not: u_inf, L-inf, run1.inf, 2nan.
_NOT_FINITE = re.compile(
    rf"""(?:(?<![\w./\\^$@-])|(?<=[\d*])(?=-)|(?<=\d)(?=(?-i:NaN|Infinity))|(?<=\ )\.)
    (?:(?:[-+]?{_SPELLING})+(?:j|i|im|16|32)?|[-+]?1\.\#(?:inf|ind|[qs]nan)\d*(?:e[-+]\d+)?)
    (?=-?\d*\.\d|-\d|(?![\w/]|[-.]\w))""".encode(),
    re.IGNORECASE | re.VERBOSE,
)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[ed]?[-+]\d+|[ed]\d+)?"
_FIELD = re.compile(r"[^\s,;|]+")

# What stands before the word, or after it, in prose.
_LEADS_UP_TO_IT = _words(
    r"a an the no not non any all for of on or and nor with without to as at by from than against if l",
    r"check\w* detect\w* trap\w* ignor\w* skip\w* allow\w* replac\w* mask\w* count\w* us(e|es|ing)",
    "quiet signall?ing positive negative plus minus primal dual",
)
_IS_QUALIFIED_BY_IT = _words(
    r"norms? err(or)?s? res\w* check\w* test\w* trap\w* detect(ion|or) count\w* values? cells? entries",
    r"handl\w+ guard\w* mask\w* fill\w* init\w* or and",
)
_SUPPOSES = _words("if when unless whether until")
# The names of settings: a marker may be NaN or Inf, and a limit may be Inf.
_MARKERS = _words(r"fill(value|val)? missing nodata no.data undef\w* spval sentinel default")
_LIMITS = _words(
    r"\w*limits? \w*timeout wall\w* [ard]?tol(erances?)? bounds? [lu]b lower upper thresh\w* cutoff cap clip",
    r"stop\w* deadline budget patience interval every type ord(er)? best [td]t?max tend (end|final).time",
    r"max(imum)?.?(n|num|number.of)?.?(it|its|iters?|iterations?|steps?|(run|cpu)?.?time|dt|δt|f?evals?)",
    r"max(imum)?.?(wall\w*|cycles|epochs|size|mem\w*|age) (dt|t|time|steps?|iter).max",
)
_END_OF_NAME = rf"( {_words(r'values? times? iter(ations?)? steps? clock s seconds hours [ux]')})*$"


def find_not_finite(path: Path) -> str | None:
    """The first line with such a number. A binary file has none."""
    for window in windows(path):
        if not window.begin and b"\0" in window.text[:4096]:
            return None
        for found in _spellings(window):
            if _is_a_number(found):
                return window.line_at(found.start())
    return None


def _spellings(window: Window) -> Iterator[re.Match[bytes]]:
    text, done = window.text, window.begin
    while (candidate := _CANDIDATE.search(text, done)) and candidate.start() < window.end:
        start, done = max(candidate.start() - len("-1.#Q"), 0), candidate.end()
        matches = (_NOT_FINITE.match(text, position) for position in range(start, candidate.start() + 1))
        if found := next((match for match in matches if match and match.end() >= done), None):
            done = found.end()
            yield found


def _is_a_number(found: re.Match[bytes]) -> bool:
    text, (start, end) = found.string, found.span()
    before = re.split(r"[\r\n]", text[max(start - LINE_LENGTH, 0) : start].decode(errors="replace"))[-1]
    after, *below = re.split(r"\r?\n|\r", text[end : end + 4 * LINE_LENGTH].decode(errors="replace"))
    word = found[0].decode()
    is_inf = "nan" not in word.lower()
    if word == "INF" and re.search(r"(\d:\d\d\S* *|\[)$", before):  # a logger's level
        return False
    before, after = before.rstrip("\"'").lower(), after.lstrip("\"'").lower()
    if _is_a_setting(before, after, is_inf):
        return False
    if re.search(r"([=:]|[-=]>) *$", before):
        is_prose = before.rstrip().endswith(":") and _begins_a_phrase(after)
        return _is_a_report(after) or not (is_prose or (is_inf and _is_a_starting_value(found, before)))
    if not word.isalpha() or re.match(rf" +{word.lower()}\b", after):
        return not before.endswith("+/")
    if _is_a_label(before, after, is_inf) or _is_a_heading(before, after, below, is_inf):
        return False
    return _stands_for_a_number(before, after)


def _is_a_setting(before: str, after: str, is_inf: bool) -> bool:
    """By its name, which is what follows the last number, or stands before a list."""
    if re.search(r"(^|\s)--?[a-z][\w-]*[= ]$", before):  # an option of a command
        return True
    is_range = re.search(
        rf"\[{_NUMBER}, *@\)|[\[(](@, *\+?inf|-inf\w*, *@)|\(@, *{_NUMBER}\]", f"{before}@{after}"
    )
    name = re.split(rf"(?<![\w.]){_NUMBER}|[,;]", re.sub(r"[\[(][^\[\]()]*$", "", before))[-1]
    name = " ".join(re.findall(r"[^\W_]+", name)[-4:])
    is_limit = is_range or "tolerances" in before or re.search(_LIMITS + _END_OF_NAME, name)
    return bool(re.search(_MARKERS + _END_OF_NAME, name) or (is_inf and is_limit))


def _begins_a_phrase(after: str) -> bool:
    """As against a unit, as in "T: NaN K", or the next name, as in "cfl: NaN dt: 3"."""
    if re.match(r" \S+ *[=:]| (at|in) ", after):
        return bool(re.match(r" (norm|check\w*|count)\b", after))
    return bool(re.match(rf" ({_IS_QUALIFIED_BY_IT}|[a-z]{{4,}} [a-z]+\b(?! *[=:]))", after))


def _is_a_report(after: str) -> bool:
    return bool(re.match(r" (detected|found|encountered)\b(?! *[=:?])", after))


def _is_a_starting_value(found: re.Match[bytes], before: str) -> bool:
    """An iteration may begin with a change of Inf. A run that has blown up does not come back."""
    name = re.search(r"[a-z]\w* *[=:](?= *$)", before)
    if name is None:
        return False
    finite = re.search(rf"(?i)\b{name[0]} *{_NUMBER}(?![\d.]*#)".encode(), found.string)
    return finite is not None and finite.start() > found.end()


def _is_a_label(before: str, after: str, is_inf: bool) -> bool:
    names_a_norm = before.endswith("||") or (
        after.startswith(")") and re.search(r"(norm|\bl|res\w*|err\w*) ?\(([a-z][^()]*, *)?$", before)
    )
    return bool(re.match(r"[\])]? *[=:?]", after) or (is_inf and names_a_norm))


def _is_a_heading(before: str, after: str, below: list[str], is_inf: bool) -> bool:
    names = _FIELD.findall(f"{before} {after}")
    if not names or any(re.fullmatch(rf"\W*{_NUMBER}\W*", name) for name in names):
        return False
    names = [name for name in names if re.search(r"\w", name) and not _NOT_FINITE.search(name.encode())]
    if names and before.lstrip().startswith("#"):
        return True
    row = _FIELD.findall(next((line.lower() for line in below[:3] if re.search(r"\d", line)), ""))
    numbers = sum(bool(re.fullmatch(_NUMBER, field)) for field in row)
    labels = len(row) - numbers  # a row may begin with a date or a name
    is_above_numbers = numbers > 1 and labels < min(len(names), 2) and len(row) <= len(names) + 2
    return is_above_numbers or (is_inf and len(names) > 1 and bool(re.search(r"[,;|] *$", before)))


def _stands_for_a_number(before: str, after: str) -> bool:
    if not re.search(r"\w", before) and _is_a_report(after):
        return True
    is_in_a_list_of_words = re.search(r"[a-z] (nan|inf)\w*, $", before) and not re.search(r"\d", before)
    if is_in_a_list_of_words or re.search(rf"{_LEADS_UP_TO_IT}( | ?\()$|{_SUPPOSES}", before):
        return False
    if not re.match(r"\.? [a-z]", after) or re.match(r" (nan|inf)(inity)?\b", after):
        return True
    if re.match(rf"\.? {_IS_QUALIFIED_BY_IT}", after):
        return False
    is_among_pairs = re.search(rf"{_NUMBER},? +[a-z_]+ +$", before) and re.match(
        rf" \w+[ =:]+{_NUMBER}", after
    )
    return bool(is_among_pairs or re.search(r"(\.\d+(e[-+]?\d+)?|\bis|\bbecame|  ) *$", before))
