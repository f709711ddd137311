"""How names, numbers and choices are written in seatrial's expressions, in Python and in Fortran."""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Callable, Sequence

from seatrial.space.expressions import literal, quoted_name
from seatrial.space.parameters import Parameter, Value

_LONGEST_NAME = 60  # Fortran takes 63 characters


class Language:
    """seatrial's own, which `constraints` and ``--failed`` read."""

    conjunction = "and"
    log = "log"
    unequal = "!="

    def name(self, parameter: Parameter) -> str:
        return quoted_name(parameter.name)

    def real(self, parameter: Parameter) -> str:
        """The name where it is divided, or its logarithm taken."""
        return self.name(parameter)

    def number(self, value: float) -> str:
        digits, _, exponent = f"{value + 0.0:.15g}".partition("e")
        if not exponent and digits.endswith("00000") and "." not in digits:
            digits, _, exponent = f"{value:.14e}".partition("e")
            digits = digits.rstrip("0").rstrip(".")
        return f"{digits}e{int(exponent)}" if exponent else digits

    def literal(self, value: Value) -> str:
        return literal(value)

    def choice(self, parameter: Parameter, value: Value, is_equal: bool) -> str:
        return f"{self.name(parameter)} {'==' if is_equal else self.unequal} {self.literal(value)}"


class Code(Language):
    """A programming language, in which a column such as ``Pop/GDP`` needs another name."""

    negation: str
    variables: dict[str, str]  # by the parameter's name

    def name(self, parameter: Parameter) -> str:
        return self.variables[parameter.name]

    def choice(self, parameter: Parameter, value: Value, is_equal: bool) -> str:
        if isinstance(value, bool):
            return self.name(parameter) if value == is_equal else f"{self.negation} {self.name(parameter)}"
        return super().choice(parameter, value, is_equal)


class Python(Code):
    """For single values."""

    log = "math.log"
    negation = "not"

    def __init__(self, names: Sequence[str]) -> None:
        self.variables = _variables(names, r"\W", [*keyword.kwlist, "math"], str)

    def literal(self, value: Value) -> str:
        return repr(value)


class Fortran(Code):
    conjunction = ".and."
    unequal = "/="
    negation = ".not."

    def __init__(self, names: Sequence[str]) -> None:
        self.variables = _variables(names, r"[^A-Za-z0-9_]", ["log", "dble"], str.lower)

    def real(self, parameter: Parameter) -> str:
        return f"dble({self.name(parameter)})" if parameter.kind == "integer" else self.name(parameter)

    def number(self, value: float) -> str:
        """Without a ``d``, Fortran would round it to single precision."""
        text = super().number(value)
        if text.lstrip("-").isdecimal() and abs(value) < 2**31:
            return text
        return text.replace("e", "d") if "e" in text else f"{text}d0"

    def literal(self, value: Value) -> str:
        return literal(value) if isinstance(value, str) else self.number(value)


def _variables(
    names: Sequence[str], forbidden: str, reserved: Sequence[str], same: Callable[[str], str]
) -> dict[str, str]:
    """A different variable for each name. A name that is one already has the first claim on it."""

    def nearest(name: str) -> str:
        word = re.sub(f"(?:{forbidden})+", "_", unicodedata.normalize("NFKC", name)).strip("_")
        return (word if word[:1].isalpha() else f"x{word}")[:_LONGEST_NAME]

    taken, variables = set(reserved), {}
    for name in sorted(names, key=lambda name: nearest(name) != name):
        variable, count = nearest(name), 1
        while same(variable) in taken:
            variable, count = f"{nearest(name)}_{count}", count + 1
        taken.add(same(variable))
        variables[name] = variable
    return variables


OURS = Language()
