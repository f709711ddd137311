"""Each kind of failure by itself, and what screening does to the runs that survive."""

from __future__ import annotations

from collections.abc import Mapping

from seatrial.crashes.advice.survivors import Removed, ScreenedOutput
from seatrial.crashes.findings import CrashFindings, FailureMode
from seatrial.errors import listing
from seatrial.report.crashes.labels import number, percent, risky_side
from seatrial.report.crashes.skill import auc_text
from seatrial.report.render.document import Element, Section, Table, Text

_NAMED_TAILS, _BRIEF_ROWS = 3, 5


def mode_section(findings: CrashFindings) -> Section:
    rows = [[name, str(mode.failures), *_finding(mode)] for name, mode in findings.modes.items()]
    caption = "Each mode against the runs that succeeded."
    caption += " * stands for what differs between its messages." * any("*" in n for n in findings.modes)
    table = Table(["Mode", "Failed", "AUC (95% interval)", "Drivers"], rows, caption)
    return Section("Failure modes", [table] if rows else [])


def _finding(mode: FailureMode) -> list[str]:
    if mode.skill is None:
        return ["-", "too few to learn from"]
    if (causes := mode.causes) is None:
        return [auc_text(mode.skill), "no link found"]
    drivers = listing(f"{name} ({risky_side(causes, name)})" for name in causes.drivers)
    return [auc_text(mode.skill), drivers or "none stands out"]


def survivor_section(outputs: Mapping[str, ScreenedOutput]) -> Section:
    return Section("What screening does to the survivors", _survivor_blocks(outputs) if outputs else [])


def _survivor_blocks(outputs: Mapping[str, ScreenedOutput]) -> list[Element]:
    def cell(part: Removed) -> str:
        return f"{percent(part.share)} ({part.removed} of {part.runs})"

    tenths = {
        f"{percent(part.share)} of the {end} tenth of {name}": (end in one.thinned, part.share)
        for name, one in outputs.items()
        for end, part in (("lowest", one.lowest_tenth), ("highest", one.highest_tenth))
    }
    tails = [words for words, (is_clear, _) in tenths.items() if is_clear]
    whole = max((one.survivors for one in outputs.values()), key=lambda part: part.runs)
    said = f"Screening would also have removed {percent(whole.share)} of the runs that succeeded"
    if tails:
        said += f", but {listing(tails, _NAMED_TAILS)}. A screened ensemble has too few such runs."
    elif whole.removed:
        said += f", and {max(tenths, key=tenths.__getitem__)}. No tail loses more, and it may be chance."
    else:
        said = "Screening would have removed none of the runs that succeeded."
    rows = [
        [name, cell(one.lowest_tenth), cell(one.highest_tenth), number(one.mean), number(one.mean_kept)]
        for name, one in outputs.items()
    ]
    heads = ["Output", "Lowest tenth removed", "Highest tenth removed", "Mean", "Mean if screened"]
    flagged = [row for row, one in enumerate(outputs.values()) if one.thinned]
    return [Text(said, warning=bool(tails)), Table(heads, rows, flagged=flagged, brief_rows=_BRIEF_ROWS)]
