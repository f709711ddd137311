"""Options and output that all commands share."""

from __future__ import annotations

import logging
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

from seatrial.keywords import KEYWORDS

if TYPE_CHECKING:
    from seatrial.api.result import Result

DIFFERENT = 1
NO_ANSWER = 2
SKIP = 125  # no answer, to `git bisect run`
INTERRUPTED = 130
BISECT = "--bisect"

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the result and its report here.")]
Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace a baseline in --out, or files that seatrial did not write."),
]
Seed = Annotated[int, typer.Option(min=0, help="Seed of the random numbers.")]


class ListingCommand(TyperCommand):
    """Once the arguments have been given, ``--bug a b`` stands for ``--bug a --bug b``."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        arguments = sum(isinstance(one, TyperArgument) for one in self.params)
        if any(word.startswith("-") for word in args[:arguments]):
            return super().parse_args(ctx, args)
        repeating = {flag for one in self.params if one.multiple for flag in one.opts}
        spelled: list[str] = []
        for word in args:
            is_further = len(spelled) > 1 and spelled[-2] in repeating and not word.startswith("-")
            spelled += [spelled[-2], word] if is_further else [word]
        return super().parse_args(ctx, spelled)


def _checked_if_needed(parameter: Any, context: Any, value: Any) -> Any:
    """Typer's checks load Pydantic, which is slow. Defaults, and arguments that are text, need none."""
    if isinstance(parameter, TyperArgument):
        is_plain = isinstance(value, str)
    else:
        is_plain = not parameter.required and (value is None or value is parameter.default)
    if not is_plain:
        return type(parameter).process_value(parameter, context, value)
    return parameter.callback(context, parameter, value) if parameter.callback else value


def _sparing_checks(parameters: list[Any]) -> list[Any]:
    for one in parameters:
        one.process_value = partial(_checked_if_needed, one)
    return parameters


class QuickGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _sparing_checks(super().get_params(ctx))


class QuickCommand(ListingCommand):
    """Only for a command whose arguments are all of type ``str``."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _sparing_checks(super().get_params(ctx))


def keywords(context: typer.Context, *apart: str) -> dict[str, Any]:
    """The options under their names in the Python API."""
    options = {name: None if value in ((), []) else value for name, value in context.params.items()}
    return {
        KEYWORDS.get(f"--{name}", name): value
        for name, value in options.items()
        if name not in ("as_json", *apart)
    }


def show(result: Result, as_json: bool, out: Path | None = None) -> None:
    """Print the result, which has been saved in ``out``."""
    if out is not None:
        logging.getLogger("seatrial").info(f"Saved in {out}")
    if as_json:
        sys.stdout.write(result.to_json())
    else:
        from seatrial.report.render.terminal import print_document

        print_document(result.document())
