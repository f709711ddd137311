"""A crash analysis as plain data: the content of ``result.json``."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from math import nan
from typing import Any

from seatrial.crashes.findings import CrashFindings, Evaluation, FailureMode
from seatrial.crashes.sensitivity.causes import QUANTITIES, Causes, VarianceShare
from seatrial.space.parameters import Parameter

_CURVE_POINTS = 200
_NO_SHARE = VarianceShare(nan, nan, (nan, nan), (nan, nan))


def _parameter_data(parameter: Parameter) -> dict[str, Any]:
    fields = ("choices",) if parameter.kind == "categorical" else ("low", "high", "scale")
    return {name: getattr(parameter, name) for name in ("kind", *fields, "group", "units")}


def _evaluation_data(evaluation: Evaluation) -> dict[str, Any]:
    curve = evaluation.curve("mean")
    step = slice(len(curve.thresholds) - 1, None, -1 - len(curve.thresholds) // _CURVE_POINTS)
    points = {
        name: getattr(curve, name)[step][::-1]
        for name in ("thresholds", "recall", "precision", "false_alarm_rate")
    }
    return {
        "runs": len(evaluation.failed),
        "failures": int(evaluation.failed.sum()),
        **asdict(evaluation.skill),
        "rules": {name: asdict(score) for name, score in evaluation.rules.items()},
        "curve": {name: values.tolist() for name, values in points.items()},
    }


def _shares_data(shares: Mapping[str, VarianceShare]) -> dict[str, dict[str, Any]]:
    fields = ("main", "total", "main_interval", "total_interval")
    return {field: {name: getattr(share, field) for name, share in shares.items()} for field in fields}


def _network_data(causes: Causes, groups: Mapping[str, str]) -> dict[str, list[dict[str, Any]]]:
    return {
        "nodes": [
            {
                "name": name,
                "group": groups[name],
                "main": share.main,
                "total": share.total,
                "driver": name in causes.effects,
            }
            for name, share in causes.parameters.items()
        ],
        "edges": [
            {"parameters": list(names), "share": share}
            for names, share in causes.visible_interactions.items()
        ],
    }


def _sensitivity_data(causes: Causes | None, findings: CrashFindings) -> dict[str, Any]:
    if causes is None:
        return {"r2": None, "main": {}, "total": {}, "drivers": []}
    space = findings.runs.space
    names = space.names
    forms = {
        form: [
            {"degrees": {names[axis]: degree for axis, degree in term}, "coefficient": coefficient}
            for term, coefficient in causes.expansion.leading_terms(plain=form == "plain")
        ]
        for form in ("legendre", "plain")
    }
    return {
        "quantity": QUANTITIES[causes.quantity],
        "estimator": "sampled" if causes.sampled else "expansion",
        "r2": causes.r2,
        **_shares_data(causes.parameters),
        "drivers": causes.drivers,
        "direction": {name: effect.direction for name, effect in causes.effects.items()},
        "evidence": dict(causes.evidence),
        "interactions": [
            {"parameters": list(names), "share": share} for names, share in causes.interactions.items()
        ],
        "groups": _shares_data(causes.groups),
        "independent": findings.dependence is None,
        "network": _network_data(causes, {parameter.name: parameter.group for parameter in space}),
        "effects": {
            name: {"values": list(e.values), "p_fail": e.p_fail.tolist(), "risky": list(map(list, e.risky))}
            for name, e in causes.effects.items()
        },
        "expansion": forms,
    }


def _advice_data(findings: CrashFindings) -> dict[str, Any]:
    """The screen and the safe box, each with the training and held-out runs that it keeps."""
    if findings.causes is None:
        return {"screening": None, "safe_ranges": None}
    evaluations = {"training": findings.cross_validated} | (
        {"holdout": findings.holdout} if findings.holdout else {}
    )
    threshold, policy, box = findings.fitted.threshold, findings.plan.policy, findings.box
    aim = {"cost_ratio": policy.cost} if policy.catch is None else {"catch": policy.catch}
    screened = {name: asdict(findings.kept_by_screen(evaluation)) for name, evaluation in evaluations.items()}
    advice: dict[str, Any] = {"screening": {"threshold": threshold, **aim, **screened}, "safe_ranges": None}
    if box is not None:
        inside = {name: asdict(findings.kept_by_box(evaluation)) for name, evaluation in evaluations.items()}
        advice["safe_ranges"] = {
            "risk_limit": box.risk_limit,
            "risk": box.risk,
            "risk_bound": box.risk_bound,
            "share": box.share,
            "ranges": box.ranges,
            **inside,
        }
    return advice


def _mode_data(mode: FailureMode, findings: CrashFindings) -> dict[str, Any]:
    if mode.skill is None:
        return {"failures": mode.failures, "refused": mode.refusal}
    return {
        "failures": mode.failures,
        "skill": asdict(mode.skill),
        "sensitivity": _sensitivity_data(mode.causes, findings),
    }


def findings_data(findings: CrashFindings) -> dict[str, Any]:
    runs = findings.runs
    data = {
        "runs": int(runs.counted.sum()),
        "failures": int(runs.failed[runs.counted].sum()),
        **findings.limits.plain_data(),
        "method": findings.plan.method.name,
        "skill": _evaluation_data(findings.cross_validated),
        **({"holdout": _evaluation_data(findings.holdout)} if findings.holdout else {}),
        "sensitivity": _sensitivity_data(findings.causes, findings),
        "advice": _advice_data(findings),
        "committee": dict(findings.committee_summary),
        "parameters": {parameter.name: _parameter_data(parameter) for parameter in runs.space},
        "ties": findings.possible.describe(),
    }
    if findings.modes:
        data["modes"] = {name: _mode_data(mode, findings) for name, mode in findings.modes.items()}
    return data


def parameter_rows(findings: CrashFindings) -> list[dict[str, Any]]:
    """Each parameter's shares, direction and safe range, with the same keys in every row."""
    causes, safe = findings.causes, findings.box.ranges if findings.box else {}
    rows = []
    for name in findings.ranked_names:
        share = causes.parameters[name] if causes else _NO_SHARE
        effect, kept = causes.effects.get(name) if causes else None, safe.get(name, {})
        rows.append(
            {
                "parameter": name,
                "main": share.main,
                "total": share.total,
                "total_low": share.total_interval[0],
                "total_high": share.total_interval[1],
                "driver": effect is not None,
                "direction": effect.direction if effect else None,
                "safe_low": kept.get("low", nan),
                "safe_high": kept.get("high", nan),
                "safe_choices": kept.get("choices"),
            }
        )
    return rows
