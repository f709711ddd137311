import itertools
import re
from xml.etree import ElementTree

import netCDF4
import numpy as np
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import seatrial
from seatrial.fields.ensemble import Columns
from seatrial.report import field_figures
from seatrial.report.comparison.figures.maps import NO_COLUMN, rasterise
from seatrial.testing import assert_same_climate

ODD_NAME = r"<b>$\frac{$ & _a_rather_long_name_as_some_models_write_them"


def ensemble(seed, shift=0.0, scale=1.0):
    rng = np.random.default_rng(seed)
    warm = rng.normal(size=(12, 5, 9, 12))
    warm[:, 1, 6:, :3] += shift
    warm[:, :, :2, 8:] = np.nan
    return xr.Dataset(
        {
            ODD_NAME: (("member", "depth", "lat", "lon"), scale * warm, {"units": "$K$"}),
            "line": (("member", "station"), rng.normal(size=(12, 7))),
            "total": ("member", rng.normal(size=12)),
        },
        {
            "depth": ("depth", [5.0, 20, 100, 900, 4500], {"units": "m", "axis": "Z"}),
            "lat": ("lat", np.linspace(-80, 80, 9), {"units": "degrees_north"}),
            "lon": ("lon", np.arange(15.0, 360, 30), {"units": "degrees_east"}),
        },
    )


@pytest.fixture(scope="module")
def failed():
    return seatrial.compare(ensemble(0), ensemble(1, shift=8))


def assert_readable(figure):
    """Every axis has a label, and no text overlaps another or leaves the figure."""
    FigureCanvasAgg(figure).draw()
    drawn = {}
    for text in figure.findobj(Text):
        text.draw = lambda renderer, text=text: drawn.setdefault(text, text.get_window_extent(renderer))
    figure.canvas.draw()
    boxes = [(text.get_text(), box) for text, box in drawn.items() if text.get_visible() and text.get_text()]
    assert len(boxes) > 5
    for name, box in boxes:
        assert all(figure.bbox.padded(1).contains(*corner) for corner in (box.min, box.max)), name
    for (name, box), (other, other_box) in itertools.combinations(boxes, 2):
        assert not box.padded(-1).overlaps(other_box), (name, other)


def at(raster, x, y):
    west, east, south, north = raster.extent
    rows, columns = raster.positions.shape
    return raster.positions[
        int((y - south) / (north - south) * rows), int((x - west) / (east - west) * columns)
    ]


@pytest.mark.parametrize("scale", [1.0, 3e-12, 4e3])
@pytest.mark.slow
def test_every_comparison_figure_is_readable(scale):
    result = seatrial.compare(ensemble(0, scale=scale), ensemble(1, shift=8, scale=scale))
    kinds = {name.partition(":")[0] for name in result.figure_names}
    assert kinds == {"permutations", "shifts", "p_values", "shift_map", "maps", "profile", "global_means"}
    for name in result.figure_names:
        assert_readable(result.figure(name))


def test_false_alarm_and_power_figures_are_readable():
    pool = xr.concat([ensemble(0), ensemble(1)], "member")
    changes = [ensemble(2, shift=1), ensemble(3, shift=3)]
    results = (
        seatrial.calibrate(pool, members=8, trials=20),
        seatrial.power(pool, changes, members=[6, 9], trials=10),
    )
    figures = [result.figure(name) for result in results for name in result.figure_names]
    assert len(figures) == 4
    for figure in figures:
        assert_readable(figure)


def test_the_map_shows_the_change_and_the_land_where_they_are(failed):
    difference = failed.figure(f"maps:{ODD_NAME}").axes[0].images[0]
    assert list(difference.get_extent()) == [0, 360, -90, 90]
    pixels = difference.get_array()
    assert pixels[135:, :99].min() > np.ma.median(pixels) + 0.5
    assert pixels.mask[:40, 270:].all()
    assert pixels.mask.mean() == pytest.approx(8 / 108, abs=0.01)


@pytest.mark.parametrize("shift", [8, 300, 1e9])
def test_a_failure_opens_with_its_worst_level_and_a_section(shift):
    result = seatrial.compare(ensemble(0), ensemble(1, shift=shift))
    page = result.to_html()
    assert page.index("<img") < page.index("<table")
    figure = result.figure(result.figure_names[0])
    assert_readable(figure)
    (level,) = (axes for axes in figure.axes if axes.images)
    assert "level 1 (20 m)" in level.get_title("left")
    assert np.ma.median(level.images[0].get_array()[135:, :99]) == pytest.approx(shift, rel=0.2)
    section = figure.axes[0].collections[0].get_array()
    assert section[1, 6:].mean() == pytest.approx(shift / 4, rel=0.2)
    assert abs(np.delete(section, 1, axis=0)).max() < 1


def monthly(seed, records=12, since=None):
    """From record ``since`` the surface of ``sea`` is warm in the north; four later, all of ``air`` is."""
    sea, air = np.random.default_rng(seed).normal(size=(2, 10, records, 3, 9, 12))
    if since is not None:
        sea[:, since:, 0, 6:] += 5
        air[:, since + 4 :] += 2
    dims = ("member", "time", "depth", "lat", "lon")
    coordinates = ensemble(0).isel(depth=slice(3)).coords
    time = ("time", 30.0 * np.arange(records), {"units": "days since 2001-01-01", "calendar": "360_day"})
    return xr.Dataset({"air": (dims, air), "sea": (dims, sea)}, {**coordinates, "time": time})


