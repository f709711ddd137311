import json
import os
import random
import shutil
import signal
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import seatrial
from seatrial import InputError
from seatrial.study.ledger.folder import is_study_folder, read_study_folder
from seatrial.study.ledger.journal import Ledger

COUNTED = 'echo $1 >> "$HERE/calls"'
WAITING = f'{COUNTED}; [ $1 -le 2 ] || until [ -e "$HERE/go" ]; do sleep 0.02; done; echo $1 >> "$HERE/done"'


def numbers(bench, name):
    return sorted(map(int, bench.lines(name)))


@pytest.mark.parametrize("kills", [4, 50])
@pytest.mark.slow
def test_kills_at_random_moments_lose_and_repeat_no_run(bench, kills):
    runs = 100 * kills
    bench.define(f"{COUNTED}; sleep 0.01; [ $(($1 % 7)) != 0 ]", runs=runs)
    rng = random.Random(0)
    for kill in range(kills):
        controller = bench.start("--jobs", "2")
        bench.wait_for(lambda: any(f"@{controller.pid}@" in p.name for p in bench.out.glob("ledger/*.lock")))  # noqa: B023
        if kill % 4:  # the others land while it takes over from the last one
            goal = len(bench.lines("calls")) + rng.randrange(3, 60)
            bench.wait_for(lambda: len(bench.lines("calls")) >= goal)  # noqa: B023
        time.sleep(rng.uniform(0, 0.02))
        os.killpg(controller.pid, signal.SIGKILL)
        assert controller.wait() == -signal.SIGKILL
    assert seatrial.run(bench.study, bench.out, jobs=4).complete
    assert numbers(bench, "calls") == list(range(1, runs + 1))
    assert bench.column("status") == ["succeeded" if run % 7 else "crashed" for run in range(1, runs + 1)]


def test_runs_that_outlive_their_controller_are_picked_up(bench):
    bench.define(WAITING, runs=6)
    first = bench.start("-j", "2")
    bench.wait_for(lambda: len(bench.lines("calls")) == 4)
    first.kill()
    first.communicate()
    assert seatrial.status(bench.out).table.status.tolist() == [
        *["succeeded"] * 2,
        *["running"] * 2,
        *["pending"] * 2,
    ]
    assert "Nothing is starting runs" in repr(seatrial.status(bench.out))
    second = bench.start("-j", "2")
    assert "Picked up 2 runs" in second.stderr.readline()
    bench.write("go", "")
    assert second.wait() == 0
    assert numbers(bench, "calls") == numbers(bench, "done") == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("ending", ["Ctrl-C", "SIGTERM to all", "SIGKILL to all"])
def test_interrupted_runs_are_no_crashes(bench, ending):
    bench.define(WAITING, runs=6)
    controller = bench.start("-j", "2")
    bench.wait_for(lambda: len(bench.lines("calls")) == 4)
    family = psutil.Process(controller.pid).children(recursive=True)
    if ending == "Ctrl-C":
        os.killpg(controller.pid, signal.SIGINT)
    else:
        for process in [psutil.Process(controller.pid), *family]:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal.Signals[ending.split()[0]])
    _, err = controller.communicate()
    if ending == "Ctrl-C":
        assert (controller.returncode, "resumes" in err) == (2, True)
        assert bench.column("status") == ["succeeded"] * 2 + ["pending"] * 4
        assert all(map(bench.is_gone, (process.pid for process in family)))
    assert seatrial.status(bench.out).counts["crashed"] == 0
    bench.write("go", "")
    assert seatrial.run(bench.study, bench.out).counts["succeeded"] == 6
    assert numbers(bench, "done") == [1, 2, 3, 4, 5, 6]


def test_two_controllers_cannot_share_a_folder(bench, cli):
    bench.define(WAITING, runs=3)
    first = bench.start()
    bench.wait_for(lambda: len(bench.lines("calls")) == 3)
    second = cli("run", bench.study, "--out", bench.out)
    assert second.status == 2
    assert f"process {first.pid}" in second.err
    bench.write("go", "")
    assert first.wait() == 0
    assert numbers(bench, "calls") == [1, 2, 3]


def test_a_lock_from_another_host_holds_until_its_heartbeat_stops(bench):
    bench.define("true", runs=1)
    lock = bench.write("out/ledger/login7@1@1700000000@ab.lock", "")
    with pytest.raises(InputError, match="process 1 on login7"):
        seatrial.run(bench.study, bench.out)
    os.utime(lock, (time.time() - 200,) * 2)
    assert seatrial.run(bench.study, bench.out).complete


def test_a_model_that_meets_a_full_disk_has_not_crashed(bench):
    bench.define(f'{COUNTED}; [ $1 != 3 ] || [ -e "$HERE/room" ] || echo data > /dev/full', runs=5)
    with pytest.raises(InputError, match="disk is full"):
        seatrial.run(bench.study, bench.out, jobs=1)
    assert bench.column("status") == ["succeeded", "succeeded", "lost", "pending", "pending"]
    bench.write("room", "")
    assert seatrial.run(bench.study, bench.out).counts["succeeded"] == 5
    assert numbers(bench, "calls") == [1, 2, 3, 3, 4, 5]


