import os
import pty
import subprocess
import sys
from contextlib import suppress

import netCDF4
import numpy as np
import pytest

import seatrial
from seatrial import InputError


def test_every_kind_of_crash_has_its_reason(bench, cli):
    script = """
        case $1 in
            2) echo first >&2; echo "CFL violated" >&2; exit 3;;
            3) kill -SEGV $$;;
            4) echo "step 4: ERROR in solver";;
            5) exit 0;;
            6) echo "1.5 NaN" > out.txt; exit 0;;
            7) exit 127;;
        esac
        echo "$2, and no NaN found" > out.txt
    """
    bench.define(script, runs=7, more='outputs = ["out.txt"]\nerror_patterns = ["ERROR"]')
    outcome = cli("run", bench.study, "--out", bench.out, "--json")
    assert outcome.status == 0
    assert list(bench.rows()[0]) == ["run", "x", "status", "reason", "failure_mode", "wall_time"]
    assert bench.column("status") == ["succeeded"] + ["crashed"] * 6
    assert bench.column("reason") == [
        "",
        "exit status 3: CFL violated",
        "killed by signal 11 (SIGSEGV)",
        "error line: step 4: ERROR in solver",
        "missing output: out.txt",
        "blow-up in out.txt: 1.5 NaN",
        "exit status 127",
    ]
    assert outcome.json == cli("status", bench.out, "--json").json
    assert cli("status", bench.out, "--run", 2, "--json").json["run"][0]["log_tail"] == "first\nCFL violated"
    assert "CFL violated" in cli("status", bench.out, "--run", 2).out


def test_a_hang_ends_with_its_whole_process_tree(bench):
    script = """
        sleep 300 & echo $! >> "$HERE/pids"
        (setsid sleep 300 & echo $! >> "$HERE/pids")
        env -i setsid /bin/sleep 300 & echo $! >> "$HERE/pids"
        trap "" TERM; echo $$ >> "$HERE/pids"; sleep 300
    """
    seatrial.run(bench.define(script, runs=1, more="timeout = 1.5"), bench.out)
    assert bench.column("reason") == ["timeout after 1.5 s"]
    assert [bench.is_gone(pid) for pid in bench.lines("pids")] == [True] * 4


def test_netcdf_outputs_are_checked_and_measured(bench):
    for run, value in enumerate([-8.0, np.nan, np.inf], 1):
        with netCDF4.Dataset(bench.home / f"{run}.nc", "w", format="NETCDF3_CLASSIC") as file:
            file.createDimension("x", 4)
            file.createVariable("t", "f8", ("x",), fill_value=-99)[:] = [1, 4, value, -99]
    (bench.home / "4.nc").write_bytes((bench.home / "1.nc").read_bytes()[:-9])
    metrics = "".join(
        f'[metrics.{reduce}]\nfile = "h*.nc"\nvariable = "t"\nreduce = "{reduce}"\n'
        for reduce in ("mean", "absmax", "last")
    )
    bench.define('cp "$HERE/$1.nc" h.0001.nc', more=f'outputs = ["h.*.nc"]\n{metrics}')
    table = seatrial.run(bench.study, bench.out, jobs=1).table
    assert table.status.tolist() == ["succeeded"] + ["crashed"] * 3
    assert table.reason[1] == "blow-up in h.0001.nc: NaN in t"
    assert table.loc[0, ["mean", "absmax", "last"]].tolist() == [-1, 8, -8]
    assert table["mean"][1:].isna().all()


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda model: model.unlink(), "no such program"),
        (lambda model: model.chmod(0o644), "chmod"),
        (lambda model: model.write_text("#!/usr/bin/env no-such-shell\n"), "exit status 127"),
    ],
)
def test_a_failed_launch_is_no_crash_and_is_made_up_for(bench, cli, spoil, words):
    bench.define("true", runs=2)
    spoil(bench.home / "model.sh")
    outcome = cli("run", bench.study, "--out", bench.out)
    assert outcome.status == 2
    assert words in outcome.err
    assert bench.column("status") == ["not_launched"] * 2
    bench.define("true", runs=2)
    assert seatrial.run(bench.study, bench.out).counts["succeeded"] == 2


