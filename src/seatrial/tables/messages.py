"""Messages of failed runs, grouped by what went wrong and not by when or where. It imports little.

A message's key is its words without its numbers and places. Grammar says what is a place: a proper noun, or
what follows "in" or "at". The lists of words only hint, and a slot that takes many words needs none.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

Key = tuple[str, ...]

_KEY_WORDS = 24  # so that it does not matter where a long message was cut off
_MANY_WORDS, _MANY_PROPER_NOUNS = 5, 3  # in one slot of messages that are otherwise alike

_NUMBER = (
    r"\b0x[\da-fA-F]+\b|\b(?=[a-f]*\d)[\da-f]{7,}\b|(?:(?<![\w.])[-+])?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?"
)
_NO_NUMBER = r"(?:(?<=[=(,])|(?<=\w is)|(?<=\w of))\s*[-+]?(?i:nan|inf|infinity)\b|\*{3,}"
_VALUE = re.compile(rf"{_NUMBER}|{_NO_NUMBER}")
_CODE = re.compile(r"(?i)\b(?:status|(?:error ?)?code|signal|stop|errno|ierr)\W{1,3}$")
_DATE = re.compile(r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +(?:# )?[A-Z][a-z]{2}\b")
_FOLDERS = re.compile(r"(?<![\w.])\.{0,2}/\S*/")
_TOKEN = re.compile(r"[\w#]+(?:['.-][\w#]+)*|[^\s'\"`]")
_PIECE = re.compile(rf"{_VALUE.pattern}|[^\W\d]+|.", re.DOTALL)

_LOCATIVE = re.compile("in|at|near|on|over|off|around|along|under|beneath|within|inside|across")
_ENDS_PHRASE = re.compile(
    rf"{_LOCATIVE.pattern}|after|before|during|while|when|with|for|from|by|to|and|but|because|is|was|has|\W.*"
)
_GEOGRAPHY = re.compile(
    "basin|region|sector|sea|ocean|gulf|bay|strait|passage|channel|coast|shelf|gyre|lake|river|glacier|island"
    "|catchment|site|station|zone|hemisphere|pole"
)
_PLACE = re.compile(f"{_GEOGRAPHY.pattern}|(sub)?domain|tile|block|cell|node|host|location|place|area")
_QUARTER = re.compile(
    "((north|south)-?(east|west)?|east|west)(ern)?|[ns]h|(ant)?arctica?|atlantic|pacific|greenland|tropical"
)
# Quantities and parts of a program: another one in the same sentence is another cause.
_THING = re.compile(
    r".*(_.*|tion|sion|ity|ness|ure|ics|ing|istry|tropic|clinic|solver|scheme|module|routine|model|loop)"
    r"|.{1,2}|ice|snow|land|soil|air|water|heat|salt|mass|energy|momentum|temp|theta|rho|ssh|sst|winds?|speed"
    r"|depth|height|flux(es)?|tracers?|transport|coupler|init|setup|start(up)?|restart|input|output|read|write"
    r"|ocean|atmosphere|oxygen|carbon|\w+(rate|phate|icate)|limit|threshold|bounds?|range|m(ax|in)(imum)?|zero"
)
_GENERIC = re.compile(
    r"\w*(error|abort|fatal|endrun)\w*|fail\w*|stop\w*|exit\w*|terminat\w*|status|code|signal|called|calling"
    r"|an?|the|in|at|on|of|with|from|by|is|was|has|will|now|see|for|details|program|model|run|job|task|rank|pe"
)


@lru_cache(maxsize=4096)
def _tokens(message: str) -> Key:
    """Numbers become "#", except for one that is the code of the failure."""

    def masked(value: re.Match[str]) -> str:
        return value[0] if _CODE.search(value.string[: value.start()]) else "#"

    return tuple(_TOKEN.findall(_DATE.sub("", _VALUE.sub(masked, _FOLDERS.sub("", message)))))


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token.replace("#", "", 1))) or token.isdigit() or token in "<>"


def _content(words: Iterable[str]) -> int:
    return sum(len(word) > 1 and word[0].isalpha() and not _GENERIC.fullmatch(word.lower()) for word in words)


def says_something(message: str) -> bool:
    """More than that the run has failed, as "ERROR STOP 1" does."""
    return _content(_tokens(message)) > 0


def _is_proper_noun(token: str) -> bool:
    is_capitalised = token[0].isupper() and token[1:2].islower() and token.removeprefix("Mc").istitle()
    return is_capitalised and not _THING.fullmatch(token.lower()) and not _GENERIC.fullmatch(token.lower())


def _is_region(word: str) -> bool:
    """Such as ``north`` or ``ross_sea``, wherever it stands."""
    *first, last = word.split("_")
    return any(map(_QUARTER.fullmatch, [*first, last])) or bool(first and _GEOGRAPHY.fullmatch(last))


def _places(tokens: Key) -> set[int]:
    """The positions of the words that say where."""
    words = [token.lower() for token in tokens]
    is_prose = any(token.islower() and len(token) > 3 for token in tokens)  # and not All In Capitals
    places = {at for at, word in enumerate(words) if _is_region(word)}
    for at, word in enumerate(words):
        before, after = words[at - 1] if at else ":", words[at + 1] if at + 1 < len(words) else ""
        is_tag = after in (":", "]", ")") or _PLACE.fullmatch(after)  # a first word has a capital anyway
        if _LOCATIVE.fullmatch(word):
            places |= _place_after(tokens, at)
        elif _PLACE.fullmatch(word) and (after == "=" or (after == ":" and before in ",;(")):
            places.add(at + 2)
        elif _GEOGRAPHY.fullmatch(word) and before in ("for", "of", "from") and not _THING.fullmatch(after):
            places |= {at, at + 1}  # "for catchment amazon"
        elif before == "the" and _GEOGRAPHY.fullmatch(after):
            places.add(at)
        elif is_prose and _is_proper_noun(tokens[at]) and (before[0].isalpha() or is_tag):
            places |= {at, at - 1} if at and _is_proper_noun(tokens[at - 1]) else {at}
        if at - 1 in places and (_PLACE.fullmatch(word) or word == "of"):
            places.add(at)
    return places


def _place_after(tokens: Key, preposition: int) -> set[int]:
    """A preposition and its phrase, such as "in the west basin", if that names a place."""
    start = preposition + 1 + ("".join(tokens[preposition + 1 : preposition + 2]).lower() == "the")
    end = start
    while end < len(tokens) and not _ENDS_PHRASE.fullmatch(tokens[end].lower()):
        end += 1
    phrase, words = tokens[start:end], [token.lower() for token in tokens[start:end]]
    nouns = [at for at, word in enumerate(words[:4]) if _PLACE.fullmatch(word)]
    if phrase and _is_proper_noun(phrase[0]):
        belongs = [token[0].isupper() or token == "of" or _PLACE.fullmatch(token) for token in phrase]
        length = next((at for at, part in enumerate(belongs) if not part), len(phrase))
    elif nouns and nouns[-1]:  # "west basin"
        length = nouns[-1] + 1
        length += 2 * (words[length : length + 1] == ["of"])
    elif nouns and words[0] not in ("sea", "ocean"):  # "basin west", but not "sea ice solver"
        length = min(len(phrase), 3 if words[1:2] == ["of"] else 2)
    elif len(phrase) <= 3 and all(_is_region(word) or not _THING.fullmatch(word) for word in words):
        length = len(phrase) - (len(phrase) > 1 and words[-1].endswith("ed"))
    else:
        length = 0
    return set(range(preposition, start + length)) if length else set()


@lru_cache(maxsize=4096)
def _key(tokens: Key) -> Key:
    places = _places(tokens)
    without = [token for at, token in enumerate(tokens) if at not in places and _is_word(token)]
    # Of "error in mixing" and "error in tides" nothing would be left to show that they are alike.
    words = without if _content(without) else [token for token in tokens if _is_word(token)]
    return tuple(words[:_KEY_WORDS])


def _merged(keys: Iterable[Key]) -> dict[Key, Key]:
    """Keys that differ in one slot become one, if it takes so many words that it must be a variable."""
    merged = {key: tuple(word.lower() for word in key) for key in keys}
    slots: dict[Key, list[Key]] = defaultdict(list)
    for key, folded in merged.items():
        for at in range(len(key)):
            slots[(*folded[:at], "*", *folded[at + 1 :])].append(key)
    for shape, alike in sorted(slots.items(), key=lambda item: len(item[1])):
        at = shape.index("*")
        words = {key[at] for key in alike}
        are_names = len(words) >= _MANY_PROPER_NOUNS and all(map(_is_proper_noun, words)) and _content(shape)
        unknown = [word for word in words if not (word.isdigit() or _THING.fullmatch(word.lower()))]
        if are_names or (len(unknown) >= _MANY_WORDS and _content(shape) > 1):
            merged |= dict.fromkeys(alike, shape)
    return merged


def _template(messages: list[str]) -> str:
    """The first message, with * for what the others do not share."""
    first, *others = (_PIECE.findall(message) for message in messages)
    shared = set(first).intersection(*others)
    text = "".join(piece if piece in shared or not any(map(str.isalnum, piece)) else "*" for piece in first)
    return re.sub(r"\*(?:[ :.,/-]*\*)+", "*", text)


def group_messages(messages: Iterable[str]) -> Mapping[str, str]:
    """For each message, the name of its group. A single word, such as ``error_2``, stands for itself."""
    texts = {message: " ".join(message.split()) for message in messages}
    keys = {message: _key(_tokens(text)) if " " in text else (text,) for message, text in texts.items()}
    merged = _merged(sorted(set(keys.values())))
    groups: dict[Key, list[str]] = defaultdict(list)
    for message, key in keys.items():
        groups[merged[key]].append(message)
    names: dict[str, str] = {}
    taken = Counter[str]()
    for alike in groups.values():
        spellings = {texts[message].lower(): texts[message] for message in reversed(alike)}
        name = _template([texts[alike[0]], *spellings.values()])
        taken[name] += 1
        names |= dict.fromkeys(alike, name if taken[name] == 1 else f"{name} ({taken[name]})")
    return names
