"""The compiled sums against plain NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial.equivalence.cell_tests.sorting import SORT_WIDTH, networks, sort_columns
from seatrial.equivalence.scan.cell_ranges import measure_ranges
from seatrial.equivalence.scan.fetching import fetch
from seatrial.equivalence.scan.regions import Regions
from seatrial.equivalence.scan.round_off import RoundOff
from seatrial.equivalence.scan.scores import LOCATION, score_cells, score_scale
from seatrial.equivalence.verdict.labellings import Labellings
from seatrial.equivalence.verdict.p_values import FieldScores, step_down
from seatrial.fields.ensemble import Columns, Field
from seatrial.runtime.jit import tile


@pytest.mark.parametrize(("control", "test"), [(4, 4), (30, 30), (40, 3), (70, 75)])
@pytest.mark.parametrize(
    ("shape", "level_axis"), [((3, 300), 0), ((300, 3), 1), ((20, 3, 15), 1), ((900,), None)]
)
def test_sums_match_numpy(control, test, shape, level_axis):
    rng = np.random.default_rng(0)
    members, start = control + test, 37
    # Evenly spread values, which no fence clips.
    values = rng.permuted(np.tile(np.arange(members, dtype=float), (863, 1)), axis=1).T.copy()
    values += rng.random(values.shape) / 2 + 100
    flat = tuple(size for axis, size in enumerate(shape) if axis != level_axis)
    area = rng.random(int(np.prod(flat))) + 0.5
    field = Field(
        "f",
        ("a", "b", "c")[: len(shape)],
        shape,
        values.dtype,
        Columns(("a",) * len(flat), flat, area),
        level_axis,
    )
    places = Regions.of(field, members).locate(start, 900)
    labellings = Labellings.draw(control, test, 199, rng)
    rows = np.arange(members)
    sums = score_cells(
        values, rows, measure_ranges(values, rows, 1, RoundOff.of(values.dtype)), places, labellings
    )

    scale = score_scale(labellings)
    location = (values - values.mean(axis=0)) / values.std(axis=0)
    spread = (abs(location) - abs(location).mean(axis=0)) / abs(location).std(axis=0)
    for kind, scores in enumerate((location, spread)):
        peaks = abs(scores[labellings.groups].sum(axis=1)).max(axis=1)
        np.testing.assert_allclose(sums.peaks[kind] / scale, peaks, rtol=0.005)
        if kind == LOCATION:
            np.testing.assert_allclose(sums.gram / scale**2, np.tril(scores @ scores.T), atol=0.5)
        by_region = np.zeros((places.regions, members))
        np.add.at(by_region, places.region, scores.T)
        np.testing.assert_allclose(sums.regions[kind] / scale, by_region, atol=0.05)

    level = np.indices(shape)[level_axis].ravel()[start:] if level_axis is not None else np.zeros(863, int)
    area = area.reshape(flat) if level_axis is None else np.expand_dims(area.reshape(flat), level_axis)
    weight = np.broadcast_to(area, shape).ravel()[start:]
    means = (sums.levels + sums.level_totals[1, :, None]) / sums.level_totals[0, :, None]
    for index in range(field.levels):
        expected = np.average(values[:, level == index], axis=1, weights=weight[level == index])
        np.testing.assert_allclose(means[index], expected, rtol=1e-7)


def test_patches_of_an_unordered_mesh_are_compact():
    rng = np.random.default_rng(0)
    longitude, latitude = rng.uniform(0, 360, 4000), np.degrees(np.arcsin(rng.uniform(-1, 1, 4000)))
    columns = Columns(("cell",), (4000,), x=longitude, y=latitude, on_sphere=True)
    regions = Regions.of(Field("f", ("cell",), (4000,), np.dtype(float), columns), 60)
    assert np.ptp(np.bincount(regions.patch)) <= 1
    assert max(np.ptp(latitude[regions.patch == patch]) for patch in range(regions.patches)) < 35


def test_step_down_follows_its_definition():
    scores = np.random.default_rng(0).normal(size=(6, 200))
    scores[:, 0] += np.arange(6)
    order = np.argsort(-scores[:, 0])
    raw = [(scores[order[place:]].max(axis=0) >= scores[order[place], 0]).mean() for place in range(6)]
    adjusted = step_down([FieldScores(row, "") for row in scores])
    np.testing.assert_allclose(adjusted[order], np.maximum.accumulate(raw))


@given(st.integers(1, 300), st.floats(0.05, 1), st.sampled_from(["f4", "f8"]), st.integers(0, 99))
def test_cells_are_fetched_and_measured_as_numpy_would(width, share, dtype, seed):
    rng = np.random.default_rng(seed)
    values, rows = rng.integers(9, size=(7, width)).astype(dtype), rng.permutation(7)[:5]
    picked = np.flatnonzero(np.append(rng.random(width - 1) < share, True))[:64].astype(np.uint32)
    into = tile(5, 64, dtype)
    fetch(values, rows, picked, into)
    np.testing.assert_array_equal(into[:, : picked.size], values[rows][:, picked])

    found = measure_ranges(values, rows, 1, RoundOff.of(values.dtype))
    np.testing.assert_array_equal(found.extremes, np.sort(values[rows], axis=0)[[0, 1, -2, -1]])
    np.testing.assert_array_equal(found.varying, np.flatnonzero(np.ptp(values[rows], axis=0)))


def test_missing_values_leave_the_extremes_of_the_others():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((9, 700)) < 0.4, np.nan, rng.normal(size=(9, 700)))
    found = measure_ranges(values, np.arange(9), 4, RoundOff.of(values.dtype))
    lowest = np.sort(np.nan_to_num(values, nan=np.inf), axis=0)[:2]
    highest = np.sort(np.nan_to_num(values, nan=-np.inf), axis=0)[-2:]
    np.testing.assert_array_equal(found.extremes, [*lowest, *highest])
    np.testing.assert_array_equal(found.present, np.isfinite(values).sum(axis=0))


def test_the_networks_sort_sides_of_any_sizes():
    rng = np.random.default_rng(0)
    for control, test in itertools.product([*range(1, 19), 31, 32, 33, 70], repeat=2):
        keys, labels = (tile(control + test, SORT_WIDTH, dtype) for dtype in ("f4", "i4"))
        keys[:] = values = rng.random(keys.shape, np.float32)
        sort_columns(keys, control, networks(control, test), labels)
        np.testing.assert_array_equal(keys, np.sort(values, axis=0))
        np.testing.assert_array_equal(labels != 0, values.argsort(axis=0) >= control)
