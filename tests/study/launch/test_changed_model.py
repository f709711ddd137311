"""A model that is rebuilt or edited while its study runs."""

import os
import shutil

import pytest

import seatrial
from seatrial import InputError
from seatrial.study.ledger.records import Order
from seatrial.study.spec.programs import ProgramSearch
from seatrial.study.worker import inputs

# Run 3 stands in for the user, so the change comes at a known moment.
CHANGING = 'echo $1 >> "$HERE/calls"; [ $1 != 3 ] || [ -e "$HERE/calm" ] || echo "# new" >> "$HERE/{}"\n'
WAYS = {
    "the script": ("model.sh", "", ""),
    "a linked program": ("bin/solver", "", 'link = ["bin/solver"]'),
    "a program that the script starts": ("bin/solver", '"$HERE"/bin/solver', ""),
    "one that starts by a relative path": ("bin/solver", "../../../bin/solver", ""),
    "a module that such a program imports": ("bin/physics.py", "true || python $HERE/bin/main.py", ""),
}


def define(bench, way):
    changed, line, more = way
    bench.write("data.txt", "")
    bench.write("bin/solver", "#!/bin/sh\n", executable=True)
    bench.write("bin/main.py", "from physics import step\n")
    bench.write("bin/physics.py", "")
    # In two parts, so that the script does not name the file just by changing it.
    bench.define(CHANGING.format(f'{changed[:2]}""{changed[2:]}') + line + "\n", runs=5, more=more)
    return (bench.home / changed).read_text()


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_the_study_stops_and_goes_on_once_the_change_is_undone(bench, way):
    original = define(bench, way)
    with pytest.raises(InputError, match=f"stopped.*has changed.*{way[0].rpartition('/')[2]}"):
        seatrial.run(bench.study, bench.out, jobs=1)
    assert bench.column("status") == ["succeeded", "succeeded", "lost", "pending", "pending"]
    with pytest.raises(InputError, match="changed since"):
        seatrial.run(bench.study, bench.out)
    bench.write(way[0], original)
    bench.write("calm", "")
    assert seatrial.run(bench.study, bench.out, jobs=1).counts["succeeded"] == 5
    assert bench.lines("calls") == list("123345")
    assert (bench.out / "earlier/00003.1").is_dir()


def test_an_accepted_change_repeats_no_run_and_stays_on_record(bench):
    define(bench, WAYS["the script"])
    with pytest.raises(InputError, match="keep_results"):
        seatrial.run(bench.study, bench.out, jobs=1)
    seatrial.run(bench.study, bench.out, jobs=1, keep_results=True)
    assert bench.lines("calls") == list("12345")
    assert "Runs 1-3 were made before a change to ./model.sh" in repr(seatrial.status(bench.out))


def test_a_run_that_has_its_own_copy_counts_and_the_next_does_not_start(bench):
    define(bench, ("data.txt", "", 'copy = ["data.txt"]'))
    with pytest.raises(InputError, match=r"data\.txt"):
        seatrial.run(bench.study, bench.out, jobs=1)
    assert bench.column("status") == [*["succeeded"] * 3, "not_launched", "pending"]


def test_a_program_on_the_path_is_watched(bench, monkeypatch):
    define(bench, WAYS["the script"])
    monkeypatch.setenv("PATH", f"{bench.home}{os.pathsep}{os.environ['PATH']}")
    bench.edit("./model.sh", "model.sh")
    with pytest.raises(InputError, match="has changed"):
        seatrial.run(bench.study, bench.out, jobs=1)


def test_touched_files_and_those_that_the_model_writes_stop_nothing(bench):
    bench.write("log", "", executable=True)
    bench.write("plot.py", "")
    bench.define('touch "$0"; echo $1 >> "$HERE/log"; echo >> "$HERE/plo""t.py"  # see plot.py')
    assert seatrial.run(bench.study, bench.out, jobs=1).counts["succeeded"] == 4


def test_a_compiled_program_that_is_in_memory_may_be_replaced(tmp_path):
    program = tmp_path / "model"
    shutil.copy(shutil.which("true"), program)
    order, now = Order(1, "", "", [str(program)], digests={str(program): "another"}), program.stat().st_ctime
    assert inputs.InputGuard().changed_under(order, started=now - 3600) == []
    assert inputs.InputGuard().changed_under(order, started=now - 5) == [str(program)]


@pytest.mark.parametrize(
    ("script", "text", "found"),
    [
        ("run.sh", "mpirun -n 4 solver # not tools/plot.py", ["bin/solver"]),
        ("run.sh", "python -m pkg", ["pkg/__init__.py", "pkg/__main__.py", "pkg/physics.py"]),
        ("run.py", "import sys, grid", ["lib/grid.py"]),
        ("run.py", "def f():\n    from pkg import physics as p", ["pkg/__init__.py", "pkg/physics.py"]),
        ("run.py", "solver = 1; run([HERE / 'tools/plot.py'])", ["tools/plot.py"]),
    ],
)
def test_what_a_script_starts_or_imports_is_found(bench, script, text, found):
    for name in ("tools/plot.py", "lib/grid.py", "pkg/__init__.py", "pkg/physics.py"):
        bench.write(name, "")
    bench.write("pkg/__main__.py", "from . import physics")
    bench.write("bin/solver", "#!/bin/sh", executable=True)
    search = ProgramSearch(bench.home, {"PATH": f"{bench.home}/bin:/usr/bin", "PYTHONPATH": "lib"})
    assert sorted(search.started_by([(text, bench.home / script)])) == [bench.home / name for name in found]


def test_linked_data_that_changes_marks_the_runs_and_stops_nothing(bench):
    define(bench, ("data.txt", "", 'link = ["data.txt"]'))
    result = seatrial.run(bench.study, bench.out, jobs=1)
    assert result.to_dict()["changed"] == [{"variant": "", "runs": [3, 4, 5], "files": ["data.txt"]}]
    assert "Runs 3-5 were made during or after a change to data.txt" in repr(result)


def test_a_model_that_rebuilds_itself_in_each_run_finishes_with_keep_results(bench):
    bench.write("solver", "#!/bin/sh\n", executable=True)
    bench.define('echo "# $1" >> "$HERE"/solver')
    result = seatrial.run(bench.study, bench.out, jobs=1, keep_results=True)
    assert (result.counts["succeeded"], result.to_dict()["changed"][0]["runs"]) == (4, [1, 2, 3, 4])
