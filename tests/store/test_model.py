"""Saved crash models of format 1."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import seatrial
from seatrial import InputError

SPECIMENS = Path(__file__).parent


@pytest.mark.parametrize("method", ["auto", "paper"])
def test_version_1_models_predict_as_they_did(method):
    expected = pd.read_csv(SPECIMENS / "model-v1.csv")
    predicted = seatrial.load_model(SPECIMENS / f"model-v1-{method}.npz").predict(expected)
    assert list(predicted["p_fail"]) == pytest.approx(list(expected[method]), abs=1e-9)


def test_a_newer_or_damaged_model_is_refused(tmp_path):
    arrays = dict(np.load(SPECIMENS / "model-v1-paper.npz", allow_pickle=False))
    header = json.loads(arrays["header"].tobytes()) | {"version": 99}
    np.savez(tmp_path / "new.npz", **arrays | {"header": np.frombuffer(json.dumps(header).encode(), "u1")})
    with pytest.raises(InputError, match="Upgrade"):
        seatrial.load_model(tmp_path / "new.npz")
    (tmp_path / "cut.npz").write_bytes((SPECIMENS / "model-v1-paper.npz").read_bytes()[:5000])
    with pytest.raises(InputError, match="not a whole"):
        seatrial.load_model(tmp_path / "cut.npz")
