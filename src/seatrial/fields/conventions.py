"""Everything that is particular to one model, as data: MPAS, EAM and CAM, POP, MOM6, NEMO, WRF, FMS, ...

These are hints. Content decides wherever it can, so a model that is not named here is still read.
"""

from __future__ import annotations

import re


def _names(*patterns: str) -> re.Pattern[str]:
    """One pattern, for ``fullmatch``, out of patterns separated by spaces."""
    return re.compile("|".join(" ".join(patterns).split()), re.IGNORECASE)


# ---- File names

# Each model's streams of time means, the preferred one first. "#" stands for a number, "@" for the date.
PREFERRED_STREAMS = {
    "MPAS-Ocean": (
        r"mpaso.*timeSeriesStatsClimatology",
        r"mpaso.*timeSeriesStatsMonthly(?!M)",
    ),
    "MPAS-Seaice": (r"mpas(si|cice).*timeSeriesStatsMonthly", r"mpas(si|cice)[_#]*\.hist\.[@#]"),
    "EAM or CAM": (r"\b[ce]am[_#]*\.h0a\b", r"\b[ce]am[_#]*\.h0\b"),
    "EAMxx": (r"scream.*\.AVERAGE\.nmonths", r"scream.*\.AVERAGE\."),
    "POP": (r"\bpop[_#]*\.h\.[@#]",),
    "MOM6": (r"\bmom6[_#]*\.h\.z\b", r"\bmom6[_#]*\.h\.native\b"),
    "NEMO": (r"_1m_.*grid[-_][TUVW]", r"_1y_.*grid[-_][TUVW]"),
    "WRF": (r"^wrfout_",),
}
# Digits that name a stream or a model, and never a member.
STREAM_DIGITS = re.compile(
    r"(?<=[._])r?h\d[ai]?(?=[._]|$)|^h\d[ai]?(?=[._])|mom6|pop2|(?<=\.)n(?:day|year)\d"
    r"|(?<=_)\d+(?:[hdmy]|ts)(?=_)|n[a-z]+s_x\d+"
)
# The instance number of a multi-instance CESM or E3SM case.
INSTANCE = re.compile(r"(?:mpas[a-z]*|[ce]am|scream|pop|mom6|cice|[ce]lm2?|\.)_(\d{4})(?=\.)")
# The word before a number that counts members.
MEMBER_WORDS = _names("m mem member e ens r run inst instance seed pert reali[sz]ation")
# These count members together with other numbers: p1_seed7, and CMIP's r1i2p1f1.
SHARED_NUMBERING = re.compile(r"(?i)seed|pert|r\d+i\d+p\d+")
MONTH_NAMES = _names(
    "jan(uary)? feb(ruary)? mar(ch)? apr(il)? may june? july? aug(ust)?",
    "sep(tember)? oct(ober)? nov(ember)? dec(ember)?",
)
# A number in a path that counts the pieces of one grid, or its nests.
PIECE_NUMBER = re.compile(r"(?i)(?:(?<![a-z])(?:tile|face|panel)[_-]?|\.nc4?\.)(\d+)")
NEST_NUMBER = re.compile(r"(?i)(?:(?<![a-z\d])d(?=0\d(?!\d))|(?<![a-z])(?:nest|dom)[_-]?)(\d+)")
# Restarts, WRF's input and our own results.
RESTARTS = re.compile(
    r"(?:^|[._-])(?:rst|restarts?|pickup|checkpoint)(?:$|[._#-])|\.res(?:$|[._])|\.(?:r|rs|rh\d|rhist|i)\."
    r"|^wrf(?:rst|input|bdy|lowinp|fdda)|^met_em|^cells$"
)
# These may be one state of a run, or a word in the name of its history.
STATES = re.compile(r"(?:^|[._-])(?:res|ini|init|initial|ic)(?:$|[._#-])")
FORCING = re.compile(r"(?:^|[._-])(?:forcing|frc|bry)(?:$|[._#-])")
STATE_FOLDERS = re.compile(r"(?i)(?:restarts?|rest|rst|inputs?)[-_\d]*")
# With these, what seems to be no history. They may hold the grid.
NOT_HISTORY = re.compile(
    rf"{RESTARTS.pattern}|{STATES.pattern}|{FORCING.pattern}|(?:^|[._-])"
    r"(?:static|once|mesh|meshmask|domain|geometry|coordinates|grd|grid(?![-_][tuvw]))(?:$|[._#-])"
)

