import json
import os
import subprocess
import sys
import textwrap

import pytest

import seatrial
from seatrial import InputError

IMPORTS = """
import collections, dataclasses, datetime, enum, functools, logging, random, re, threading, types
import numpy as np, pandas as pd, xarray as xr
from scipy import interpolate, stats
from scipy.stats import norm
"""
# Each defines V, and @ is the number that changes.
VALUES = {
    "Series": "V = pd.Series([1.0, @])",
    "its index": "V = pd.Series([1.0], index=[@])",
    "DataFrame": "V = pd.DataFrame({'a': ['x', 'y@'], 'b': pd.Categorical(['u', 'v']), 'c': [1, 2]})",
    "dates": "V = pd.Series(0.0, pd.date_range('200@', periods=3, tz='UTC'))",
    "Dataset": "V = xr.Dataset({'t': ('x', [1.0, @])}, {'x': [0, 1]})",
    "coordinate": "V = xr.DataArray([1.0], {'x': [@]}, 'x')",
    "set": "V = {'a', 'b', 'c', 'd@', frozenset('xyz')}",
    "set in the code": "def V(s): return s in {'a', 'b', 'c', 'd@'}",
    "bytes": "V = bytearray(b'@')",
    "objects": "V = np.array([{'a': @}, None])",
    "shape": "V = np.zeros(2).reshape(@, -1)",
    "dtype": "V = np.zeros(2, 'i4 f4'.split()[@ - 1])",
    "mask": "V = np.ma.masked_equal([1, 2], @)",
    "scalar": "V = np.float32(@)",
    "date": "V = datetime.date(2000, 1, @)",
    "pattern": "V = re.compile('@')",
    "namespace": "V = types.SimpleNamespace(cache_size=@)",
    "default of a dict": "V = collections.defaultdict(lambda: @)",
    "named tuple": "V = collections.namedtuple('P', 'a')(@)",
    "instance": "class C: pass\nV = C(); V.me = V; V.a = @",
    "slots": "@dataclasses.dataclass(slots=True)\nclass C: a: int\nV = C(@)",
    "annotated": "class V:\n  a: int = @",
    "class attribute": "class B: a = @\nclass V(B): pass",
    "method": "class C:\n  @staticmethod\n  def f(): return @\nV = C()",
    "bound method": "class C:\n  def f(self): return self.a\nc = C(); c.a = @; V = c.f",
    "callable": "class C:\n  def __call__(self): return self.a\nV = C(); V.a = @",
    "enum": "E = enum.Enum('E', dict(A=0, B=@, C=5, D=6)); V = set(E)",
    "closure": "V = (lambda a: lambda: a)(pd.Series([@]))",
    "partial": "V = functools.partial(np.add, @)",
    "attribute of a function": "def V(): return V.a\nV.a = @",
    "library's function": "V = [np.sin, np.cos][@ - 1]",
    "decorated": "@np.errstate(over='raise')\n@functools.cache\ndef V(): return @",
    "random numbers": "V = np.random.default_rng(@)",
    "generator": "V = (@ * n for n in [1, 2])",
    "distribution": "V = stats.norm(@), norm, random.random, np.random.rand",
    "spline": "V = interpolate.CubicSpline([0, 1, 2], [0, @, 0])",
    "interp1d": "V = interpolate.interp1d([0, 1], [0, @])",
    "nearest": "V = interpolate.NearestNDInterpolator(np.arange(200).reshape(-1, 2), np.full(100, @))",
    "beside a lock": "V = @, threading.Lock(), logging.getLogger('model'), logging.StreamHandler().stream",
}
WARMED = {
    "pandas": (
        "V = pd.DataFrame({'a': [1.0], 'b': [2.0]}, index=['x'])",
        "V['a']['x'], V.values, V.index.is_unique",
    ),
    "lru_cache": ("@functools.lru_cache\ndef V(n): return n", "V(3)"),
    "cached_property": ("class C:\n  @functools.cached_property\n  def a(self): return 1\nV = C()", "V.a"),
    "triangles": ("V = interpolate.LinearNDInterpolator([[0, 0], [0, 1], [1, 0]], [1, 2, 3])", "V(0.1, 0.1)"),
    "logger": ("V = logging.getLogger('model')", "V.addHandler(logging.NullHandler()); V.info('hello')"),
    "lazy": (
        "xr.Dataset({'t': ('x', [1.0])}).to_netcdf('f.nc'); V = xr.open_dataset('f.nc')",
        "V.load().close()",
    ),
    "namesake of an attribute": ("def V(x): return x.real", "real = random.random()"),
}
PRINT_DIGESTS = """
import json, sys
from seatrial.study.launch.recipes.function_fingerprint import describe_function
for name, source in json.load(sys.stdin).items():
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    print(name, describe_function(namespace["model"], None), sep="|")
"""


