"""A study's build command, which runs beside the study file before any run does."""

from __future__ import annotations

import logging
import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from seatrial.errors import InputError

log = logging.getLogger("seatrial")

_SHOWN_LINES = 15


def run_build(command: Sequence[str], home: Path, environment: Mapping[str, str], logs: Path) -> None:
    log.info(f"Building: {shlex.join(command)}")
    logs.parent.mkdir(parents=True, exist_ok=True)
    with logs.open("wb") as output:
        try:
            status = subprocess.call(
                command,
                cwd=home,
                env={**os.environ, **environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            cause = f"the build could not start: {command[0]} ({error.strerror})"
            raise InputError(cause, "Correct model.build. It runs in this folder.", home) from None
    if status:
        for line in logs.read_text(errors="replace").splitlines()[-_SHOWN_LINES:]:
            log.info(f"  {line[:300]}")
        raise InputError(f"the build failed (exit status {status})", f"Its output is in {logs}.", home)