def test_the_history_shows_when_each_field_begins_to_differ():
    result = seatrial.compare(monthly(0), monthly(1, since=3), alpha=0.005)
    assert result.figure_names[:4] == ["history", "onset_map:sea", "shift_map:sea", "onset_map:air"]
    axes = result.figure("history").axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["sea", "air"]
    sea, air = (np.ma.masked_invalid(row.get_array()[0]) for row in axes.collections)
    assert (sea.mask.tolist(), air.mask.tolist()) == ([True] * 3 + [False] * 9, [True] * 7 + [False] * 5)
    assert 10 ** air.compressed() == pytest.approx(2, rel=0.1)
    assert "2001-04-01" in result.figure("onset_map:sea").axes[0].get_title("left")


@pytest.mark.parametrize("records", [8, 32, 100])
def test_the_figures_of_time_are_readable(records):
    result = seatrial.compare(monthly(0, records), monthly(1, records, since=3), period="all")
    for name in ("history", "onset_map:sea"):
        assert_readable(result.figure(name))


def test_a_figure_of_time_says_why_it_cannot_be_drawn(failed):
    with pytest.raises(seatrial.InputError, match="only time means"):
        field_figures.history(failed.findings)
    passed = seatrial.compare(monthly(0), monthly(1), alpha=0.005)
    assert_readable(field_figures.history(passed.findings))
    with pytest.raises(seatrial.InputError, match="no onset"):
        field_figures.onset_map(passed.findings, "sea")


def test_the_profile_puts_the_sea_floor_down(failed):
    axes = failed.figure(f"profile:{ODD_NAME}").axes[0]
    assert axes.yaxis_inverted()
    assert axes.get_ylabel() == "depth (m)"
    assert axes.get_yticklabels()[np.argmax(axes.lines[-1].get_xdata())].get_text() == "20"


def test_a_regional_grid_across_the_prime_meridian_stays_in_one_piece():
    x, y = np.meshgrid([350.0, 355, 0, 5], [60.0, 55, 50], indexing="ij")
    raster = rasterise(Columns(("lon", "lat"), x.shape, None, x.ravel(), y.ravel(), on_sphere=True))
    assert raster.extent == (-12.5, 7.5, 47.5, 62.5)
    assert (at(raster, -10, 60), at(raster, 5, 55)) == (0, 10)


def test_the_qu240_mesh_has_its_continents(data):
    with netCDF4.Dataset(data / "mpaso" / "mpaso.rst.0001-01-06_00000.nc") as mesh:
        x, y = (np.degrees(mesh[name][:].data) for name in ("lonCell", "latCell"))
        sea_share = mesh["areaCell"][:].sum() / (4 * np.pi * mesh.sphere_radius**2)
    raster = rasterise(Columns(("nCells",), x.shape, None, x, y, on_sphere=True))
    assert {at(raster, *place) for place in [(20, 10), (135, -25), (320, 72), (90, -80)]} == {NO_COLUMN}
    assert abs(x[at(raster, 200, 0)] - 200) < 2
    weights = np.cos(np.radians(np.linspace(-90, 90, len(raster.positions))))
    assert np.average((raster.positions != NO_COLUMN).mean(axis=1), weights=weights) == pytest.approx(
        sea_share, abs=0.03
    )


def test_a_curvilinear_grid_has_its_continents(data):
    with netCDF4.Dataset(data / "formats" / "pop.nc") as pop:
        x, y, warmth = (pop[name][:].filled(np.nan).astype(float).ravel() for name in ("lon2d", "lat2d", "t"))
    raster = rasterise(Columns(("nlat", "nlon"), (384, 320), None, x, y, on_sphere=True), 2)
    assert warmth[::2][at(raster, 160, 0)] > 25
    assert np.isnan(warmth[::2][at(raster, 20, 10)])
    assert at(raster, 100, -88) == NO_COLUMN


@pytest.mark.slow
def test_300_fields_make_a_short_page():
    rng = np.random.default_rng(0)
    control, test = (
        xr.Dataset({f"f{n}": (("member", "y", "x"), rng.normal(shift, size=(8, 6, 6))) for n in range(300)})
        for shift in (0, 2)
    )
    page = seatrial.compare(control, test).to_html()
    assert len(page) < 3e6
    assert page.count("<img") < 25
    assert len(set(re.findall(r"<td>(f\d+)</td>", page))) == 300


def test_junit_fails_the_verdict_and_the_field_at_fault(failed):
    suite = ElementTree.fromstring(failed.to_junit()).find("testsuite")
    assert [case.get("name") for case in suite if case.find("failure") is not None] == [
        "same climate",
        ODD_NAME,
    ]
    assert (suite.get("tests"), suite.get("failures")) == ("4", "2")
    assert "<failure" not in seatrial.compare(ensemble(0), ensemble(0)).to_junit()


def test_assert_same_climate(tmp_path):
    assert assert_same_climate(ensemble(0), ensemble(1, shift=8), variables=["line"]).passed
    with pytest.raises(AssertionError, match=r"(?s)differ in <b>.*What changed.*report is in"):
        assert_same_climate(ensemble(0), ensemble(1, shift=8), out=tmp_path)
    assert (tmp_path / "report.html").exists()
    with pytest.raises(seatrial.InputError):
        assert_same_climate(ensemble(0), ensemble(1).isel(lon=slice(5)))
