"""Filling ``{{ name }}`` in arguments and input files."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import SandboxedEnvironment

from seatrial.errors import InputError, listing
from seatrial.runtime.output import StrPath

_PLACEHOLDER = re.compile(r"\{\{\s*([^{}|]+?)\s*(?=\||\}\})")


def _spelled(value: Any) -> Any:
    """Namelists, TOML, JSON and YAML all read true and false. A float prints with every digit."""
    return str(value).lower() if isinstance(value, bool) else value


def fortran(value: Any) -> str:
    """A Fortran literal: ``.true.``, ``'text'``, ``3``, or a double such as ``1.5d-08``."""
    if isinstance(value, bool):
        return f".{_spelled(value)}."
    if isinstance(value, float):
        mantissa, _, exponent = repr(value).partition("e")
        return f"{mantissa}d{exponent or 0}"
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(value)


_ENVIRONMENT = SandboxedEnvironment(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    finalize=_spelled,
    # Jinja's own "{#" would swallow a shell script from its first ${#list[@]} on.
    comment_start_string="{{!",
    comment_end_string="!}}",
)
_ENVIRONMENT.filters["fortran"] = fortran


class Template:
    def __init__(self, text: str, names: Mapping[str, Any], path: StrPath | None) -> None:
        """``names`` are those that it may use; ``path`` is the file that its errors name."""
        self.text, self.path = text, path
        self.uses: set[str] = set()
        self._template = None
        if "{{" not in text and "{%" not in text:
            return

        def quote_odd_name(match: re.Match[str]) -> str:  # such as bottom-drag, which is no subtraction
            if match[1] not in names or match[1].isidentifier():
                return match[0]
            self.uses.add(match[1])
            return f"{{{{ _values[{match[1]!r}] "

        try:
            tree = _ENVIRONMENT.parse(_PLACEHOLDER.sub(quote_odd_name, text))
            self._template = _ENVIRONMENT.from_string(tree)
        except jinja2.TemplateSyntaxError as error:
            line = text.splitlines()[: error.lineno][-1].strip()
            remedy = "Put braces that are meant literally between {% raw %} and {% endraw %}."
            raise InputError(
                f"cannot read the template {line!r:.80} ({error.message})", remedy, path
            ) from None
        self.uses |= meta.find_undeclared_variables(tree) - {"_values"}
        self.uses |= {node.name for node in tree.find_all(jinja2.nodes.Name) if node.name in names}
        if unknown := sorted(self.uses - set(names)):
            cause = f"{{{{ {unknown[0]} }}}} is no parameter"
            raise InputError(cause, f"Choose from {listing(names, 30)}.", path)

    def fill(self, values: Mapping[str, Any]) -> str:
        if self._template is None:
            return self.text
        try:
            return self._template.render({name: values[name] for name in self.uses}, _values=values)
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            cause = f"cannot fill {self.text.strip()!r:.60} for run {values['run']} ({error})"
            raise InputError(cause, "Correct the expression.", self.path) from None
