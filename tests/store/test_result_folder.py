"""An --out folder holds one whole result, and saving it loses nothing else."""

import shutil
from pathlib import Path

import pytest
from small_inputs import CRASHES, FAIL, PASS, contents, visible, write_inputs

import seatrial
from seatrial import InputError
from seatrial.store.result_files import RECORD, own_files
from seatrial.store.result_folder import ResultFolder

pytestmark = pytest.mark.usefixtures("small_inputs", "blank_figures")

REPORT = {"result.json", "report.html"}
VERDICT = REPORT | {"cells.nc", "junit.xml", "summary.md"}
ANALYSIS = REPORT | {"model.npz", "predictions.csv", "folds.csv"}


@pytest.fixture(scope="module")
def saved_analysis(tmp_path_factory):
    home = tmp_path_factory.mktemp("analysis")
    write_inputs(home)
    seatrial.analyze_crashes(home / "runs.csv", "bad", method="paper", next_runs=5, out=home / "c")
    return home / "c"


@pytest.fixture
def analysis(saved_analysis, small_inputs):
    return shutil.copytree(saved_analysis, Path("c"))


def test_files_of_the_earlier_result_go_and_the_users_stay(cli, analysis):
    Path("c/notes.txt").write_text("mine")
    Path("c/design.csv").write_text("k\n1\n")
    assert cli(*CRASHES, "--out", "c").status == 0
    assert visible("c") == ANALYSIS | {"notes.txt", "design.csv"}
    assert cli(*PASS, "--out", "c").status == 0
    assert visible("c") == VERDICT | {"notes.txt", "design.csv"}


@pytest.mark.parametrize(
    "command",
    [
        FAIL,
        (*CRASHES, "--next", 3),
        ("predict", "c", "runs.csv", "--changes", 1),
        ("baseline", "a.nc"),
        ("calibrate", "a.nc", "--trials", 20, "--alpha", 0.1),
        ("power", "a.nc", "bug.nc", "--trials", 20, "--members", 5),
        ("design", "study.toml"),
    ],
    ids=lambda command: command[0],
)
def test_a_result_is_known_without_its_record_and_after_a_checkout(cli, analysis, command):
    assert cli(*command, "--out", "v").status in (0, 1)
    files = {Path("v", name) for name in visible("v")}
    for path in files:
        if path.suffix not in (".nc", ".npz"):
            path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    assert own_files(Path("v")) == files
    Path("v", RECORD).unlink()
    assert own_files(Path("v")) == files


def test_the_record_of_another_result_is_not_believed(cli, analysis):
    cli(*PASS, "--out", "v")
    shutil.copy(analysis / RECORD, "v")
    assert cli(*FAIL, "--out", "v").status == 1


@pytest.mark.parametrize("has_record", [True, False])
def test_an_edited_file_is_the_users(cli, analysis, has_record):
    cli(*PASS, "--out", "v")
    for path in (Path("v/summary.md"), Path("c/next_runs.csv")):
        path.write_text(path.read_text() + "checked by Ada\n")
        if not has_record:
            path.with_name(RECORD).unlink()
    assert "summary.md" in cli(*PASS, "--out", "v").err
    assert "next_runs.csv" in cli(*CRASHES, "--next", 2, "--out", "c").err
    assert cli("design", "study.toml", "--out", "c").status == 0
    assert "Ada" in Path("v/summary.md").read_text()
    assert "Ada" in Path("c/next_runs.csv").read_text()


@pytest.mark.parametrize("name", sorted(VERDICT))
def test_a_foreign_file_is_refused_before_the_inputs_are_read(cli, name):
    Path("mine").mkdir()
    Path("mine", name).write_text('{"verdict": "my notes", "tests": 3}')
    refusal = cli("compare", "a.nc", "absent.nc", "--out", "mine")
    assert refusal.status == 2
    assert f"mine/{name}" in refusal.err and "--overwrite" in refusal.err
    assert "my notes" in Path("mine", name).read_text()


def test_python_asks_too():
    Path("mine").mkdir()
    Path("mine/summary.md").write_text("my notes")
    result = seatrial.compare("a.nc", "b.nc")
    with pytest.raises(InputError, match="overwrite=True"):
        result.save("mine")
    assert contents("mine") == {"summary.md": b"my notes"}
    assert visible(result.save("mine", overwrite=True)) == VERDICT


@pytest.mark.parametrize("command", [("baseline", "bug.nc"), PASS, CRASHES, ("design", "study.toml")])
def test_no_command_costs_a_baseline_unasked(cli, command):
    cli("baseline", "a.nc", "--out", "base")
    before = contents("base")
    refusal = cli(*command, "--out", "base")
    assert (refusal.status, "--overwrite" in refusal.err) == (2, True)
    assert contents("base") == before
    assert cli(*command, "--out", "base", "--overwrite").status == 0
    assert contents("base").get("baseline.nc") != before["baseline.nc"]


@pytest.mark.parametrize(
    "command",
    [
        ("predict", "c", "runs.csv", "--out", "c"),
        ("predict", "c/model.npz", "runs.csv", "--out", "c/../c"),
        ("crashes", "c/next_runs.csv", "--failed", "p0 > 0.5", "--out", "c"),
        ("compare", "base", "b.nc", "--out", "base"),
        ("baseline", "base", "--out", "base"),
    ],
)
def test_inputs_stay_whatever_is_asked(cli, analysis, command):
    cli("baseline", "a.nc", "--out", "base")
    before = contents(".")
    refusal = cli(*command, "--overwrite")
    assert (refusal.status, "replace this input" in refusal.err) == (2, True)
    assert contents(".") == before


def test_a_model_in_memory_spares_its_analysis(analysis):
    before, model = contents("c"), seatrial.load_model("c")
    with pytest.raises(InputError, match="its model would be lost"):
        seatrial.predict(model, "runs.csv", changes=0).save("c")
    assert contents("c") == before


def test_a_model_replaces_only_a_lone_model(analysis):
    model = seatrial.load_model(Path(__file__).with_name("model-v1-paper.npz"))
    before = contents(".")
    for path in ("runs.csv", "c"):
        with pytest.raises(InputError, match="overwrite=True"):
            model.save(path)
    assert contents(".") == before
    seatrial.load_model("c").save("lone.npz")
    assert seatrial.load_model(model.save("lone.npz")).space.names == model.space.names


def test_results_in_a_study_folder_leave_it_whole(cli):
    assert cli("run", "study.toml", "--out", "s").status == 0
    study = contents("s")
    for command in (("status", "s"), PASS, ("design", "study.toml"), ("status", "s")):
        assert cli(*command, "--out", "s", "--overwrite").status == 0
    assert study.items() <= contents("s").items()


def test_a_result_can_lie_among_its_members(cli):
    Path("control").mkdir()
    shutil.copy("a.nc", "control")
    for _ in range(2):
        assert cli("compare", "control", "b.nc", "--out", "control").status == 0


def test_results_within_a_result_go_with_it(cli):
    design = seatrial.design("study.toml")
    with ResultFolder(Path("v")).staged() as stage:
        for name in ("one", "two"):
            design.save(stage / name)
        (stage / "result.json").write_text("{}")
    Path("v/two/notes.txt").write_text("mine")
    design.save("v")
    assert contents("v").keys() == REPORT | {RECORD, "design.csv", "two/notes.txt"}


def test_an_error_leaves_the_earlier_result_whole(analysis):
    before = contents("c")
    with pytest.raises(ZeroDivisionError), ResultFolder(analysis).staged() as stage:
        (stage / "result.json").write_text(str(1 / 0))
    assert contents("c") == before
