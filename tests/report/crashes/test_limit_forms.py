"""A limit means the same as an expression, as a constraint, in Python and in Fortran."""

import shutil
import subprocess
import tomllib

import numpy as np
import pytest

from seatrial import Parameter, Space
from seatrial.crashes.limits.findings import LimitFindings, LimitRuns, find_limits
from seatrial.crashes.limits.spelling import OURS, Fortran, Python
from seatrial.crashes.skill.rules import ThresholdPolicy
from seatrial.report.crashes.limits import fortran_guard, limit_section, limit_sentence, python_guard
from seatrial.space.designs import latin_hypercube
from seatrial.space.expressions import Expression

LONG = "the background vertical diffusivity of the ocean's interior, in m²/s"
SPACE = Space(
    (
        Parameter("lambda", low=1e-9, high=1e-6, scale="log"),
        Parameter("T", low=-2, high=2),
        Parameter("t", low=-1, high=3),
        Parameter("nx", "integer", 10, 90),
        Parameter("n z", "integer", 10, 90),
        Parameter(LONG, low=1e10, high=9e10),
        Parameter("Pop/GDP", "categorical", choices=("it's", 'a "b"', "c")),
        Parameter("tides", "categorical", choices=(False, True)),
        Parameter("order", "categorical", choices=(1, 2, 4)),
    )
)
PLANTED = {
    "whole numbers": lambda x: (x["nx"] / x["n z"] > 1.7) & (x["Pop/GDP"] == "it's"),
    "long": lambda x: (x[LONG] ** 1.5 * x["lambda"] ** 0.25 > 4e14) & (x["tides"] == 0) & (x["order"] != 2),
    "mixed": lambda x: np.log(x["lambda"]) + 2 * x["T"] > -15,
    "two": lambda x: (x["T"] > x["t"]) | (x["nx"] * x["n z"] < 700),
}
FRESH = SPACE.columns_from_unit(latin_hypercube(300, len(SPACE), rng=1))


@pytest.fixture(scope="module", params=PLANTED)
def found(request):
    runs = SPACE.columns_from_unit(latin_hypercube(600, len(SPACE)))
    failed = PLANTED[request.param](runs).astype(bool)
    known = LimitRuns(runs, failed, failed * 1.0)
    found = find_limits(SPACE, known, np.arange(600) % 5, ThresholdPolicy(), np.random.default_rng(0))
    assert (found.fails(FRESH) == PLANTED[request.param](FRESH)).mean() > 0.97
    return found


def test_the_pasted_line_allows_just_the_runs_that_no_expression_marks(found):
    line = next(
        b.text for b in limit_section(found).blocks if getattr(b, "text", "").startswith("constraints")
    )
    allowed = np.all([Expression(text).holds(FRESH) for text in tomllib.loads(line)["constraints"]], axis=0)
    marked = np.any([Expression(limit.expression).holds(FRESH) for limit in found.limits], axis=0)
    assert (marked == found.fails(FRESH)).all()
    assert (allowed == ~marked).all()
    assert all(limit.expression in limit_sentence(found) for limit in found.limits)


def test_python_stops_the_same_runs(found):
    code, variables = (
        compile("\n".join(python_guard(found.limits)), "guard", "exec"),
        Python(SPACE.names).variables,
    )

    def stops(run):
        try:
            exec(code, {variables[name]: FRESH[name].tolist()[run] for name in SPACE.names})
        except ValueError as error:
            return "beyond limit" in str(error)
        return False

    assert [stops(run) for run in range(300)] == found.fails(FRESH).tolist()


@pytest.mark.skipif(not shutil.which("gfortran"), reason="needs gfortran")
def test_fortran_stops_the_same_runs(found, tmp_path):
    variables = [Fortran(SPACE.names).variables[name] for name in SPACE.names]
    types = ["real(8)"] * 3 + ["integer"] * 2 + ["real(8)", "character(8)", "logical", "integer"]
    program = [
        "implicit none",
        *(f"{kind} :: {variable}" for kind, variable in zip(types, variables, strict=True)),
        *(
            f"read (*, '(a)') {v}" if "char" in k else f"read *, {v}"
            for k, v in zip(types, variables, strict=True)
        ),
        *fortran_guard(found.limits),
        "end",
    ]
    (tmp_path / "guard.f90").write_text("\n".join(program))
    subprocess.run(
        ["gfortran", "-std=f2008", "-fno-backtrace", "guard.f90", "-o", "guard"], cwd=tmp_path, check=True
    )

    def stops(run):
        values = "".join(f"{FRESH[name][run]}\n" for name in SPACE.names)
        ended = subprocess.run([tmp_path / "guard"], input=values, text=True, capture_output=True)
        return "beyond limit" in ended.stderr

    assert [stops(run) for run in range(300)] == found.fails(FRESH).tolist()


@pytest.mark.parametrize(
    ("value", "ours", "fortran"),
    [
        (20.0, "20", "20"),
        (-0.0, "0", "0"),
        (0.3, "0.3", "0.3d0"),
        (2e-7, "2e-7", "2d-7"),
        (4.2e12, "4.2e12", "4.2d12"),
    ],
)
def test_numbers_are_short_and_keep_double_precision(value, ours, fortran):
    assert (OURS.number(value), Fortran([]).number(value)) == (ours, fortran)


def test_without_a_limit_the_report_says_so_only_after_a_search():
    assert (limit_sentence(LimitFindings()), limit_section(LimitFindings()).blocks) == ("", [])
    assert "No short rule" in limit_section(LimitFindings(searched=True)).blocks[0].text
