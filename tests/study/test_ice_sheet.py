"""From a model that fails in three ways to its modes, its limits, and a next design that keeps to them."""

import json

import numpy as np
import pytest

import seatrial

pytestmark = pytest.mark.slow

RANGES = {
    "softness": (0.5, 8.0),
    "dt": (15.0, 70.0),
    "snowline": (500.0, 1500.0),
    "t_snow": (-2.0, 2.0),
    "t_rain": {"low": 0.5, "high": 4.0, "scale": "linear"},
    "idle": (0.0, 1.0),
}


def ice_cap(softness, dt, snowline, t_snow, t_rain, idle):
    """Glen's law on a flat bed, stepped forward explicitly."""
    if not t_snow < t_rain:
        raise ValueError(f"snow at {t_snow:.2f} C needs rain above it, not at {t_rain:.2f} C")
    spacing, thickness = 6e4, 1400 * np.sin(np.linspace(0, np.pi, 21)).clip(0) ** 0.5
    for step in range(int(9000 / dt)):
        slope = np.diff(thickness) / spacing
        diffusivity = 2.8e-5 * softness * np.convolve(thickness, [0.5, 0.5], "valid") ** 5 * slope**2
        if (courant := diffusivity.max() * dt / spacing**2) > 0.4:
            place = ("Victoria Land", "the Ronne Ice Shelf", "Wilkes")[step % 3]
            raise ValueError(f"Courant number {courant:.3f} too large near {place} at step {step}")
        snowfall = np.minimum((thickness[1:-1] - snowline) / 400, 0.2)
        thickness[1:-1] = (thickness[1:-1] + dt * (snowfall + np.diff(diffusivity * slope) / spacing)).clip(0)
        if not thickness[1:-1].any():
            raise ValueError(f"no ice is left at step {step}")
    return {"thickness": thickness.mean()}


def test_three_modes_their_causes_and_the_next_design(tmp_path):
    study = seatrial.sweep(ice_cap, RANGES, runs=250, jobs=1, out=tmp_path / "runs")
    analysis = seatrial.analyze_crashes(tmp_path / "runs", next_runs=100, out=tmp_path / "causes")
    result = json.loads((tmp_path / "causes/result.json").read_text())

    assert len(result["modes"]) == 3
    for word, causes in (
        ("rain", {"t_snow", "t_rain"}),
        ("Courant", {"softness", "dt"}),
        ("left", {"snowline"}),
    ):
        ((name, mode),) = (item for item in result["modes"].items() if word in item[0])
        runs = study.table[study.table["reason"].str.contains(word)]
        assert (mode["rows"], set(runs["failure_mode"])) == (runs["run"].tolist(), {name})
        assert causes <= set(mode["sensitivity"]["drivers"]) - {"idle"}
    thickness = result["advice"]["screening"]["outputs"]["thickness"]
    assert thickness["survivors"]["runs"] == study.counts["succeeded"]

    (limit,) = (limit for limit in analysis.limits if "t_rain" in limit.parameters)
    assert limit.expression in ("t_snow > t_rain", "t_snow >= t_rain", "t_rain < t_snow", "t_rain <= t_snow")
    assert (analysis.next_runs["t_snow"] < analysis.next_runs["t_rain"]).all()
    pasted = [limit.constraint for limit in analysis.limits]
    again = seatrial.sweep(ice_cap, RANGES, runs=60, constraints=pasted, jobs=1, rng=1)
    assert not again.table["reason"].str.contains("rain").any()
    assert again.failed.mean() < study.failed.mean() / 2
