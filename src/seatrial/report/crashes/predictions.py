"""Predictions for planned runs, in words, a table and a figure."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import pandas as pd

from seatrial.crashes.advice.repair import Repair
from seatrial.crashes.committees.model import FittedModel
from seatrial.report.crashes.figures.skill_figures import planned_risks
from seatrial.report.crashes.labels import percent
from seatrial.report.render.document import Document, Element, Picture, Section, Table, Text, Tone

_MOST_ROWS = 500


def _row(number: int, run: Mapping[str, object], change: Repair | None) -> list[str]:
    marks = [
        word
        for key, word in (("outside_range", "outside the ranges"), ("missing_values", "empty cells"))
        if run[key]
    ]
    advice = str(run["smallest_change"]) + (f" (then {percent(change.p_fail)})" if change else "")
    return [str(number), f"{run['p_fail']:.3f}", f"{run['p_fail_std']:.3f}", advice, ", ".join(marks)]


def prediction_document(
    table: pd.DataFrame, fitted: FittedModel, changes: Mapping[int, Repair | None], inputs: Mapping[str, str]
) -> Document:
    risky = int(table["risky"].sum())
    answer = (
        f"{risky} of {len(table)} runs are risky, with a probability of failure of "
        f"{percent(fitted.threshold)} or more. Expect about {table['p_fail'].sum():.0f} failures."
    )
    blocks: list[Element] = []
    if not fitted.has_skill:
        answer = (
            "This model predicts no better than chance, so its probabilities do not tell these runs apart."
        )
    if outside := int(table["outside_range"].sum()):
        blocks.append(
            Text(
                f"{outside} runs lie outside the trained ranges; their predictions are guesses.", warning=True
            )
        )
    if gaps := int(table["missing_values"].sum()):
        blocks.append(
            Text(f"{gaps} runs have empty cells, which were taken as the training runs' mean.", warning=True)
        )
    riskiest = (
        table.reset_index(drop=True).sort_values("p_fail", ascending=False, kind="stable").head(_MOST_ROWS)
    )
    rows = [_row(index + 1, run, changes.get(index + 1)) for index, run in riskiest.to_dict("index").items()]
    columns = ["Row", "p_fail", "p_fail_std", "Smallest safe change", "Note"]
    width = 5 if any(row[4] for row in rows) else 4
    caption = (
        "The riskiest first. --out writes every run to predictions.csv, and the changed ones to "
        "repaired_runs.csv, which a study takes as a design."
    )
    blocks.append(Table(columns[:width], [row[:width] for row in rows], caption))
    blocks.append(
        Picture(
            "risks", partial(planned_risks, table, fitted.threshold), "Each run's probability of failure."
        )
    )
    tone: Tone = "neutral" if not fitted.has_skill else "bad" if risky else "good"
    return Document("Which runs will crash?", answer, tone, [Section("Runs", blocks)], inputs)
