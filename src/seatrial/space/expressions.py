"""The one language of constraints, derived parameters, conditions and limits.

Our own tokens go to Python's parser, which only arranges them in a tree. Nothing is ever run as code.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seatrial.errors import InputError, listing
from seatrial.space.values import Value, choice_label

Numbers = NDArray[np.float64]  # also truths: 1, 0, and NaN for "cannot be told"

MAX_TOKENS = 400
QUOTED = r"""`(?:[^`]|``)+`|"(?:[^"]|"")*"|'(?:[^']|'')*'"""
COMPARISONS: dict[type[ast.cmpop], np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_ARITHMETIC: dict[type[ast.operator], np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "log": np.log,
    "log10": np.log10,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "round": np.rint,
    "floor": np.floor,
    "ceil": np.ceil,
    "min": np.minimum,
    "max": np.maximum,
}
# What Python's parser is given for our words and signs. The tree's `a in b` stands for "a contains b".
_WORDS = {"and": "and", "or": "or", "not": "not", "contains": "in", "true": "True", "false": "False"}
_SIGNS = {"=": "==", "^": "**", "−": "-"}
_NAME = r"[^\W\d]\w*"
_TOKEN = re.compile(
    rf"""(?P<quoted>{QUOTED})
    |(?P<number>(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?)(?![\w.])
    |(?P<presence>is\s+(?:not\s+)?)missing\b
    |(?P<function>{"|".join(_FUNCTIONS)})(?=\s*\()
    |(?P<name>{_NAME})
    |(?P<sign>\*\*|[=!<>]=|[-−+*/^<>=(),])
    |(?P<other>\S+)""",
    re.IGNORECASE | re.VERBOSE,
)
_FORMS = (
    "Use names, numbers, 'text', + - * / **, == != < <= > >=, and, or, not, contains, is missing, "
    f"and the functions {listing(_FUNCTIONS, 20)}. Put a name with other signs in `backticks`."
)


def quoted_name(name: str) -> str:
    """A column's name as an expression spells it: in backticks, unless it is one plain word."""
    is_plain = re.fullmatch(_NAME, name) and name.lower() not in (*_WORDS, "is")
    return name if is_plain else _enclosed(name, "`")


def literal(value: Value) -> str:
    """A value as an expression spells it."""
    return _enclosed(value, "'") if isinstance(value, str) else str(value).lower()


