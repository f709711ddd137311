"""The names of the columns, among titles, units and further levels."""

import numpy as np
import pandas as pd
import pytest

from seatrial import InputError
from seatrial.tables.reader import read_noted_table, read_table, with_clean_names

VALUES = np.random.default_rng(0).uniform(1, 2, (6, 3))


@pytest.fixture
def read(tmp_path):
    def read(text, header_row=None):
        (tmp_path / "runs.csv").write_text(text)
        return read_noted_table(tmp_path / "runs.csv", header_row)

    return read


@pytest.mark.parametrize("index", [None, "unnamed", "run"])
@pytest.mark.parametrize(
    ("levels", "names"),
    [
        ([("dt", 0), ("nu", 0), ("te", 0)], ["dt", "nu", "te"]),
        ([("dt", 0), ("te", 0), ("te", 1)], ["dt", "te 0", "te 1"]),
        ([("dt", "value"), ("nu", "value"), ("te", "mean")], ["dt", "nu", "te"]),
        ([("dt", ""), ("te", "mean"), ("te", "std")], ["dt", "te mean", "te std"]),
        ([("dt", "max"), ("te", "max"), ("te", "min")], ["dt", "te max", "te min"]),
        ([("in", "dt"), ("in", "nu"), ("out", "te")], ["dt", "nu", "te"]),
    ],
)
def test_two_levels_of_names_read_alike_from_a_file_and_a_frame(read, levels, names, index):
    table = pd.DataFrame(VALUES, columns=pd.MultiIndex.from_tuples(levels))
    table.index.name = "run" if index == "run" else None
    assert list(with_clean_names(table)) == names
    text = table.to_csv(index=bool(index))
    for found in (read(text).frame, read(text + text).frame[:6]):
        assert found[names].to_numpy().tolist() == VALUES.tolist()
        assert ("run" in found) == (index == "run")


@pytest.mark.parametrize(
    "first",
    ["0,0.0,0.0,0", "0,,,crashed", "0,NaN,NaN,crashed", "0,-,-,crashed", "0,****,****,1", "base,1,1,1"],
)
def test_an_odd_first_run_is_a_run(read, first):
    assert len(read(f"run,a,b,end\n{first}\n1,0.5,0.7,0\n2,0.1,0.2,1\n3,0.3,0.3,0\n").frame) == 4


@pytest.mark.parametrize("label", ["", "m"])
def test_a_first_run_of_strange_words_is_no_header(read, label):
    assert len(read(f"run,a,b\n{label}1,ERR,ERR\n{label}2,0.5,0.7\n{label}3,0.1,0.2\n").frame) == 3


@pytest.mark.parametrize("units", ["-,-,-", "1,K,m s-1", ",(deg C),[m]", "none,--,text", "-,Kelvin,Kelvin"])
def test_units_are_no_run(read, units):
    assert read(f"run,a,b\n{units}\n1,0.5,0.7\n2,0.1,0.2\n").frame["a"].tolist() == [0.5, 0.1]


def test_a_first_run_of_zeros_never_vanishes_silently(read):
    grid = read("a,b,bad\n0,0,0\n0,0.5,0\n0.5,0,1\n0.5,0.5,1\n")
    assert (len(grid.frame), grid.notes) == (4, [])
    doubtful = read("a,b\n0,0\n0.2,0.5\n0.5,0.1\n")
    assert len(doubtful.frame) == 2 and "move it below" in doubtful.notes[0]
    assert len(read("a,b\n0.2,0.5\n0,0\n0.5,0.1\n").frame) == 3


def test_two_possible_headers_are_a_question_that_the_option_answers(read):
    text = "# sweep\nstep,mixing\ndt,kappa\n600,0.1\n900,0.2\n"
    with pytest.raises(InputError, match=r"lines 2 and 3.*header_row=2 or header_row=3"):
        read(text)
    for line, names in ((2, ["step", "mixing"]), (3, ["dt", "kappa"])):
        assert read(text, line).frame.to_dict("list") == {names[0]: [600, 900], names[1]: [0.1, 0.2]}


def test_numbers_as_names_need_the_option(read):
    text = "2001,2002\n0.1,0.2\n0.3,0.4\n"
    with pytest.raises(InputError, match="header_row"):
        read(text)
    assert read(text, 1).frame.shape == (2, 2)
    for line in (0, 9):
        with pytest.raises(InputError, match="header_row"):
            read(text, line)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("pop2/pop_failures.dat", (540, 21)),
        ("jules/jules.csv", (499, 34)),
        ("bisicles/bisicles.csv", (240, 7)),
    ],
)
def test_published_tables_read_as_pandas_reads_them(data, name, shape):
    expected = pd.read_csv(data / name, sep=r"\s+" if name.endswith("dat") else ",")
    assert expected.shape == shape
    pd.testing.assert_frame_equal(read_table(data / name), expected)
