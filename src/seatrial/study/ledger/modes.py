"""The failure modes of a study: the line of each run's log that says what went wrong, and which are alike."""

from __future__ import annotations

import re
from collections.abc import Sequence

from seatrial.study.ledger.records import PENDING, RUNNING, SUCCEEDED, Outcome
from seatrial.tables.messages import group_messages, says_something

_LINES_BACK = 4
_LINE_LENGTH = 200
# What run-time libraries, MPI and schedulers add after the model's last word, whatever its cause.
_BACKTRACE = (
    r"#\d+ |at \S+:\d+$|\S+ +[\dA-F]{16} |Image +PC |.*[Bb]acktrace( for this error)?:?$"
    r"|Could not print backtrace|Note: The following floating|Program received signal SIGABRT"
    r"|.*\(core dumped\)"
)
_LAUNCHER = (
    r"srun:|slurmstepd|=+ |\[[^\]]+\] *(\[ *\d+\]|\*\*\*|\d+ more)|(Abort\(\d+\)|application).* MPI_Abort"
    r"|MPI_ABORT was|with errorcode|NOTE: invoking MPI|You may or may not|exactly when Open MPI|Primary job"
    r"|(mpirun|mpiexec|prterun) (detected|noticed|has)|a non-zero exit code|the job to be terminated"
    r"|Process name:|Exit code:|Proc: |Errorcode:"
)
_AFTERWORD = re.compile(f"{_BACKTRACE}|{_LAUNCHER}")
_MARKED = re.compile(r"\b(ERROR|FATAL|ABORT)|(?i:(error|fatal|exception)\w*\s*[:!])|Program received signal")


def failure_message(outcome: Outcome) -> str:
    """The model's own words for a failure, or else ours."""
    cause, _, last = outcome.reason.partition(": ")
    if cause in ("error line", "exception") and last:
        return last
    if not cause.startswith(("exit status", "killed by signal")):
        return cause if cause.startswith("blow-up") else outcome.reason
    if outcome.error_line:
        return outcome.error_line
    lines = [line.strip()[:_LINE_LENGTH] for line in (*outcome.tail.splitlines(), last)]
    said = [line for line in lines if not _AFTERWORD.match(line) and says_something(line)][::-1]
    # The exit status is left out only beside an error message: a line of progress does not say why.
    marked = next(filter(_MARKED.search, said[: _LINES_BACK + 1]), None)
    return marked or ": ".join([cause, *said[:1]])


def failure_modes(outcomes: Sequence[Outcome]) -> list[str]:
    """Each run's mode; "" unless it has ended badly."""
    messages = ["" if o.status in (SUCCEEDED, RUNNING, PENDING) else failure_message(o) for o in outcomes]
    names = group_messages(filter(None, messages))
    return [names.get(message, "") for message in messages]
