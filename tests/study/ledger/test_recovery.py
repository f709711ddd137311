"""Purges and partial copies: no finished run is deleted or made twice."""

import os
import shutil
from pathlib import Path

import psutil
import pytest

import seatrial
from seatrial import InputError
from seatrial.study.ledger.lease import LEASE

MODEL = 'echo $1 >> "$HERE/calls"; echo "twice $(($1 * 2))"; [ $1 != 2 ]'
METRIC = '[metrics.twice]\npattern = "twice (.*)"'


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def remove(folder, *patterns):
    for path in (path for pattern in patterns for path in list(folder.glob(pattern))):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture
def begun(bench):
    """Three of four runs are made."""
    seatrial.run(bench.define(MODEL, more=METRIC), bench.out, limit=3, jobs=1)
    bench.write("out/runs/00001/notes.txt", "mine")
    return bench


@pytest.mark.parametrize(
    "lost",
    [
        ["ledger"],
        ["ledger/plan.json"],
        ["ledger", "runs"],
        ["ledger", "runs.csv"],
        ["study.json"],
        ["study.json", "ledger"],
        ["study.json", "runs.csv", "runs"],
        ["ledger/outcomes.jsonl", "runs"],
        ["ledger/outcomes.jsonl", f"runs/*/{LEASE}"],
        ["ledger/outcomes.jsonl", f"runs/*/{LEASE}", "runs.csv"],
    ],
    ids=" ".join,
)
def test_a_folder_that_has_lost_its_records_is_refused_untouched(begun, cli, lost):
    remove(begun.out, *lost)
    before = contents(begun.out)
    done = cli("run", begun.study, "--out", begun.out)
    assert (done.status, "Nothing was changed" in done.err) == (2, True)
    assert contents(begun.out) == before
    assert cli("status", begun.out).status == 2


@pytest.mark.parametrize(
    ("lost", "options"), [("ledger/outcomes.jsonl", {}), ("ledger", {"keep_results": True})]
)
def test_the_runs_folders_restore_the_journal(begun, lost, options):
    before = seatrial.status(begun.out).table
    remove(begun.out, lost)
    after = seatrial.run(begun.study, begun.out, **options).table
    assert after[:3].equals(before[:3])
    assert (begun.lines("calls"), begun.lines("out/runs/00001/notes.txt")) == (["1", "2", "3", "4"], ["mine"])
    remove(begun.out, "runs")
    assert seatrial.status(begun.out).table.equals(after)


def test_an_older_copy_of_the_ledger_repeats_nothing(begun):
    shutil.copytree(begun.out / "ledger", begun.home / "older")
    seatrial.run(begun.study, begun.out)
    shutil.copytree(begun.home / "older", begun.out / "ledger", dirs_exist_ok=True)
    assert seatrial.status(begun.out).complete
    assert seatrial.run(begun.study, begun.out).table.twice.tolist() == [2, 4, 6, 8]
    assert len(begun.lines("calls")) == 4


def test_a_lost_plan_is_not_rebuilt_from_another_design(begun):
    remove(begun.out, "ledger")
    begun.edit("runs = 4", "runs = 5")
    with pytest.raises(InputError, match="ledger is missing") as refusal:
        seatrial.run(begun.study, begun.out, keep_results=True)
    assert "keep_results" not in str(refusal.value)


def test_forgotten_runs_are_made_again_when_asked_for_and_their_files_kept(begun):
    remove(begun.out, "ledger/outcomes.jsonl", f"runs/*/{LEASE}")
    for path in begun.out.rglob("*"):
        os.utime(path, (1e9, 1e9))
    with pytest.raises(InputError, match='rerun="1-3"'):
        seatrial.run(begun.study, begun.out)
    assert seatrial.run(begun.study, begun.out, rerun="1-3").complete
    assert [path.read_text() for path in begun.out.rglob("notes.txt")] == ["mine"]


def test_a_folder_of_unknown_origin_is_moved_and_not_deleted(begun):
    theirs = begun.write("out/runs/00004/results.txt", "theirs")
    for path in (theirs, theirs.parent):
        os.utime(path, (1e9, 1e9))
    assert seatrial.run(begun.study, begun.out).complete
    assert (begun.lines("out/earlier/00004.1/results.txt"), theirs.exists()) == (["theirs"], False)


