"""Renaming a class or a field in the code changes no format."""

import io
import json
import os
import shutil
import subprocess
import sys
import tokenize
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seatrial
from seatrial.store.names import StoredNames

SPECIMENS = Path(__file__).parent
STUDY = SPECIMENS.parent / "study" / "ledger" / "specimen-v2"
# Of the model, of a parameter, of the manifest and of an outcome.
RENAMED = {"Blend", "Forest", "SvmCommittee", "Parameter", "has_skill", "roots", "offsets", "halted", "tail"}


@pytest.fixture(scope="module")
def renamed_python(tmp_path_factory):
    """Runs code with a copy of seatrial in which those identifiers, but no string, have other names."""
    home = tmp_path_factory.mktemp("renamed")
    ignore = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(seatrial.__file__).parent, home / "seatrial", ignore=ignore)
    found = set()
    for path in package.rglob("*.py"):
        lines = path.read_text().split("\n")
        for token in reversed(list(tokenize.generate_tokens(io.StringIO(path.read_text()).readline))):
            if token.type == tokenize.NAME and token.string in RENAMED:
                found.add(token.string)
                row, column = token.end
                lines[row - 1] = lines[row - 1][:column] + "_renamed" + lines[row - 1][column:]
        path.write_text("\n".join(lines))
    assert found == RENAMED

    def run(code, *arguments):
        prelude = f"import sys, seatrial; assert seatrial.__path__ == [{str(package)!r}]\n"
        environment = os.environ | {"PYTHONPATH": str(home)}
        subprocess.run([sys.executable, "-c", prelude + code, *arguments], env=environment, check=True)

    return run


def model_content(path):
    with np.load(path) as file:
        arrays = {name: (array.dtype, array.shape, array.tobytes()) for name, array in file.items()}
    header = arrays.pop("header")[2].replace(b'"Limits"', b'"SharpLimits"')  # two tags of one kind
    return json.loads(header)["model"], arrays


def test_a_model_is_read_and_written_alike_after_a_renaming(renamed_python, tmp_path):
    code = """
import pandas as pd
specimens, out = sys.argv[1:]
for method in ("auto", "paper"):
    model = seatrial.load_model(f"{specimens}/model-v1-{method}.npz")
    model.save(f"{out}/{method}.npz")
    model.predict(pd.read_csv(f"{specimens}/model-v1.csv")).to_csv(f"{out}/{method}.csv")
"""
    renamed_python(code, SPECIMENS, tmp_path)
    expected = pd.read_csv(SPECIMENS / "model-v1.csv")
    for method in ("auto", "paper"):
        assert model_content(tmp_path / f"{method}.npz") == model_content(
            SPECIMENS / f"model-v1-{method}.npz"
        )
        assert list(pd.read_csv(tmp_path / f"{method}.csv")["p_fail"]) == pytest.approx(
            list(expected[method])
        )


def test_a_study_folder_is_resumed_in_its_own_format_after_a_renaming(renamed_python, tmp_path):
    copy = shutil.copytree(STUDY, tmp_path / "copy")
    renamed_python("seatrial.run(*sys.argv[1:])", copy / "study.toml", copy / "out")
    manifest = json.loads((copy / "out/study.json").read_text())
    assert manifest == json.loads((STUDY / "out/study.json").read_text())
    old, _, new = map(json.loads, (copy / "out/ledger/outcomes.jsonl").read_text().splitlines())
    assert (list(new), new["status"]) == (list(old), "succeeded")


def test_a_field_without_a_stored_name_is_refused():
    @dataclass
    class Point:
        east: float
        north: float

    assert StoredNames(Point, east="x", north="y").build({"y": 2, "x": 1}) == Point(1, 2)
    with pytest.raises(TypeError, match="north"):
        StoredNames(Point, east="x")