def test_a_lost_run_is_tried_again_in_a_clean_folder(bench):
    script = """
        [ -e stale ] && exit 9
        [ -e "$HERE/once" ] && exit 0
        touch stale; echo $$ > "$HERE/once"; kill -9 $PPID; sleep 300
    """
    assert seatrial.run(bench.define(script, runs=1), bench.out).counts["succeeded"] == 1
    assert bench.is_gone(bench.lines("once")[0])


def test_a_study_stops_when_its_first_runs_all_die_alike(bench, cli):
    script = 'echo $1 >> "$HERE/calls"; [ -e "$HERE/grid" ] || { echo "cannot open grid" >&2; exit 1; }'
    bench.define(script, runs=60)
    outcome = cli("run", bench.study, "--out", bench.out, "-j", 1)
    assert outcome.status == 2
    assert "first 10 runs all died alike (exit status 1: cannot open grid)" in outcome.err
    assert len(bench.lines("calls")) == 10
    # The fault is mended outside the study, and its victims must not stay on as crashes.
    bench.write("grid", "")
    assert seatrial.run(bench.study, bench.out).counts["succeeded"] == 60
    assert (bench.out / "earlier-1" / "runs" / "00001" / "stderr.log").exists()


def test_keep_going_accepts_the_early_crashes(bench, cli):
    bench.define('echo $1 >> "$HERE/calls"; [ $1 -gt 12 ]', runs=20)
    assert cli("run", bench.study, "--out", bench.out, "-j", 1).status == 2
    assert cli("run", bench.study, "--out", bench.out, "--keep-going").status == 0
    assert bench.column("status") == ["crashed"] * 12 + ["succeeded"] * 8
    assert len(bench.lines("calls")) == 20


def test_quick_crashes_beside_one_slow_success_do_not_stop_a_study(bench):
    script = """
        [ $1 = 30 ] && touch "$HERE/go"
        [ $1 = 1 ] || exit 1
        until [ -e "$HERE/go" ]; do sleep 0.02; done
    """
    counts = seatrial.run(bench.define(script, runs=30), bench.out, jobs=2).counts
    assert (counts["succeeded"], counts["crashed"]) == (1, 29)


def test_the_cap_on_runs_in_flight(bench):
    script = 'echo 1 >> "$HERE/steps"; sleep 0.05; echo -1 >> "$HERE/steps"'
    seatrial.run(bench.define(script, runs=12), bench.out, jobs=3)
    assert np.cumsum([int(step) for step in bench.lines("steps")]).max() <= 3


