"""False alarms and power in words and tables."""

from __future__ import annotations

from collections.abc import Sequence

from seatrial.equivalence.findings import Calibration, PowerCurve, Rate
from seatrial.equivalence.planning.power import RULES, PowerPlan
from seatrial.errors import listing
from seatrial.report.comparison.figures.trials import calibration_pictures, power_pictures
from seatrial.report.render.document import Document, Element, Section, Table, Text
from seatrial.report.render.names import RULE_NAMES
from seatrial.report.render.numbers import p_text


def _interval(rate: Rate) -> str:
    return f"{rate.low:.1%} to {rate.high:.1%}"


def calibration_document(found: Calibration) -> Document:
    alpha, default = found.options.alpha, found.rates["permutation"]
    rates = Table(
        ("Rule", "False alarms", "95% interval"),
        [(RULE_NAMES[rule], f"{rate.rate:.1%}", _interval(rate)) for rule, rate in found.rates.items()],
        "A cell test raises an alarm where any cell of any field rejects.",
        [row for row, rate in enumerate(found.rates.values()) if rate.low > alpha],
    )
    percentiles = {name: found.rejecting_percentile(name) for name in found.cells}
    cells = Table(
        ("Field", "Cells", "KS", "Cucconi"),
        [
            (
                name,
                f"{found.cells[name]:,}",
                *(f"{top[t]:,} / {top[f'{t}_fdr']:,}" for t in ("ks", "cucconi")),
            )
            for name, top in percentiles.items()
        ],
        "The 95th percentile of the cells that reject, before / after Benjamini-Hochberg.",
    )
    is_mixed = found.ordered_p_value <= alpha
    ordered = f"The pool's first half against its second: p = {p_text(found.ordered_p_value)}."
    advice = " They differ: it may mix machines, compilers or settings." if is_mixed else ""
    pool: list[Element] = [Text(ordered + advice, warning=is_mixed)]
    if found.duplicates:
        groups = listing((" = ".join(group) for group in found.duplicates), 4)
        pool.append(Text(f"Some members are duplicates of each other: {groups}.", warning=True))
    if found.unanswered:
        pool.append(Text(f"{found.unanswered:,} splits gave no verdict, and so no alarm.", warning=True))
    return Document(
        "How often is the alarm false?",
        f"The default verdict raised a false alarm in {default.rate:.1%} of {found.trials:,} splits into "
        f"{found.control_members} + {found.members} members ({_interval(default)}; alpha = {alpha:g}).",
        "bad" if is_mixed or found.duplicates or default.low > alpha else "good",
        [
            Section("False alarms", [rates]),
            Section("Rejecting cells", [cells]),
            Section("The pool", pool),
            Section("Evidence", calibration_pictures(found), brief=False),
        ],
        {
            "alpha": f"{alpha:g}",
            "permutations": f"{found.options.permutations:,}",
            "trials": f"{found.trials:,}",
        },
    )


def _needed(curve: PowerCurve, rule: str) -> str:
    needed = curve.needed[rule]
    if needed is None:
        return f"> {curve.members[-1]}"
    return f"{needed} or fewer" if needed == curve.members[0] else str(needed)


def _curve(curve: PowerCurve) -> Section:
    rows = [
        (str(count), *(f"{curve.rates[rule][row].rate:.0%}" for rule in RULES))
        for row, count in enumerate(curve.members)
    ]
    rows.append(("For 80%", *(_needed(curve, rule) for rule in RULES)))
    blocks: list[Element] = [
        Table(("Members", *(RULE_NAMES[rule] for rule in RULES)), rows, brief_rows=len(rows))
    ]
    if curve.overlapping:
        blocks.append(
            Text(
                f"A pool of {curve.pool} is too small for draws of {listing(curve.overlapping)}: they share "
                "most of their members, so those rates say more about this pool than about the change.",
                warning=True,
            )
        )
    return Section(curve.label, blocks)


def power_document(curves: Sequence[PowerCurve], plan: PowerPlan) -> Document:
    side = (
        f"Test members against {plan.control_members} controls" if plan.control_members else "Members a side"
    )
    needed = "; ".join(f"{_needed(curve, 'permutation')} for {curve.label}" for curve in curves)
    options = plan.options
    return Document(
        "How many members does it take?",
        f"{side} for 80% power with the default verdict: {needed}.",
        "neutral",
        [*map(_curve, curves), Section("Evidence", power_pictures(curves), brief=False)],
        {
            "alpha": f"{options.alpha:g}",
            "permutations": f"{options.permutations:,}",
            "trials": f"{plan.trials:,}",
        },
    )
