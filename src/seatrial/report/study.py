"""The words for a design, a study's state and a set of perturbed members."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seatrial.errors import listing
from seatrial.report.render.document import Document, Element, Section, Table, Text, Tone
from seatrial.study.launch.progress import tally
from seatrial.study.ledger.folder import StudyFolder
from seatrial.study.ledger.journal import Ledger
from seatrial.study.ledger.records import CRASHED, OVER_LIMIT, STATUSES, SUCCEEDED

if TYPE_CHECKING:
    from seatrial.space.parameters import Parameter
    from seatrial.study.spec.file import Study
    from seatrial.study.spec.plan import RunPlan

_METHODS = {"lhs": "Latin hypercube", "sobol": "Sobol sequence", "table": "from a table"}
_ROWS_IN_PAGE = 1000
_COLUMNS_IN_TERMINAL = 7


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)


def _parameter_row(parameter: Parameter) -> list[str]:
    if parameter.kind == "categorical":
        span, scale = listing(parameter.choices), "choice"
    else:
        span = f"{parameter.low:g} to {parameter.high:g}"
        scale = f"integer, {parameter.scale}" if parameter.kind == "integer" else parameter.scale
    return [parameter.name, span, scale, _cell(parameter.default), parameter.group]


def _rules(study: Study) -> Iterator[Text]:
    from seatrial.space.constrained import allowed_share
    from seatrial.study.spec.plan import design_space

    yield from (Text(f"Derived: {name} = {text}") for name, text in study.space.rules.derived.items())
    for number, table in enumerate(study.tables.design, 1):
        if (space := design_space(study, table)).rules.constraints:
            which = f" of design {number}" * (len(study.tables.design) > 1)
            share = (
                ""
                if table.table or not space
                else f" That is {100 * allowed_share(space):.3g}% of the space."
            )
            yield Text(f"Every run{which} meets: {'; '.join(space.rules.constraints)}.{share}")


def design_document(study: Study, plans: Sequence[RunPlan], columns: Mapping[str, list[Any]]) -> Document:
    runs, first = len(columns["run"]), plans[0]
    if study.tables.ensemble is not None:
        answer = f"{runs:,} members" + (f" in {len(plans)} variants." if first.variant else ".")
        names = [name for name in first.columns if name != "study"]
        rows = [[p.variant, str(p.runs), *(_cell(p.columns[name][0]) for name in names)] for p in plans]
        sections = [Section("", [Table(["variant", "members", *names], rows, brief_rows=len(rows))])]
    else:
        methods = listing(dict.fromkeys(_METHODS[design["method"]] for design in first.designs))
        answer = f"{runs:,} runs over {len(first.space)} parameters ({methods})."
        heads = ["parameter", "range", "scale", "default", "group"]
        rows = [
            [_cell(column[row]) for column in columns.values()] for row in range(min(runs, _ROWS_IN_PAGE))
        ]
        caption = "With --out DIR, design.csv has every run with every digit."
        sections = [
            Section("", [Table(heads, list(map(_parameter_row, first.space)), brief_rows=50)]),
            Section("", list(_rules(study))),
            Section(
                "Runs", [Table(list(columns), rows, caption)], brief=len(columns) <= _COLUMNS_IN_TERMINAL
            ),
        ]
    return Document(
        "Design", answer, "neutral", [s for s in sections if s.blocks], {"study": str(study.path)}
    )


def members_document(
    source: Path, variables: Sequence[str], amplitude: float, files: Sequence[Path], changed: float
) -> Document:
    answer = f"Wrote {len(files)} members to {files[0].parent}: {files[0].name} to {files[-1].name}."
    how = (
        f"Each cell of {listing(variables)} is multiplied by 1 + x, with x uniform in ±{amplitude:g}. "
        f"At least {changed:.0%} of the non-zero cells changed in every member."
    )
    return Document("Perturbed members", answer, "neutral", [Section("", [Text(how)])], {"file": str(source)})


def status_document(
    path: Path, variants: Mapping[str, StudyFolder], run: int | None, controller: str | None, *, is_kept: bool
) -> Document:
    counts = sum((folder.counts for folder in variants.values()), Counter[str]())
    blocks: list[Element] = []
    if "" not in variants:
        shown = [status for status in STATUSES if counts[status]]
        rows = [[name, *(str(folder.counts[s]) for s in shown)] for name, folder in variants.items()]
        blocks.append(Table(["variant", *shown], rows, brief_rows=len(rows)))
    failures = [
        [str(len(alike)), alike[0].status, f"{name} {alike[0].run}".strip(), folder.modes[alike[0].run - 1]]
        for name, folder in variants.items()
        for alike in folder.failures()
    ]
    if failures:
        caption = f"seatrial status {shlex.quote(str(path))} --run N shows a run's values and its log's tail."
        blocks.append(Table(["runs", "status", "first", "failure mode"], failures, caption * is_kept))
    blocks += _advice(variants, counts, controller)
    sections = [Section("", blocks)]
    if run is not None:
        sections += [_run_section(name, f, run) for name, f in variants.items() if run <= len(f.outcomes)]
    tone: Tone = "good" if counts[SUCCEEDED] == counts.total() else "neutral"
    return Document(
        "Study", f"{counts.total():,} runs: {tally(counts)}.", tone, sections, {"folder": str(path)}
    )


def _advice(variants: Mapping[str, StudyFolder], counts: Counter[str], controller: str | None) -> list[Text]:
    advice = []
    for name, folder in variants.items():
        where = f" of {name}" if name else ""
        if folder.manifest.halted:
            advice.append(
                Text(f"The runs{where} were stopped, as the first ones all died alike.", warning=True)
            )
        elif folder.counts[CRASHED] == len(folder.outcomes):
            advice.append(Text(f"Every run{where} crashed. Check the set-up.", warning=True))
        for words in folder.changes_in_words():
            advice.append(Text(f"In {name}, {words}." if name else f"R{words[1:]}.", warning=True))
        for metric, absent in folder.unread_metrics().items():
            advice.append(Text(f"{metric} could not be read from {absent} runs{where} that succeeded.", True))
    if any(counts[status] for status in OVER_LIMIT):
        words = "To repeat runs that passed a limit, raise run.walltime or run.memory. See also run.crash_on."
        advice.append(Text(words, warning=True))
    if not all(folder.is_complete for folder in variants.values()):
        resume = "Nothing is starting runs now. To make the rest, use `seatrial run` with the same folder."
        advice.append(Text(f"`seatrial run` is at work, as {controller}." if controller else resume))
    return advice


def _run_section(variant: str, folder: StudyFolder, run: int) -> Section:
    outcome = folder.outcomes[run - 1]
    facts = {"status": outcome.status, "reason": outcome.reason, "seconds": outcome.seconds or ""}
    facts["folder"] = str(Ledger(folder.path).run_folder(run))
    pairs = [*facts.items(), *folder.values(run).items(), *outcome.metrics.items()]
    rows = [[name, str(value)] for name, value in pairs if value not in ("", None)]
    blocks: list[Element] = [
        Table(["name", "value"], rows, brief_rows=len(rows)),
        *(Text(line, verbatim=True) for line in outcome.tail.splitlines()),
    ]
    return Section(f"Run {run} {variant}".strip(), blocks)