# ---- Global attributes that say which part of a grid a file holds

PIECE_ATTRIBUTES = ("DOMAIN_number", "tile_number", "grid_tile", "partition")  # NEMO, MITgcm, FMS, ROMS
PIECE_COUNTS = ("DOMAIN_number_total", "NumFilesInSet")
NEST_ATTRIBUTE = "GRID_ID"
# NEMO: a piece's first column and row, from 1, and the halo at either end.
PIECE_CORNER, PIECE_HALOS = "DOMAIN_position_first", ("DOMAIN_halo_size_start", "DOMAIN_halo_size_end")

# ---- Dimensions

MEMBER_DIMS = _names("members? member_id n_?members ensemble ensemble_member n?ens reali[sz]ation number")
SURE_MEMBER_LABELS = _names("member(_id)? ensemble_member reali[sz]ation")  # `ens` may be enstrophy
LIKELY_MEMBER_DIMS = _names("runs? instance inst")  # only where one file is the whole ensemble
TIME_DIMS = _names("time time_counter times t valid_time ocean_time month record")
STEP_DIMS = _names(
    "n_?t frames? snapshots? seconds? minutes? hours? days? months years?"
)  # nothing dates them
LEVEL_DIMS = _names(
    r"nVertLevels(P1)? [ipa]?lev levels? n?layers? depth[tuvw]? olevel height altitude pressure sigma",
    r"n?z1? z[tuwlic] z_[tlwi](_\w+)? st_ocean s_rho k nav_lev lev(grnd|soi) nSoilLevels",
)
PRESSURES = ("Pa", "hPa", "mb", "mbar", "millibars")
TILE_DIM = "tile"  # ours, for pieces that cannot be laid side by side
COLUMN_DIMS = _names(r"nCells nEdges nVertices ncol(_d)? nod2 elem cells? nodes? lndgrid")

# ---- Variables

BASELINE_FIELD = "seatrial_field"  # the attribute that marks a saved baseline's variables

# MPAS wraps a name: timeMonthly_avg_activeTracers_temperature is "temperature".
NAME_PREFIX = re.compile(r"^(?:time[A-Z][A-Za-z]*_avg_)?(?:[a-z][A-Za-z]*Tracers_)?")
MPAS_TIME, MPAS_TIME_START, MPAS_TIME_END = "xtime", "xtime_start", "xtime_end"
CALENDAR_ATTRIBUTE = "config_calendar_type"
ASKED_OF_EVERY_FILE = frozenset(
    [*PIECE_ATTRIBUTES, NEST_ATTRIBUTE, PIECE_CORNER, *PIECE_HALOS, CALENDAR_ATTRIBUTE]
)
# Searched for in this order, in lower case and without spaces, hyphens and underscores.
CALENDARS = {
    "julian": r"^julian|^365\.25",
    "noleap": r"noleap|^365(\.0*)?(d|$)|^none$",
    "all_leap": r"allleap|^366",
    "360_day": r"^360|^thirtyday",
    "proleptic_gregorian": r"proleptic",
    "standard": r"^standard|^gregorian|^mixed",
}
TIME_BOUNDS = ("{}_bnds", "{}_bounds", "{}_bound")

LATITUDES = _names(r"lat latitude lat2d lat(Cell|Edge|Vertex) [TU]LAT geolat(_[uvc])? nav_lat(_\w+)? gphit")
LONGITUDES = _names(
    r"lon longitude lon2d lon(Cell|Edge|Vertex) [TU]LONG? geolon(_[uvc])? nav_lon(_\w+)? glamt"
)
IN_RADIANS = _names("(lat|lon)(Cell|Edge|Vertex)")
PLANE = ("xCell", "yCell")  # where the attribute on_a_sphere is NO
AREAS = _names(r"areaCell areaTriangle area TAREA areacell[oa](_[cb][uv])? area_t cell_area nod_area gw")
AREA_BY_LATITUDE = {"ULAT": "UAREA"}
AREA_SIDES = ("e1t", "e2t")
DEPTHS = {"nVertLevels": "refBottomDepth"}
# A level dimension, and the variable that counts each column's wet levels.
WET_LEVELS = {"nVertLevels": "maxLevelCell"}
# These models may fill the sea floor with plain zeros, which their temperature gives away.
ZERO_FLOOR_DIMS = ("nVertLevels", "nz1", "deptht")
TEMPERATURES = _names("temperature temp thetao votemper toce")
MESH_MARKERS = ("cellsOnCell", "verticesOnCell", "maxLevelCell", "areaCell", "tmask")