def _enclosed(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def unquoted(token: str) -> str:
    return token[1:-1].replace(2 * token[0], token[0])


def avoiding(limit: str) -> str:
    """The constraint that keeps a design out of where ``limit`` is true."""
    return f"not ({limit})"


class Expression:
    """A parsed expression. ``source`` says in messages where it stands, such as "the constraint 'a < b'".

    ``columns`` are a DataFrame, or a mapping from names to arrays or single values.
    """

    def __init__(self, text: str, source: str = "") -> None:
        self.text = text
        self.source = source or repr(text)
        self.names: list[str] = []  # in the order of their first use
        self.tree = self._parse()

    @property
    def is_condition(self) -> bool:
        return isinstance(self.tree, ast.Compare | ast.BoolOp) or isinstance(
            getattr(self.tree, "op", 0), ast.Not
        )

    def compared_words(self) -> Iterator[tuple[str, str]]:
        """Each name and text of the form ``scheme == 'ppm'``."""
        for node in ast.walk(self.tree):
            match node:
                case ast.Compare(ast.Name(name), [ast.Eq() | ast.NotEq()], [ast.Constant(str(word))]):
                    yield name, word

    def values(self, columns: Any) -> Numbers:
        """The number in each row; NaN where a cell is empty or there is none, as for ``log(-1)``."""
        return Evaluation(self, columns).numbers(self.tree)

    def holds(self, columns: Any) -> NDArray[np.bool_]:
        """The rows where it is known to be true."""
        return Evaluation(self, columns).truth(self.tree) == 1

    def error(self, problem: str, remedy: str = _FORMS) -> InputError:
        return InputError(f"{self.source} {problem}", remedy)

    def _parse(self) -> ast.expr:
        tokens = list(self._tokens())
        if len(tokens) > MAX_TOKENS:
            raise self.error(f"has more than {MAX_TOKENS} parts", "Split it into several.")
        try:
            tree = ast.parse(" ".join(tokens), mode="eval").body
        except SyntaxError:
            raise self.error("cannot be read") from None
        if not all(map(_is_ours, ast.walk(tree))):
            raise self.error("cannot be read")
        for node in ast.walk(tree):
            if isinstance(node, ast.Name) and node.id not in _FUNCTIONS:
                node.id = self.names[int(node.id[1:])]
        return tree

    def _tokens(self) -> Iterator[str]:
        for match in _TOKEN.finditer(self.text):
            token, word = match[0], match[0].lower()
            match match.lastgroup:
                case "quoted":
                    yield self._stand_in(unquoted(token)) if token[0] == "`" else f"({unquoted(token)!r})"
                case "number":
                    yield repr(float(word.replace("d", "e"))).replace("inf", "1e999")
                case "presence":
                    yield "is not None" if "not" in word else "is None"
                case "function":
                    yield word
                case "name":
                    yield _WORDS.get(word) or self._stand_in(token)
                case "sign":
                    yield _SIGNS.get(token, token)
                case _:
                    raise self.error(f"cannot be read at {token!r}")

    def _stand_in(self, name: str) -> str:
        """Python would not take a column called ``lambda``, or ``wind speed``."""
        if name not in self.names:
            self.names.append(name)
        return f"_{self.names.index(name)}"


def _is_ours(node: ast.AST) -> bool:
    """Our tokens can also spell a tuple, or a call of something that is no function."""
    if isinstance(node, ast.Call):
        function = _FUNCTIONS.get(getattr(node.func, "id", ""))
        return function is not None and (len(node.args) == 1 if function.nin == 1 else len(node.args) > 1)
    return not isinstance(node, ast.Tuple | ast.Starred | ast.keyword)


class Evaluation:
    """One expression on one set of columns. Text is equal only if it is spelled alike."""

    def __init__(self, expression: Expression, columns: Any) -> None:
        self.expression = expression
        self.columns = columns
        for name in expression.names:
            if name not in columns:
                known = [str(column) for column in columns]
                close = get_close_matches(name, known, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Choose from {listing(known, 30)}."
                raise expression.error(f"names {name!r}, which is not known", f"{hint} Put text in quotes.")

    def column(self, name: str) -> NDArray[Any]:
        return np.asarray(self.columns[name])

    def truth(self, node: ast.expr) -> Numbers:
        match node:
            case ast.BoolOp(op, parts):
                # One false part settles "and", and one true part "or", whatever the others are.
                settling = float(isinstance(op, ast.Or))
                truths = np.array(np.broadcast_arrays(*map(self.truth, parts)))
                return np.where((truths == settling).any(axis=0), settling, truths.max(axis=0))
            case ast.UnaryOp(ast.Not(), part):
                return 1 - self.truth(part)
            case ast.Compare(left, [op], [right]):
                return self.compare(left, op, right)
            case ast.Compare(left, ops, rights):  # 0 < a < 1
                steps = zip([left, *rights], ops, rights, strict=False)
                return self.truth(ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for a, op, b in steps]))
            case ast.Name(name):
                return self.flag(name)
            case ast.Constant(bool(value)):
                return np.asarray(float(value))
        raise self.expression.error("is not a condition", "Compare it with something, as in a * b < 2.")

    def flag(self, name: str) -> Numbers:
        flags = self.numbers(ast.Name(name))
        if not np.isin(flags[~np.isnan(flags)], (0, 1)).all():
            raise self.expression.error(f"takes {name} for a true/false flag", "Compare it with something.")
        return flags

    def compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Numbers:
        one, other = self.cells(left), self.cells(right)
        if isinstance(op, ast.Is | ast.IsNot):
            missing = ~np.isfinite(one) if _is_numeric(one) else _each(_is_empty, one) == 1
            return (missing == isinstance(op, ast.Is)).astype(np.float64)
        if isinstance(op, ast.In | ast.NotIn):
            found = _of_filled(lambda a, b: str(b).casefold() in str(a).casefold(), one, other)
            return found if isinstance(op, ast.In) else 1 - found
        if isinstance(op, ast.Eq | ast.NotEq) and not (_is_numeric(one) and _is_numeric(other)):
            same = _of_filled(lambda a, b: a == b or choice_label(a) == choice_label(b), one, other)
            return same if isinstance(op, ast.Eq) else 1 - same
        one, other = self.numbers(left), self.numbers(right)
        return np.where(np.isnan(one) | np.isnan(other), np.nan, COMPARISONS[type(op)](one, other))

    def cells(self, node: ast.expr) -> NDArray[Any]:
        """Numbers or text, as they are."""
        match node:
            case ast.Name(name):
                return self.column(name)
            case ast.Constant(value):
                return np.asarray(value)
        return self.numbers(node)

    def numbers(self, node: ast.expr) -> Numbers:
        with np.errstate(all="ignore"):
            match node:
                case ast.Name() | ast.Constant():
                    cells = self.cells(node)
                    return cells.astype(np.float64) if _is_numeric(cells) else _each(self._number, cells)
                case ast.BinOp(left, op, right):
                    return _ARITHMETIC[type(op)](self.numbers(left), self.numbers(right))
                case ast.UnaryOp(ast.USub() | ast.UAdd() as op, part):
                    return -self.numbers(part) if isinstance(op, ast.USub) else self.numbers(part)
                case ast.Call(ast.Name(name), [only]):
                    return _FUNCTIONS[name](self.numbers(only))
                case ast.Call(ast.Name(name), several):
                    return reduce(_FUNCTIONS[name], map(self.numbers, several))
        return self.truth(node)

    def _number(self, cell: Any) -> float:
        try:
            return np.nan if _is_empty(cell) else float(cell)
        except TypeError, ValueError:
            remedy = "Compare words with ==, != or contains."
            raise self.expression.error(f"needs numbers, but meets {cell!r}", remedy) from None


def _is_numeric(cells: NDArray[Any]) -> bool:
    return cells.dtype.kind in "biuf"


def _is_empty(cell: object) -> bool:
    # Whatever stands for an empty cell is not plainly equal to itself.
    return cell is None or (cell == cell) not in {True}


def _each(function: Callable[..., Any], *arrays: NDArray[Any]) -> Numbers:
    once_a_word = lru_cache(maxsize=None, typed=True)(function)
    return np.asarray(np.frompyfunc(once_a_word, len(arrays), 1)(*arrays), dtype=np.float64)


def _of_filled(test: Callable[[Any, Any], bool], one: NDArray[Any], other: NDArray[Any]) -> Numbers:
    return _each(lambda a, b: np.nan if _is_empty(a) or _is_empty(b) else test(a, b), one, other)