def test_a_journal_that_a_full_disk_tore_loses_nothing(bench, monkeypatch):
    bench.define(COUNTED, runs=5)
    seatrial.run(bench.study, bench.out, limit=2)

    def tear(ledger, outcomes):
        with (ledger.files / "outcomes.jsonl").open("a") as journal:
            journal.write('{"run": 3, "sta')
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Ledger, "record", tear)
        seatrial.run(bench.study, bench.out, jobs=1)
    assert seatrial.status(bench.out).counts["succeeded"] == 3
    assert seatrial.run(bench.study, bench.out).counts["succeeded"] == 5
    assert numbers(bench, "calls") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("study.toml", "high = 1.0", "high = 2.0", "parameters.x"),
        ("study.toml", "seed = 1", "seed = 2", "seed"),
        ("study.toml", "runs = 3", "runs = 2", "dropped"),
        ("study.toml", '"{{ x }}"', '"{{ 2 * x }}"', "model.command"),
        ("study.toml", "[model]", '[model]\nerror_patterns = ["E"]', "model.error_patterns"),
        ("model.sh", "echo", "echo -n", "./model.sh"),
        ("input.nml", "dt = 60", "dt = 30", "input.nml"),
    ],
)
def test_an_edited_study_is_refused_and_nothing_changes(bench, file, old, new, named):
    bench.write("input.nml", "dt = 60")
    seatrial.run(bench.define(COUNTED, runs=3, more='templates = ["input.nml"]'), bench.out, limit=1)
    before = {path: path.read_bytes() for path in bench.out.rglob("*") if path.is_file()}
    bench.edit(old, new, file)
    with pytest.raises(InputError, match=f"has changed.*{named}"):
        seatrial.run(bench.study, bench.out)
    assert {path: path.read_bytes() for path in bench.out.rglob("*") if path.is_file()} == before


def test_harmless_edits_and_a_move_keep_the_runs(bench):
    seatrial.run(bench.define(COUNTED), bench.out, limit=2)
    bench.edit("low = 0.0", 'low = 0  # a comment\ngroup = "mixing"')
    bench.edit("[design]", "[run]\njobs = 1\n[design]")
    bench.home = bench.home.rename(bench.home.with_name("moved"))
    seatrial.run(bench.home / "study.toml", bench.home / "out", limit=1)
    bench.edit("echo", "true; echo", "model.sh")
    assert seatrial.run(bench.home / "study.toml", bench.home / "out", keep_results=True).complete
    assert numbers(bench, "calls") == [1, 2, 3, 4]


def test_runs_are_added_to_a_study(bench):
    first = seatrial.run(bench.define(COUNTED, runs=5), bench.out).table
    assert first.x.tolist() == seatrial.design(bench.study).table.x.tolist()
    bench.write("next.csv", "x\n0.25\n")
    bench.edit("[design]\nruns = 5", "[[design]]\nruns = 10")
    bench.edit("[model]", '[[design]]\ntable = "next.csv"\n[model]')
    seatrial.run(bench.study, bench.out)
    bench.write("next.csv", "x\n0.25\n0.75\n")
    table = seatrial.run(bench.study, bench.out).table
    assert table.x[:5].tolist() == first.x.tolist()
    assert sorted(np.floor(table.x[:10] * 10)) == list(range(10))
    assert table.loc[10:, ["study", "x"]].to_numpy().tolist() == [[2, 0.25], [2, 0.75]]
    assert numbers(bench, "calls") == list(range(1, 13))
    bench.write("next.csv", "x\n0.5\n0.75\n")
    with pytest.raises(InputError, match="altered"):
        seatrial.run(bench.study, bench.out)


SPECIMEN = Path(__file__).with_name("specimen-v1")


def test_a_version_1_folder_opens_whole_and_resumes(tmp_path):
    shutil.copytree(SPECIMEN, tmp_path / "copy")
    folder = read_study_folder(tmp_path / "copy" / "out")
    assert folder.table.status.tolist() == ["succeeded", "crashed", "pending"]
    assert folder.table.twice[0] == 2
    assert (folder.space.names, folder.space["scheme"].choices) == (["nu", "scheme"], ("a", "b"))
    assert folder.runs[0].outputs[0].read_text() == f"{folder.table.nu[0]}\n"
    resumed = seatrial.run(tmp_path / "copy" / "study.toml", folder.path).table
    assert resumed.nu.tolist() == folder.table.nu.tolist()
    assert resumed.status.tolist() == ["succeeded", "crashed", "succeeded"]


def test_a_newer_format_and_other_folders_are_refused(tmp_path, cli):
    manifest = json.loads((SPECIMEN / "out" / "study.json").read_text())
    assert not is_study_folder(tmp_path)
    assert "no study folder" in cli("status", tmp_path).err
    (tmp_path / "study.json").write_text(json.dumps(manifest | {"version": 3, "novelty": 1}))
    assert "Upgrade seatrial" in cli("status", tmp_path).err