# These three hold for one number a record only: on a grid, the same names are results.
OTHER_TIMES = _names(
    r"x?time time_(centered|instant|counter)(_bounds)? average_(T1|T2|DT) (time\w+_avg_)?daysSinceStartOfSim",
    r"time\w+_counter date datesec n[ds](cur|base) nsteph",
    r"[in]?_?(time_?)?steps? n?iter(ations?)? n?times n?cycles? m?dt n?dtfast",
)
RUN_SETTINGS = _names(
    r"(random_?|rng_?)?seed pertlim (job|process)_?id pid n(um)?_?(procs|threads|tasks|ranks|nodes|pes)",
    r"(time|date)_written \w*creat(ed|ion)\w* timestamp n(def|ts)?(HIS|RST|AVG|DIA|STA|QCK)",
)
# Beside the timers that a table may have too. Searched for in a name's words.
RUN_COSTS = re.compile(
    r"\b((run|w|world) ?time|time per (step|iter\w*)|throughput"
    r"|mem(ory)? (usage|used?)|(max|peak) mem(ory)?)\b"
)
# The same, for integers of any shape: a seed may be an array, and a map may show each cell's processor.
INTEGER_SETTINGS = re.compile(
    r"\bi?seed(s|arr)?\b|\b(job|run|ens|ensemble|proc|task) ?id\b|\b(mpi|omp)\b|^n ?(proc|cpu|gpu|core)s?$"
)
BOUNDS = _names(r"\w+_(bnds|bounds|bound|vertices) bounds_\w+")
# Compared only where members or sides differ in them: someone's "area" or "hus" may be a result.
GRID_VARIABLES = _names(
    AREAS.pattern,
    # MPAS
    r"[xyzf](Cell|Edge|Vertex) d[cv]Edge angleEdge weightsOnEdge kiteAreasOnVertex meshDensity",
    r"bottomDepth ref(BottomDepth|ZMid|LayerThickness) restingThickness vertCoordMovementWeights",
    # EAM and CAM: the vertical grid, and prescribed gases and sunlight
    r"hy[ab][mi] P0 (co2|ch4|n2o|f11|f12)vmr sol_tsi slat slon w_stag mdt",
    # POP, MOM6 and NEMO
    r"(?-i:UAREA|D[XY][TU]|HT[NE]?|HU[SW]?|ANGLET?|KM[TU]|REGION_MASK) dzw? deptho wet(_[uvc])? Coriolis",
    r"\w+_edges e[12][tuvf] e3[tuvw]_(0|1d) [tuvf]mask g(lam|phi)[uvf]",
)

# Written below the sea floor or left by the NetCDF library, without being declared.
UNDECLARED_FILLS = (-1e34, 9.969209968386869e36)

# Global attributes that tell one file from another, and say nothing of the model.
FILE_ATTRIBUTES = _names(
    r"history\w* \w*file_id parent_id tracking_id uuid timeStamp \w*creat\w+ date\w* NCO CD[IO] nco_\w+",
    r"file_?name name member instance seed start_time _NCProperties seatrial_\w+",
)

UNIT_SPELLINGS = {
    "degC": "C degc deg_C degree_C degrees_C degreeC degreesC °C Celsius celsius"
    " degree_Celsius degrees_Celsius",
    "K": "kelvin Kelvin degK deg_K degrees_K",
    "m": "meter meters metre metres",
    "cm": "centimeter centimeters",
    "s": "sec second seconds",
    "psu": "PSU",
    "1": "unitless dimensionless none fraction",
}


def short_name(name: str) -> str:
    return NAME_PREFIX.sub("", name)
