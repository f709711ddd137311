"""What becomes of the output changes no exit status, and no name or log can steer the terminal."""

import logging
import os
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import xarray as xr
from small_inputs import FAIL, PASS, SEATRIAL

import seatrial

pytestmark = pytest.mark.usefixtures("small_inputs")

HOSTILE = "x\x1b[2J\x1b]0;title\x07\x9b1m\r"
CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@pytest.mark.parametrize(
    ("command", "status"),
    [(PASS, 0), ((*FAIL, "--json"), 1), (("--help",), 0), (("compare", "--nonsense"), 2)],
)
def test_a_closed_pipe_keeps_the_exit_status(command, status):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert subprocess.call([*SEATRIAL, *command], stdout=pipe, stderr=pipe) == status


def test_closed_streams_keep_it_too():
    assert subprocess.call(["sh", "-c", '"$@" >&- 2>&-', "sh", *SEATRIAL, *PASS]) == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux's full device")
def test_an_answer_that_fits_on_no_disk_is_no_answer():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*SEATRIAL, "--version"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, "standard output: the disk is full" in done.stderr) == (2, True)


def test_a_models_log_is_blanked(cli):
    Path("m.sh").write_text("printf '\\033]0;title\\007\\033[2Jdied\\n' >&2\nexit 1\n")
    Path("s.toml").write_text(
        "parameters.k = { low = 0.1, high = 1.0 }\ndesign.runs = 5\nrun = { jobs = 1, stop_after = 2 }\n"
        'model.command = ["sh", "{{ study_dir }}/m.sh", "{{ k }}"]\n'.replace(
            "{{ study_dir }}", str(Path.cwd())
        )
    )
    outcome = cli("run", "s.toml", "--out", "o")
    assert "died" in outcome.err
    assert not CONTROL.search(outcome.out + outcome.err)


@pytest.mark.parametrize(
    "command",
    [
        ("compare", "a.nc", HOSTILE),
        (*PASS, f"--{HOSTILE}"),
        (*PASS, "--var", HOSTILE),
        (*PASS, "--out", HOSTILE),
    ],
)
def test_arguments_are_blanked(cli, monkeypatch, command):
    monkeypatch.setenv("SEATRIAL_DEBUG", "1")
    outcome = cli(*command)
    assert "title" in outcome.err
    assert not CONTROL.search(outcome.out + outcome.err)


def test_names_are_blanked_in_python_and_in_the_reports(caplog):
    control, test = (xr.load_dataset(name).rename(t=HOSTILE) for name in ("a.nc", "bug.nc"))
    result = seatrial.compare(control, test)
    logging.getLogger("seatrial").warning("%s", HOSTILE)
    error = seatrial.InputError(HOSTILE, HOSTILE, HOSTILE)
    for text in (
        repr(result),
        result.to_html(),
        result.to_junit(),
        result.to_json(),
        str(error),
        caplog.text,
    ):
        assert "title" in text
        assert not CONTROL.search(text)
    assert ElementTree.fromstring(result.to_junit()).get("failures") == "2"
