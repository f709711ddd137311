"""The demo's story, told with the heads of its steps' own documents."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from seatrial.errors import listing
from seatrial.report.render.document import Document, Element, Picture, Section, Table, Text

# Each step's title, its introduction, and the kinds of figure that it shows.
_STEPS = {
    "check_reordered": (
        "1. Did the code change? A harmless change",
        "An ocean adds each cell's four mass fluxes in another order. `seatrial check` runs one month.",
        [],
    ),
    "check_windier": (
        "2. Did the code change? A tiny bug",
        "The wind is stronger by one part in a million.",
        ["shifts"],
    ),
    "growth": (
        "3. Round-off spreads",
        "Longer runs start a factor 1 ± 1e-14 apart. Soon they share no digit.",
        ["growth"],
    ),
    "harmless": (
        "4. Did the climate change? A harmless change",
        "The reordered sum again. `seatrial compare` takes means over year 3.",
        ["permutations"],
    ),
    "bug": (
        "5. Did the climate change? A subtle bug",
        "The wind stress is divided by the density of fresh water: 1000 for 1025 kg/m³.",
        ["permutations", "maps"],
    ),
    "crashes": (
        "6. Why it crashes",
        "Six parameters are swept. Gravity waves and currents that outrun the time step blow a run up.",
        ["network", "risk_map"],
    ),
}


def _section(step: str, document: Document) -> Section:
    title, introduction, kinds = _STEPS[step]
    blocks: list[Element] = [Text(introduction), Text(document.answer)]
    if step != "growth" and not step.startswith("check"):
        every = (block for section in document.sections for block in section.blocks)
        blocks += [replace(block, brief_rows=6) for block in every if isinstance(block, Table)][:1]
    first_of_kind: dict[str, Picture] = {}
    for name, picture in document.pictures().items():
        first_of_kind.setdefault(name.partition(":")[0], replace(picture, name=f"{step}/{name}"))
    return Section(title, blocks + [first_of_kind[kind] for kind in kinds if kind in first_of_kind])


def demo_document(
    steps: Mapping[str, Document],
    *,
    harmless_passed: bool,
    bug_passed: bool,
    drivers: Sequence[str],
    seed: int,
) -> Document:
    harmless = "passes" if harmless_passed else "raises a false alarm, as one seed in 20 will"
    bug = "do not both fail" if bug_passed else "fail"
    causes = f"come from {listing(drivers)}" if drivers else "stay unexplained"
    onward = "`seatrial demo --out DIR` keeps the full reports, the ensembles and the table of runs."
    return Document(
        "seatrial on its built-in ocean",
        f"The harmless change {harmless}, the bugs {bug}, and the crashes {causes}.",
        "good" if harmless_passed and not bug_passed and drivers else "neutral",
        [*(_section(step, document) for step, document in steps.items()), Section("", [Text(onward)])],
        {"command": f"seatrial demo --seed {seed}"},
    )
