"""What every workflow does about its ``out`` before it starts, and when it fails."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from seatrial.api.no_answer import UNFINISHED, reason_for, withdraw
from seatrial.runtime.output import StrPath, require_writable
from seatrial.runtime.processes import meanwhile
from seatrial.store.result_folder import ResultFolder
from seatrial.store.unrecorded import PAGE, RESULT


@contextmanager
def withdrawing_on_error(folder: ResultFolder) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        withdraw(folder.path, reason_for(error), folder.inputs, overwrite=folder.overwrite)
        raise


def check_out(
    out: StrPath | None, names: Iterable[str], overwrite: bool, inputs: Collection[StrPath] = ()
) -> None:
    """Refuse now what saving would refuse after the work."""
    if out is not None:
        ResultFolder(Path(out), overwrite, inputs).check(names)


def _paths_among(values: Iterable[Any]) -> list[StrPath]:
    items = (item for one in values for item in (one if isinstance(one, list | tuple) else [one]))
    return [item for item in items if isinstance(item, str | os.PathLike)]


def _load_matplotlib() -> None:
    import_module("seatrial.report.render.canvas")


def writes[**Arguments, Answer](
    *names: str, report: bool = True
) -> Callable[[Callable[Arguments, Answer]], Callable[Arguments, Answer]]:
    """For a workflow that takes ``out`` and ``overwrite``, and saves these files beside its report."""

    def decorate(workflow: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
        @wraps(workflow)
        def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Answer:
            __tracebackhide__ = True
            parameters = inspect.signature(workflow).parameters.values()
            leading = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
            given: dict[str, Any] = dict(zip(leading, args, strict=False)) | kwargs
            if (out := given.pop("out", None)) is None:
                return workflow(*args, **kwargs)
            inputs = _paths_among([*given.values(), *args[len(leading) :]])
            folder = ResultFolder(Path(out), given.get("overwrite", False), inputs)
            with withdrawing_on_error(folder):
                require_writable(folder.path)
                withdraw(folder.path, UNFINISHED, inputs, overwrite=folder.overwrite)
                folder.check([*names, RESULT, PAGE] if report else names)
                with meanwhile(_load_matplotlib) if report else nullcontext():
                    return workflow(*args, **kwargs)

        return guarded

    return decorate
