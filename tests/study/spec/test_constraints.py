"""Constraints and derived parameters, in every kind of design."""

import time

import numpy as np
import pytest
from scipy import stats

import seatrial
from seatrial import InputError
from seatrial.study.ledger.folder import read_study_folder
from seatrial.study.spec.file import load_space

PARAMETERS = """
[parameters]
a = { low = 0.0, high = 1.0, default = 0.2 }
b = { low = 0.0, high = 1.0, default = 0.6 }
free = { low = 0.0, high = 1.0, default = 0.5 }
scheme = { choices = ["ppm", "upwind"], default = "ppm" }
days = { default = 10 }
steps = { expression = "days / gap", type = "integer" }
gap = { expression = "b - a" }
wide = { expression = "gap > 0.5" }
"""
MODEL = '[model]\ncommand = ["echo", "{{ steps }}", "{{ free }}", "{{ scheme }}"]\n'


def designed(bench, design, top='constraints = ["a < b"]'):
    return seatrial.design(bench.write("study.toml", f"{top}\n{PARAMETERS}\n[design]\n{design}\n{MODEL}"))


@pytest.mark.parametrize("method", ["lhs", "sobol"])
def test_a_design_fills_the_allowed_region_more_evenly_than_chance(bench, method):
    design = designed(bench, f'runs = 400\nmethod = "{method}"')
    runs = design.table
    assert len(runs) == 400
    assert (runs.a < runs.b).all()
    # On the triangle, b is the larger of two uniform numbers. A random sample is off by 0.04.
    for cells, law in ((runs.b, stats.beta(2, 1)), (runs.a, stats.beta(1, 2))):
        assert stats.kstest(cells, law.cdf).statistic < 0.025
    assert stats.kstest(runs.gap, stats.beta(1, 2).cdf).pvalue > 0.01
    assert runs.gap.tolist() == (runs.b - runs.a).tolist()
    assert runs.steps.tolist() == [round(10 / gap) for gap in runs.gap]
    assert (runs.steps.dtype.kind, runs.wide.dtype.kind) == ("i", "b")
    assert "meets: a < b" in repr(design)


def test_parameters_that_no_constraint_names_stay_a_latin_hypercube(bench):
    runs = designed(bench, "runs = 50\nconstraints = \"scheme == 'ppm' or steps < 20\"").table
    assert sorted((runs.free * 50).astype(int)) == list(range(50))
    assert ((runs.scheme == "ppm") | (runs.steps < 20)).all()
    assert runs.scheme.nunique() == 2


def test_what_is_not_varied_takes_part_with_its_default(bench):
    runs = designed(bench, 'runs = 20\nvary = "a"\ninclude_default = true').table
    assert runs.a.max() < 0.6
    assert runs.steps[0] == 25


@pytest.mark.parametrize(
    ("top", "message"),
    [
        ('constraints = ["a < b", "a > 2"]', "0 of .* trial runs meet 'a > 2'"),
        ('constraints = ["a < b", "a > b"]', "meet all the constraints"),
        ('constraints = ["a + b == 1"]', "derive one"),
        ('constraints = ["a < bb"]', "Did you mean 'b'"),
        ('constraints = ["a + b"]', "not a condition"),
        ("constraints = [\"scheme != 'upwnd'\"]", "choices are ppm, upwind"),
        ('constraints = ["scheme == ppm"]', "text in quotes"),
    ],
)
def test_what_cannot_be_met_is_refused_at_once(bench, top, message):
    start = time.process_time()
    with pytest.raises(InputError, match=f"study.toml: .*{message}"):
        designed(bench, "runs = 100", top)
    assert time.process_time() - start < 5


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('c = { expression = "d" }\nd = { expression = "c + 1" }', "circle"),
        ('c = { expression = "log(a - 0.5)" }', "no finite value"),
        ('c = { expression = "a", default = 1 }', "is derived"),
        ('constraints = ["a < 1"]', "under \\[design\\]"),
    ],
)
def test_slips_among_the_parameters(bench, more, message):
    with pytest.raises(InputError, match=message):
        seatrial.design(bench.write("study.toml", f"design.runs = 9\n{PARAMETERS}{more}"))


def test_a_table_is_held_to_the_rules(bench):
    bench.write("runs.csv", "a,b,gap\n0.1,0.3,0.2\n0.2,0.7,0.5\n")
    assert designed(bench, 'table = "runs.csv"').table.steps.tolist() == [50, 20]
    for rows, message in (("0.5,0.4,-0.1", "broken by run 2 of runs.csv"), ("0.2,0.7,0.4", "gap = 0.4")):
        bench.write("runs.csv", f"a,b,gap\n0.1,0.3,0.2\n{rows}\n")
        with pytest.raises(InputError, match=message):
            designed(bench, 'table = "runs.csv"')


def test_variants_derive_their_own_values_and_meet_the_constraints(bench):
    text = (
        f'constraints = "a < b"\n{PARAMETERS}[ensemble]\nmembers = 1\n[variants]\nold = {{}}\nnew.b = 0.7\n'
    )
    assert seatrial.design(bench.write("study.toml", text)).table.steps.tolist() == [25, 20]
    with pytest.raises(InputError, match="broken by the variant new"):
        seatrial.design(bench.write("study.toml", text.replace("0.7", "0.1")))


def test_a_folder_keeps_its_rules_as_it_grows(bench, caplog):
    designed(bench, "runs = 3")
    first = seatrial.run(bench.study, bench.out, jobs=1).table
    bench.edit("runs = 3", "runs = 40")
    runs = seatrial.run(bench.study, bench.out, jobs=1, limit=1).table
    assert runs.a[:3].tolist() == first.a.tolist()
    assert (runs.a < runs.b).all()
    np.testing.assert_array_equal(runs.gap, runs.b - runs.a)
    assert (bench.out / "runs/00002/stdout.log").read_text().split()[0] == str(runs.steps[1])
    assert "uses" not in caplog.text
    assert read_study_folder(bench.out).space == load_space(bench.study)
    bench.edit("a < b", "2 * a < b")
    with pytest.raises(InputError, match=r"new \[\[design\]\]"):
        seatrial.run(bench.study, bench.out)


def test_a_sweep_takes_both():
    parameters = {"a": (0.0, 1.0), "twice": {"expression": "2 * a"}}
    runs = seatrial.sweep(
        lambda a, twice: {"got": twice}, parameters, runs=4, constraints="twice < 0.5", jobs=1
    ).table
    assert (runs.got == 2 * runs.a).all()
    assert runs.a.max() < 0.25


@pytest.mark.slow
def test_screened_and_boundary_designs_keep_the_rules_also_from_a_saved_model(bench):
    runs = designed(bench, "runs = 120", 'constraints = ["a < b", "steps < 200"]').table
    seatrial.fit_crashes(runs, runs.b + runs.free > 1.3, space=bench.study, out=bench.out)
    for aim in ("safe", "boundary"):
        proposed = seatrial.load_model(bench.out).next_runs(60, aim=aim)
        assert (proposed.b - proposed.a > 0.05).all()
        assert proposed.steps.tolist() == [round(10 / gap) for gap in proposed.b - proposed.a]
        proposed.to_csv(bench.home / "next.csv")
        assert len(designed(bench, 'table = "next.csv"').table) == 60
