import numpy as np
import pandas as pd
import pytest

import seatrial
from seatrial import InputError
from seatrial.study.spec.file import load_space

MIXED = """
[parameters.viscosity]
low = 100
high = 5000.0
default = 1000
group = "mixing"
[parameters.levels]
type = "integer"
low = 2
high = 5
default = 3
[parameters.scheme]
choices = ["upwind", "centred"]
default = "upwind"
[parameters.days]
default = 30
"""


def table(bench, text):
    return seatrial.design(bench.write("study.toml", text)).table


def test_each_kind_of_parameter(bench):
    runs = table(bench, MIXED + "[design]\nruns = 40\nseed = 1")
    assert list(runs) == ["run", "viscosity", "levels", "scheme", "days"]
    assert sorted((np.log(runs.viscosity / 100) / np.log(50) * 40).astype(int)) == list(range(40))
    assert runs.levels.value_counts().to_dict() == {2: 10, 3: 10, 4: 10, 5: 10}
    assert runs.scheme.value_counts().tolist() == [20, 20]
    assert set(runs.days) == {30}


def test_the_seed_fixes_the_design(bench, cli):
    bench.write("study.toml", MIXED + '[design]\nruns = 5\nseed = 1\nmethod = "sobol"')
    first = cli("design", bench.study, "--json").json
    assert first == cli("design", bench.study, "--json", "--seed", 1).json
    assert first["design"] != cli("design", bench.study, "--json", "--seed", 2).json["design"]
    assert [path.name for path in bench.home.iterdir()] == ["study.toml"]


def test_design_csv_keeps_every_digit(bench, cli):
    runs = table(bench, MIXED + "[design]\nruns = 9")
    assert cli("design", bench.study, "--out", bench.out).status == 0
    saved = pd.read_csv(bench.out / "design.csv", dtype=str)
    assert list(map(float, saved.viscosity)) == runs.viscosity.tolist()


def test_a_group_varies_and_the_rest_keep_their_defaults(bench):
    runs = table(bench, MIXED + '[design]\nruns = 6\nvary = ["mixing"]\ninclude_default = true')
    assert len(runs) == runs.viscosity.nunique() == 7
    assert runs.iloc[0].tolist() == [1, 1000.0, 3, "upwind", 30]
    assert set(runs.levels) == {3}


def test_a_table_is_imported_in_the_parameters_types(bench):
    bench.write("next.csv", "p_fail,levels,viscosity\n0.5,4.0,200\n0.1,2,4999.5\n")
    runs = table(bench, MIXED + '[[design]]\nruns = 3\n[[design]]\ntable = "next.csv"')
    assert runs.study.tolist() == [1, 1, 1, 2, 2]
    assert runs.iloc[3:, 2:5].to_numpy().tolist() == [[200.0, 4, "upwind"], [4999.5, 2, "upwind"]]
    assert runs.levels.dtype == np.int64


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("viscosity\n0.5\n", "no number from 100 to 5000"),
        ("levels\n2.5\n", "no whole number"),
        ("levels,viscosity\n2,200\n3,\n", "run 2 has viscosity"),
        ("scheme,levels\nspectral,2\n", "none of upwind, centred"),
        ("a,b\n1,2\n", "none of its columns"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(bench, content, words):
    bench.write("next.csv", content)
    with pytest.raises(InputError, match=words):
        table(bench, MIXED + '[design]\ntable = "next.csv"')


def test_a_sweep_has_a_control_and_a_variant_for_each_value(bench):
    runs = table(
        bench, MIXED + '[ensemble]\nmembers = 2\n[sweep]\nparameter = "viscosity"\nvalues = [999, 990.5]'
    )
    assert runs.variant.unique().tolist() == ["control", "viscosity_999", "viscosity_990.5"]
    assert runs.viscosity.tolist() == [1000, 1000, 999, 999, 990.5, 990.5]


def test_the_pop2_example_is_the_published_table(examples, data):
    published = pd.read_csv(data / "pop2" / "parameters.csv")
    space = load_space(examples / "pop2" / "study.toml")
    ours = [[p.name, p.low, p.default, p.high, p.scale, p.group] for p in space]
    assert ours == published.iloc[:, :6].to_numpy().tolist()


def test_the_examples_load(examples):
    runs = seatrial.design(examples / "pop2" / "study.toml").table
    assert runs.study.value_counts().tolist() == [180] * 3
    assert runs.Prandtl.nunique() == 540
    assert [len(seatrial.design(path).table) for path in sorted(examples.glob("veros/*.toml"))] == [
        150,
        100,
        90,
    ]


X = "[parameters.x]\nlow = 1.0\nhigh = 2.0\n"
RUNS = "[design]\nruns = 3\n"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (X.replace("high", "hihg") + RUNS, "parameters.x has no key 'hihg'. Did you mean 'high'?"),
        (X.replace("parameters", "parameter") + RUNS, "Did you mean 'parameters'?"),
        (X.replace("2.0", "0.5") + RUNS, "low < high"),
        (X.replace("2.0", "inf") + RUNS, "parameters.x.high should be a finite number"),
        (X.replace("2.0", '"2,5"') + RUNS, "parameters.x.high should be a valid number"),
        (X.replace("2.0", "2,5") + RUNS, "line 3"),
        (X.replace("1.0", "0.0") + 'scale = "log"\n' + RUNS, "log scale"),
        (X + "default = 7\n" + RUNS, "not between"),
        (X.replace(".x", ".status") + RUNS, "column of its own"),
        (X, "needs either [design]"),
        (X + "[design]\nruns = 0", "design.runs should be greater"),
        (X + "[design]\nruns = 10_000_000_000", "design.runs should be less"),
        (X + "[[design]]\nruns = 3\n[[design]]\nruns = 3", "one seed"),
        (X + RUNS + 'vary = ["y"]', "design.vary names y"),
        (X + RUNS + '[model]\ncommand = "./a {{ x }}"', "list of arguments"),
        (X + RUNS + "[model]\ntimeout = 3", "model.command is missing"),
        (X + RUNS + '[run]\nwalltime = "30:00"', "01:30:00"),
        (X + "[ensemble]\nmembers = 3", "x has no value"),
        ('[ensemble]\nmembers = 3\n[variants."../up"]', "folder's name"),
        (
            "[ensemble]\nmembers = 3\n[variants.a]\n[variants.b]\ntypo = 1",
            "typo has no value in the variant a",
        ),
    ],
)
def test_a_bad_study_file_is_named_with_its_fault(bench, cli, text, words):
    outcome = cli("design", bench.write("study.toml", text), "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert str(bench.study) in outcome.err
    assert words in outcome.err


def test_a_study_file_from_windows_is_the_same_study(bench):
    clean = table(bench, MIXED + RUNS)
    bench.study.write_bytes((MIXED + RUNS).replace("\n", "\r\n").encode("utf-8-sig"))
    pd.testing.assert_frame_equal(seatrial.design(bench.study).table, clean)
    bench.study.write_bytes((MIXED + RUNS).encode("utf-16"))
    with pytest.raises(InputError, match="Save it as UTF-8"):
        seatrial.design(bench.study)
