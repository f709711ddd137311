"""Tables as people save them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seatrial import InputError
from seatrial.tables import reader
from seatrial.tables.conditions import select
from seatrial.tables.reader import read_table
from seatrial.tables.writer import write_csv

CLEAN = "dt,kappa,scheme\n600,0.001,ppm\n900,2.5,upwind\n1200,,ppm\n"
EXPECTED = pd.DataFrame(
    {"dt": [600, 900, 1200], "kappa": [0.001, 2.5, np.nan], "scheme": ["ppm", "upwind", "ppm"]}
)
FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "Fortran": "# dt  kappa  scheme\n 600  1.0D-3  ppm\n 900  0.25d+01  upwind\n1200  NaN  ppm\n",
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "titles": "Sweep of the mixing scheme\nExported,2024,\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "units": CLEAN.replace("scheme\n", "scheme\ns,m2/s,-\n"),
    "spaces and quotes": CLEAN.replace(",", ", ").replace("upwind", '"upwind"'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "joined": CLEAN.replace("1200", "dt,kappa,scheme\n1200"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    (tmp_path / "runs.txt").write_bytes(FORMS[form].encode())
    pd.testing.assert_frame_equal(read_table(tmp_path / "runs.txt"), EXPECTED)


def test_excel_and_parquet(tmp_path):
    EXPECTED.to_excel(tmp_path / "runs.xlsx", index=False, startrow=2, startcol=1)
    EXPECTED.to_parquet(tmp_path / "runs.parquet")
    for name in ("runs.xlsx", "runs.parquet"):
        pd.testing.assert_frame_equal(read_table(tmp_path / name), EXPECTED)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "header"),
        ("a,a\n1,2\n", "several columns"),
        ("a,b\n1,2\n3,4\n5\n", "line 4"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "decimals or thousands"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, text, cause):
    (tmp_path / "runs.csv").write_text(text)
    with pytest.raises(InputError, match=cause) as error:
        read_table(tmp_path / "runs.csv")
    assert "runs.csv" in str(error.value)


def test_a_table_past_the_limit_is_refused(tmp_path):
    pd.DataFrame(np.ones((2, reader.MAX_COLUMNS + 1))).add_prefix("p").to_csv(tmp_path / "wide.csv")
    with pytest.raises(InputError, match="limit"):
        read_table(tmp_path / "wide.csv")


@given(st.lists(st.floats(allow_nan=False), min_size=2, max_size=20))
def test_written_numbers_come_back_with_every_digit(tmp_path_factory, numbers):
    path = tmp_path_factory.mktemp("table") / "runs.csv"
    write_csv(pd.DataFrame({"run": range(len(numbers)), "value": numbers}), path)
    assert read_table(path)["value"].tolist() == numbers


def test_formulas_stay_text_in_a_spreadsheet_and_come_back(tmp_path):
    table = pd.DataFrame({"=name": ["=1+1", "@SUM(A1)", "-x"], "value": [-1.5, 2, 3]})
    write_csv(table, tmp_path / "runs.csv")
    assert all(line.startswith("'") for line in (tmp_path / "runs.csv").read_text().splitlines())
    pd.testing.assert_frame_equal(read_table(tmp_path / "runs.csv"), table)


@pytest.mark.parametrize(
    ("condition", "met", "unknown"),
    [
        ("dt >= 900", [1, 2], []),
        ("DT=6e2", [0], []),
        ("kappa < 1,5", [0], [2]),
        ("kappa is missing", [2], []),
        ("scheme != 'PPM'", [1], []),
    ],
)
def test_conditions(condition, met, unknown):
    rows = select(EXPECTED, condition, "--failed")
    assert (list(np.flatnonzero(rows.met)), list(np.flatnonzero(rows.unknown))) == (met, unknown)


def test_padding_and_colours_do_not_make_another_word(tmp_path):
    (tmp_path / "runs.csv").write_text("x,status\n1,crashed\0\0\n2,\x1b[31mcrashed\x1b[0m\n3,ran\n")
    assert list(read_table(tmp_path / "runs.csv")["status"]) == ["crashed", "crashed", "ran"]


def test_the_header_row_is_counted_as_an_editor_shows_it(tmp_path):
    (tmp_path / "runs.csv").write_text('a "title\n\nstep,mixing,method\n' + CLEAN)
    EXPECTED.to_excel(tmp_path / "runs.xlsx", index=False, startrow=3)
    for name in ("runs.csv", "runs.xlsx"):
        pd.testing.assert_frame_equal(read_table(tmp_path / name, header_row=4), EXPECTED)
