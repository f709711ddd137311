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
        many = f"{outside} runs lie outside the trained ranges; their predictions are guesses."
        one = "1 run lies outside the trained ranges; its prediction is a guess."
        blocks.append(Text(one if outside == 1 else many, warning=True))
    if gaps := int(table["missing_values"].sum()):
        runs = "1 run has" if gaps == 1 else f"{gaps} runs have"
        blocks.append(Text(f"{runs} empty cells, which were taken as the training runs' mean.", warning=True))
    riskiest = (
        table.reset_index(drop=True).sort_values("p_fail", ascending=False, kind="stable").head(_MOST_ROWS)
    )
    rows = [_row(index + 1, run, changes.get(index + 1)) for index, run in riskiest.to_dict("index").items()]
    columns = ["Row", "p_fail", "p_fail_std", "Smallest safe change", "Note"]
    filled = [at for at in range(len(columns)) if at < 3 or any(row[at] for row in rows)]
    caption = "The riskiest first. --out writes every run to predictions.csv"
    caption += (
        ", and the changed ones to repaired_runs.csv, which a study takes as a design." if changes else "."
    )
    if fitted.has_skill and len(changes) < risky:
        caption += (
            f" A safe change was sought for only {len(changes)} of the risky runs; --changes raises that."
        )
    blocks.append(
        Table([columns[at] for at in filled], [[row[at] for at in filled] for row in rows], caption)
    )
    blocks.append(
        Picture(
            "risks", partial(planned_risks, table, fitted.threshold), "Each run's probability of failure."
        )
    )
    tone: Tone = "neutral" if not fitted.has_skill else "bad" if risky else "good"
    return Document("Which runs will crash?", answer, tone, [Section("Runs", blocks)], inputs)