def test_a_run_gets_threads_for_its_own_cores_only(bench, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    for runs, more in enumerate(["", "[run]\ncores_per_rank = 3"], 1):
        seatrial.run(
            bench.define('echo $OMP_NUM_THREADS >> "$HERE/threads"', runs=runs, more=more), bench.out
        )
    assert bench.lines("threads") == ["1", "3"]


def test_files_beside_the_study_are_found_and_never_written(bench, monkeypatch, tmp_path):
    bench.write("helper.py", "SCALE = 2")
    bench.write(
        "model.py",
        """
        import sys, helper
        grid, log, out, text = sys.argv[1:]
        open(log.removeprefix("--log="), "w").write("overwritten")
        open(out, "x").write(f"{open(grid).read()} {open('mesh/big').read()} {helper.SCALE} {text}")
        """,
    )
    users_files = {"data/grid.txt": "grid", "run.log": "mine", "out.txt": "mine", "mesh/big": "big"}
    for name, text in users_files.items():
        bench.write(name, text)
    study = """
        [parameters.text]
        choices = ["$(touch x); `id` * 'a b'"]
        [design]
        runs = 1
        [model]
        command = ["{{ python }}", "model.py", "data/grid.txt", "--log=run.log", "out.txt", "{{ text }}"]
        outputs = ["out.txt"]
        link = ["mesh"]
    """
    bench.write("study.toml", study)
    monkeypatch.chdir(tmp_path)
    [run] = seatrial.run("my model/study.toml", "elsewhere").variants[""].runs
    assert run.outputs[0].read_text() == "grid big 2 $(touch x); `id` * 'a b'"
    assert {name: (bench.home / name).read_text() for name in users_files} == users_files


def test_a_namelist_keeps_types_digits_and_dollars(bench):
    template = (
        b"! 20 \xb0C\n$physics\n a = {{ nu_1 }}, b = {{ nu_2 }}, n = {{ n }}, on = {{ on | fortran }}\n"
        b" d = {{ bottom-drag | fortran }}, grid%dir = '${HOME}/${#x}', twice = {{ 2 * n }}\n$end\n"
    )
    (bench.home / "input.nml.j2").write_bytes(template)
    study = """
        [parameters]
        nu = { low = 1e-9, high = 1e-3, settings = ["nu_1", "nu_2"] }
        n = { type = "integer", low = 7, high = 8 }
        on = { default = true }
        bottom-drag = { default = 2.5e-8 }
        [design]
        runs = 1
        [model]
        command = ["cat"]
        stdin = "input.nml"
        templates = ["input.nml.j2"]
    """
    [row] = seatrial.run(bench.write("study.toml", study), bench.out).table.itertuples()
    expected = (
        f"! 20 \xb0C\n$physics\n a = {row.nu!r}, b = {row.nu!r}, n = {row.n:d}, on = .true.\n"
        f" d = 2.5d-08, grid%dir = '${{HOME}}/${{#x}}', twice = {2 * row.n:d}\n$end\n"
    )
    assert (bench.out / "runs" / "00001" / "stdout.log").read_bytes() == expected.encode("latin-1")


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ('outputs = ["{{ viscosty }}"]', "viscosty }} is no parameter"),
        ('outputs = ["{{ x"]', "cannot read the template"),
        ('templates = ["absent.nml"]', "no such file"),
        ('copy = { "../x" = "model.sh" }', "cannot put a file"),
        ('copy = { all = "." }', "holds the output folder"),
        ('[run]\nscheduler = "slurm"', "wall time"),
    ],
)
def test_a_study_that_cannot_work_starts_no_run(bench, words, more):
    with pytest.raises(InputError, match=words):
        seatrial.run(bench.define("true", more=more), bench.out)
    assert not (bench.out / "runs").exists()


def test_a_users_own_table_is_never_replaced(bench):
    bench.write("out/runs.csv", "mine")
    with pytest.raises(InputError, match="no study folder"):
        seatrial.run(bench.define("true"), bench.out)
    assert [path.read_text() for path in bench.out.iterdir()] == ["mine"]


def test_metrics_are_read_again_without_a_run(bench, cli):
    script = """
        echo $1 >> "$HERE/calls"
        echo "energy = 9"; echo "energy = $1.5D+02"; echo '{"cost": {"total": '$2'}}' > summary.json
    """
    bench.define(script, runs=2, more="[metrics.energy]\npattern = 'energy = (\\S+)'\n")
    assert seatrial.run(bench.study, bench.out).table.energy.tolist() == [150, 250]
    bench.edit(
        "[metrics.energy]", '[metrics.cost]\nfile = "summary.json"\nkey = "cost.total"\n[metrics.energy]'
    )
    table = seatrial.run(bench.study, bench.out).table
    assert table.cost.tolist() == table.x.tolist()
    (bench.out / "runs" / "00001" / "stdout.log").write_text("energy = 1.0-101\n")
    (bench.out / "runs" / "00002" / "stdout.log").unlink()
    assert cli("run", bench.study, "--out", bench.out, "--reread").status == 0
    assert bench.column("energy") == ["1e-101", "250.0"]
    assert len(bench.lines("calls")) == 2


def test_a_terminal_gets_a_progress_bar(bench):
    bench.define("true", runs=3)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "seatrial", "run", bench.study, "--out", bench.out, "--json"]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert process.communicate()[0].startswith(b"{")
    assert b"0/3" in shown