@pytest.fixture(scope="module")
def digests(tmp_path_factory):
    """By case, from two processes that differ in their hashes, addresses, line numbers and docstrings."""

    def session(seed, top, docstring):
        cases = {f"{n} {k}": re_number(text, k) for n, text in VALUES.items() for k in "12"}
        cases |= {name: "\n".join(steps[:seed]) for name, steps in WARMED.items()}
        model = f"\ndef model(x):\n  '{docstring}'\n  {top}  return V"
        said = subprocess.check_output(
            [sys.executable, "-c", PRINT_DIGESTS],
            input=json.dumps({name: top + IMPORTS + text + model for name, text in cases.items()}),
            env=os.environ | {"PYTHONHASHSEED": str(seed)},
            cwd=tmp_path_factory.mktemp("session"),
            text=True,
        )
        return dict(line.split("|") for line in said.splitlines())

    def re_number(text, number):
        return "\n".join(
            line if line.lstrip().startswith("@") else line.replace("@", number) for line in text.split("\n")
        )

    return session(1, "\n", "A model."), session(2, "# a comment\n\n", "The model.")


@pytest.mark.parametrize("name", VALUES)
def test_a_value_counts_and_the_session_does_not(digests, name):
    first, second = digests
    assert first[f"{name} 1"] == second[f"{name} 1"]
    assert first[f"{name} 1"] != first[f"{name} 2"]


@pytest.mark.parametrize("name", WARMED)
def test_use_changes_nothing(digests, name):
    assert digests[0][name] == digests[1][name]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Runs a user's script, beside the modules config and helpers."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    (tmp_path / "helpers.py").write_text("import config\ndef scaled(x): return x * config.VALUE")

    def sweep(script, config, *, is_new_session=True, **options):
        (tmp_path / "config.py").write_text(config)
        for name in ("config", "helpers") * is_new_session:
            sys.modules.pop(name, None)
        namespace = {"__name__": "__main__"}
        exec(textwrap.dedent(script), namespace)
        return seatrial.sweep(namespace["model"], {"x": (0, 1)}, runs=1, out=tmp_path / "out", **options)

    yield sweep
    for name in ("config", "helpers"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "script",
    [
        "from helpers import scaled\ndef model(x): return scaled(x)",
        "import config\ndef get(c): return getattr(c, 'VAL' + 'UE')\ndef model(x): return get(config)",
        "def model(x):\n  import helpers\n  return helpers.scaled(x)",
    ],
)
def test_the_users_own_modules_count(project, script):
    project(script, "VALUE = 1")
    assert project(script, "# a comment\nVALUE = 1").complete
    with pytest.raises(InputError, match=r"model\.function"):
        project(script, "VALUE = 2")


def test_a_module_counts_as_the_runs_will_import_it(project):
    script = "import config\ndef model(x): return config.VALUE"
    project(script, "VALUE = 1\nTITLE = 'a'")
    assert project(script, "VALUE = 1\nTITLE = 'b'").complete
    with pytest.raises(InputError, match=r"model\.function"):
        project(script, "VALUE = 2", is_new_session=False)


def test_what_cannot_be_compared_does_not_pass_as_unchanged(project):
    script, config = (
        "import config\ndef model(x): return bool(config.DB)",
        "import sqlite3\nDB = sqlite3.connect('')",
    )
    project(script, config)
    with pytest.raises(InputError, match=r"Connection cannot be compared.*keep_results"):
        project(script, config, is_new_session=False)
    assert project(script, config, is_new_session=False, keep_results=True).complete
    sys.modules["config"].DB.close()
