"""Messages are written with the command line's flags. This turns those into Python's keywords.

Messages also quote paths, commands and a model's own output, which may hold a ``--seed`` of their own. So a
flag is ours only if we have it, it is not in quotes, and it stands in a sentence: at the start, or after a
word such as "with". Anything else is left as it is.
"""

from __future__ import annotations

import re

_SWITCHES = ("--allow-missing", "--keep-going", "--keep-results", "--overwrite", "--reread", "--tune")
_TAKE_NAMES = (
    "--bug",
    "--categorical",
    "--harmless",
    "--ignore",
    "--label",
    "--member-dim",
    "--modes",
    "--on",
    "--parameter",
    "--rerun",
    "--stream",
    "--var",
    "--variant",
)
_OTHERS = """--aim --alpha --amplitude --catch --cell-test --changes --control-members --cost-ratio --failed
--fdr --files-are --gamma --header-row --holdout --indices --jobs --kernel --levels --limit --members --mesh
--method --next --order --out --outputs --penalty --period --permutations --quantity --reference
--region --risk --rule --run --scheduler --seed --space --succeeded --trials
--accept --baseline --max-members --tolerance --work"""
_RENAMED = {
    "--label": "labels",
    "--next": "next_runs",
    "--parameter": "parameters",
    "--seed": "rng",
    "--var": "variables",
}
KEYWORDS = {
    flag: _RENAMED.get(flag, flag[2:].replace("-", "_"))
    for flag in (*_SWITCHES, *_TAKE_NAMES, *_OTHERS.split())
}

_LEADING_WORDS = """a add also an and another as both but by choose drop for from give higher if in larger
lower meet meets name needs no of one or out pass prefer raise repeat say see set smaller so than that the
then to try under unless use using with without your"""
# Plain words that are the value of the flag before them, and not the rest of the sentence.
_CHOICES = """all auto bh boundary cucconi evv expansion fdr ks last local log mean members paper pbs
permutation pieces safe sampled slurm snr surface times"""
_NO_NAMES = "and as for if in instead or so to too which with"


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_END = r"(?=[.,;:)]*(?:\s|$))"
_QUOTED = r"""(?<!\w)(?:"[^"]*"|'[^']*'|`[^`]*`)"""
_WORD = r"[^\s,;()]*[^\s,;().:]"
_FLAG = rf"{_any_of(' '.join(KEYWORDS))}{_END}"
_LED = rf"(?<!\S)\(?(?i:{_any_of(_LEADING_WORDS)}) $"
_PLAIN_VALUE = rf"[\d.]*\d{_WORD}|\d|[A-Z]+|\w+=(?:{_WORD})|{_any_of(_CHOICES)}(?:\|\w+)*"


def with_keywords(message: str) -> str:
    """``Use --period all, or --var.`` becomes ``Use period="all", or `variables`.``"""
    if "--" not in message:
        return message
    parts, done = [], 0
    for match in re.finditer(rf"{_QUOTED}|(?<!\S)({_FLAG})", message):
        flag, before = match[1], message[: match.start()]
        if not flag or match.start() < done:
            continue
        is_subject = re.search(r"(^|[.;?] )$", before) is not None
        is_next_in_list = done > 0 and before[done:] in (" ", ", ")
        if is_subject or is_next_in_list or re.search(_LED, before):
            value = _value(flag, message[match.end() :], is_subject=is_subject)
            parts += [before[done:], _spelled(flag, value)]
            done = match.end() + (len(value) + 1 if value else 0)
    return "".join(parts) + message[done:]


def _value(flag: str, after: str, *, is_subject: bool) -> str:
    """In "add --ignore step" the next word is a value, and in "--var compares it" it is not."""
    if flag in _SWITCHES:
        return ""
    forms = [_QUOTED, _PLAIN_VALUE]
    if flag in _TAKE_NAMES and not is_subject:
        forms.append(rf"(?!{_any_of(_NO_NAMES)}\s){_WORD}")
    match = re.match(rf" ({'|'.join(forms)}){_END}", after)
    return match[1] if match else ""


def _spelled(flag: str, value: str) -> str:
    name = KEYWORDS[flag]
    if flag in _SWITCHES:
        return f"{name}=True"
    if not value:
        return f"`{name}`"
    is_literal = value[0] in "\"'" or (flag not in _TAKE_NAMES and re.fullmatch(r"[\d.]+|[A-Z]+", value))
    return f"{name}={value}" if is_literal else f'{name}="{value}"'