def test_runs_under_way_outlast_their_ledger(bench):
    bench.define('echo $1 >> "$HERE/calls"; until [ -e "$HERE/go" ]; do sleep 0.02; done', runs=2)
    first = bench.start("-j", "2")
    bench.wait_for(lambda: len(bench.lines("calls")) == 2)
    first.kill()
    first.communicate()
    remove(bench.out, "ledger/0*")
    assert seatrial.status(bench.out).counts["running"] == 2
    second = bench.start()
    assert "Picked up 2 runs" in second.stderr.readline()
    bench.write("go", "")
    assert (second.wait(), bench.column("status"), len(bench.lines("calls"))) == (0, ["succeeded"] * 2, 2)


def test_a_model_may_copy_in_another_runs_folder(begun):
    begun.edit("echo $1", 'cp -r "$HERE"/out/runs/00001/. .; exit 7; echo $1', "model.sh")
    assert seatrial.run(begun.study, begun.home / "next").table.reason.str.startswith("exit status 7").all()


def test_a_plan_that_was_copied_in_part_is_rebuilt(begun):
    os.truncate(begun.out / "ledger/plan.json", 0)
    assert seatrial.run(begun.study, begun.out, keep_results=True).complete


def test_a_killed_worker_takes_along_a_model_that_has_cleared_its_environment(bench):
    waiting = 'until [ -e "$0/go" ]; do sleep 0.02; done'
    bench.define(f"""echo $$ $PPID >> "$HERE/ids"; exec env -i /bin/sh -c '{waiting}' "$HERE" """, runs=1)
    controller = bench.start()
    bench.wait_for(lambda: bench.lines("ids"))
    worker = psutil.Process(int(bench.lines("ids")[1]))
    bench.wait_for(lambda: worker.status() == psutil.STATUS_SLEEPING)  # so it has learned the model's id
    worker.kill()
    bench.wait_for(lambda: len(bench.lines("ids")) == 4)
    assert bench.is_gone(bench.lines("ids")[0])
    bench.write("go", "")
    assert controller.wait() == 0


def test_numbers_outlast_edits_of_their_metric(begun):
    def numbers():
        return seatrial.run(begun.study, begun.out, limit=0).table.iloc[:3, 4].fillna(0).tolist()

    remove(begun.out, "runs")
    begun.edit("metrics.twice", "metrics.double")
    assert numbers() == [2, 4, 6]
    begun.edit("twice (.*)", "thrice (.*)")
    assert numbers() == [0, 0, 0]
    text = begun.study.read_text()
    begun.study.write_text(text[: text.index("[metrics")])
    assert "double" not in seatrial.run(begun.study, begun.out, limit=0).table
    begun.study.write_text(text.replace("thrice", "twice"))
    assert numbers() == [2, 4, 6]


def test_a_version_1_folder_keeps_a_renamed_metric(tmp_path):
    home = shutil.copytree(Path(__file__).with_name("specimen-v1"), tmp_path / "copy")
    remove(home, "out/runs")
    study = home / "study.toml"
    study.write_text(study.read_text().replace("metrics.twice", "metrics.double"))
    table = seatrial.run(study, home / "out").table
    assert ("twice" in table, table.double[0]) == (False, 2)


def test_a_version_2_folder_opens_whole_and_resumes(tmp_path):
    home = shutil.copytree(Path(__file__).with_name("specimen-v2"), tmp_path / "copy")
    for _ in ("from the journal", "from the leases"):
        status = seatrial.status(home / "out")
        assert status.table.status.tolist() == ["succeeded", "crashed", "pending"]
        assert status.table.twice[0] == 2
        assert status.to_dict()["kept"] == [{"variant": "", "runs": [1], "changed_since": ["model.timeout"]}]
        remove(home, "out/ledger/outcomes.jsonl")
    assert seatrial.run(home / "study.toml", home / "out").counts["succeeded"] == 2
    assert not (home / "out/earlier").exists()
