"""Small files in the layouts of real models, with values that the tests know."""

import netCDF4
import numpy as np

from seatrial.fields.selection import Selection
from seatrial.inputs.ensembles import open_ensembles

MONTH_DAYS = np.array([31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
MONTH_EDGES = np.concatenate([[0], np.cumsum(np.tile(MONTH_DAYS, 4))])
CELLS, LEVELS = 20, 4
DEEPEST = np.arange(CELLS) % LEVELS + 1
WET = np.arange(LEVELS) < DEEPEST[:, None]
SSH, TEMPERATURE = "timeMonthly_avg_ssh", "timeMonthly_avg_activeTracers_temperature"


def write(path, variables, attributes=None, form="NETCDF3_64BIT_OFFSET", **storage):
    """``variables`` maps a name to (dims, values) or (dims, values, attributes)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with netCDF4.Dataset(path, "w", format=form) as file:
        file.setncatts(attributes or {})
        for name, (dims, values, *rest) in variables.items():
            values, own = np.asarray(values), dict(rest[0]) if rest else {}
            for axis, (dim, size) in enumerate(zip(dims.split(), values.shape, strict=True)):
                if dim not in file.dimensions:
                    file.createDimension(dim, None if dim.lower().startswith("time") and axis == 0 else size)
            options = storage if values.ndim == len(storage.get("chunksizes", values.shape)) else {}
            fill = own.pop("_FillValue", None)
            variable = file.createVariable(name, values.dtype, dims.split(), fill_value=fill, **options)
            variable.set_auto_maskandscale(False)
            variable.setncatts(own)
            variable[...] = values
    return path


def noise(shape, *seed):
    return np.random.default_rng([7, *seed]).standard_normal(shape)


def month_name(month):
    return f"{month // 12 + 1:04}-{month % 12 + 1:02}"


def year_mean(monthly):
    return np.average(monthly, axis=0, weights=MONTH_DAYS)


def cf_time(months, name="time", bounds="time_bnds"):
    """Monthly means, stamped at their ends as CAM and POP do."""
    edges = np.array([[MONTH_EDGES[month], MONTH_EDGES[month + 1]] for month in months], float)
    attributes = {"units": "days since 0001-01-01 00:00:00", "calendar": "noleap", "bounds": bounds}
    return {name: (name, edges[:, 1], attributes), bounds: (f"{name} nbnd", edges)}


def mpas_month(member, month, floor=-1e34):
    def text(at):
        return "Time StrLen", np.frombuffer(f"{month_name(at)}-01_00:00:00".ljust(64).encode(), "S1")[None]

    temperature = np.where(WET, 10 + noise((1, CELLS, LEVELS), member, month), floor)
    return {
        "xtime_startMonthly": text(month),
        "xtime_endMonthly": text(month + 1),
        "timeMonthly_avg_daysSinceStartOfSim": ("Time", [15.0 + MONTH_EDGES[month]]),
        SSH: ("Time nCells", noise((1, CELLS), member, month, 1), {"units": "m"}),
        TEMPERATURE: ("Time nCells nVertLevels", temperature, {"units": "C"}),
    }


def mpas_path(folder, instance, month):
    return folder / f"v3.case.mpaso_{instance:04}.hist.am.timeSeriesStatsMonthly.{month_name(month)}-01.nc"


def mpas_mesh(path, deepest=DEEPEST, shift=0.0):
    mesh = {
        "latCell": ("nCells", np.linspace(-1.4, 1.4, CELLS) + shift),
        "lonCell": ("nCells", np.linspace(0, 6, CELLS)),
        "areaCell": ("nCells", np.linspace(1, 2, CELLS)),
        "maxLevelCell": ("nCells", deepest.astype("i4")),
        "refBottomDepth": ("nVertLevels", [10.0, 100, 1000, 5000], {"units": "m"}),
    }
    return write(path, mesh)


def mpas_ensemble(folder, members=4, months=range(12), seed=0, floor=-1e34, **storage):
    attributes = {"config_calendar_type": "gregorian_noleap", "config_dt": "02:00:00", "file_id": str(seed)}
    for instance in range(1, members + 1):
        for month in months:
            variables = mpas_month(seed + instance, month, floor)
            write(mpas_path(folder, instance, month), variables, attributes, **storage)
    return folder


def opened(*sources, **selection):
    ensembles = open_ensembles(sources, Selection(**selection))
    return ensembles if len(sources) > 1 else ensembles[0]


def means(ensemble, name, block=None):
    """A whole field as (member, *shape), read in blocks."""
    field, parts = ensemble.fields[name], []
    for start in range(0, field.size, block or field.size):
        count = min(block or field.size, field.size - start)
        parts.append(np.empty((len(ensemble.members), count), ensemble.dtype(name)))
        ensemble.read(name, start, parts[-1])
    return np.concatenate(parts, axis=1).reshape(-1, *field.shape)
