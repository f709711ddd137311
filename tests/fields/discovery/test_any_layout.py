"""One ensemble, written in many ways, has one verdict; and a change anywhere in it is found."""

import itertools
from dataclasses import dataclass

import cftime
import numpy as np
import pytest
import xarray as xr
from model_output import noise

import seatrial

MEMBERS, RECORDS = 6, 4
LAT, LON = np.linspace(-50, 50, 6), np.arange(8) * 45.0
DIMS = {"warmth": ("time", "lat", "lon"), "salt": ("time", "lat", "lon"), "storms": ("time", "lat", "lon")}
DIMS |= {"peak": ("lat", "lon"), "total": ("time",)}


def ensemble(side):
    """On a raster that every encoding holds exactly, and with a climate that differs from place to place."""
    sizes = {"time": RECORDS, "lat": LAT.size, "lon": LON.size}
    fields = {}
    for at, (name, dims) in enumerate(DIMS.items()):
        shape = [sizes[dim] for dim in dims]
        values = 40 * noise(shape[-2:], at) + 8 * noise((MEMBERS, *shape), at, side)
        fields[name] = (
            ("member", *dims),
            np.round(values).astype("i4") if name == "storms" else np.round(values * 16) / 16,
        )
    return xr.Dataset(fields, {"lat": LAT, "lon": LON})


@dataclass
class Layout:
    members: list[str] | None  # None: along a dimension
    segments: list[slice]
    segment_names: list[str]
    cuts: tuple[int, int]
    tile_names: str
    streams: list[list[str]]
    separators: list[str]
    order: list[int]
    suffix: str
    calendar: tuple[str, str]
    time_units: str
    form: str
    group: str
    packed: bool

    @classmethod
    def draw(cls, seed):
        rng = np.random.default_rng(seed)

        def one(*choices):
            return choices[rng.integers(len(choices))]

        edges = one([0, 4], [0, 2, 4], [0, 1, 4], [0, 1, 2, 3, 4])
        form = one("NETCDF3_64BIT", "NETCDF4", "deflated")
        return cls(
            members=one(
                None,
                [f"m{n}" for n in range(MEMBERS)],
                [f"{n + 1:04}" for n in range(MEMBERS)],
                [f"r{n + 1}i1p1f1" for n in range(MEMBERS)],
                ["ada", "bo", "cyd", "dov", "eli", "fay"],
            ),
            segments=list(itertools.starmap(slice, itertools.pairwise(edges))),
            segment_names=one(
                ["a", "b", "c", "d"],
                ["win", "spr", "sum", "aut"],
                ["8", "9", "10", "11"],
                [f"1999-0{m}" for m in range(1, 5)],
            ),
            cuts=one((1, 1), (1, 1), (2, 1), (1, 3), (2, 2)),
            tile_names=one("tile{}", "p{:03}", "{}"),
            streams=one([list(DIMS)], [["warmth", "peak"], ["salt", "storms", "total"]]),
            separators=[one("/", ".", "_") for _ in range(3)],
            order=rng.permutation(4).tolist(),
            suffix=one(".nc", ".nc", ".NC4", ".cdf", ".out", ""),
            calendar=one(
                ("noleap", "NOLEAP"),
                ("360_day", "thirty_day_months"),
                ("proleptic_gregorian", "gregorian_proleptic"),
            ),
            time_units=one("days since 1999-01-01", "seconds since 1970-01-01 00:00:00", "day as %Y%m%d.%f"),
            form=form,
            group=one("", "sea") if form != "NETCDF3_64BIT" else "",
            packed=one(False, True),
        )

    def times(self):
        dates = [
            cftime.datetime(1999, 3, 1 + day // 2, 12 * (day % 2), calendar=self.calendar[0])
            for day in range(RECORDS)
        ]
        if " as " in self.time_units:
            values = [19990300 + date.day + date.hour / 24 for date in dates]
        else:
            values = cftime.date2num(dates, self.time_units)
        return "time", np.array(values, float), {"units": self.time_units, "calendar": self.calendar[1]}

    def parts(self, data):
        data = data.assign_coords(time=self.times())
        boxes = itertools.product(
            np.array_split(range(LAT.size), self.cuts[0]), np.array_split(range(LON.size), self.cuts[1])
        )
        choices = (
            [(name, {"member": at}) for at, name in enumerate(self.members)] if self.members else [("", {})],
            [(name, {"time": span}) for name, span in zip(self.segment_names, self.segments, strict=False)],
            [
                (self.tile_names.format(at + 1), {"lat": lat, "lon": lon})
                for at, (lat, lon) in enumerate(boxes)
            ],
            list(zip(["air", "ocn"], self.streams, strict=False)),
        )
        for member, segment, tile, (stream, names) in itertools.product(*choices):
            words = [member[0], segment[0], tile[0], stream]
            first, *rest = filter(None, (words[at] for at in self.order))
            path = first + "".join(map("".join, zip(self.separators, rest, strict=False)))
            yield path + self.suffix, data[names].isel(member[1] | segment[1] | tile[1]).copy(deep=True)

    def write(self, folder, parts):
        for name, part in parts:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            encoding = {
                name: {"zlib": True} if self.form == "deflated" and part[name].ndim else {} for name in part
            }
            if self.packed and "warmth" in part:
                encoding["warmth"] |= {"dtype": "i4", "scale_factor": 2.0**-10, "_FillValue": -(2**31)}
            form = "NETCDF4" if self.form == "deflated" else self.form
            part.to_netcdf(
                folder / name, format=form, group=self.group or None, encoding=encoding, engine="netcdf4"
            )
        return folder


def by_name(result):
    return {name.rpartition("/")[2]: found for name, found in result.variables.items()}


@pytest.fixture(scope="module")
def plain():
    return seatrial.compare(ensemble(0), ensemble(1))


def check(seed, folder, plain):
    layout = Layout.draw(seed)
    control = layout.write(folder / "control", layout.parts(ensemble(0)))
    parts = list(layout.parts(ensemble(1)))
    result = seatrial.compare(control, layout.write(folder / "test", parts))
    assert (result.passed, result.p_value) == (plain.passed, plain.p_value), layout
    assert {name: found.p_value for name, found in by_name(result).items()} == {
        name: found.p_value for name, found in plain.variables.items()
    }

    # A shift of one record, in one corner of one variable.
    rng, data = np.random.default_rng([seed, 1]), ensemble(1)
    shifted = rng.choice(list(DIMS))
    data[shifted][(slice(None), *(rng.integers(size) for size in data[shifted].shape[1:]))] += 1000
    changed = list(layout.parts(data))
    # An Inf, in another, is the one change that shows from a single value of a single member.
    spared = {shifted, "storms", "warmth" if layout.packed else ""}
    places = [(part, name) for _, part in changed for name in part if name not in spared]
    part, blown = places[rng.integers(len(places))]
    part[blown].values.flat[rng.integers(part[blown].size)] = np.inf
    new = [now for now, before in zip(changed, parts, strict=True) if not now[1].equals(before[1])]
    found = by_name(seatrial.compare(control, layout.write(folder / "test", new)))
    assert found[shifted].at_fault and found[blown].at_fault, layout
    assert [name for name, field in found.items() if field.p_value == 0] == [blown]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(80))
def test_the_layout_changes_nothing(tmp_path, plain, seed):
    check(seed, tmp_path, plain)
