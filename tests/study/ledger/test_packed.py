"""The result of a sweep without ``out`` goes wherever a study folder does."""

import gc
import pickle
import tempfile

import numpy as np
import pytest
import xarray as xr

import seatrial
from seatrial import InputError


def through_a_pickle(result):
    return pickle.loads(pickle.dumps(result))


def test_the_crash_analyses_take_it():
    result = seatrial.sweep(lambda x, y: 1 / (x < 0.7), {"x": (0, 1), "y": (0, 1)}, runs=60, jobs=1)
    result = through_a_pickle(result)
    model = seatrial.fit_crashes(result)
    assert model.space.names == seatrial.fit_crashes(result, result.failed).space.names == ["x", "y"]
    assert ((model.predict(result).p_fail > 0.5) == result.failed).mean() > 0.9
    assert len(seatrial.predict(model, result).to_dataframe()) == 60
    assert seatrial.analyze_crashes(result).model.has_skill
    assert seatrial.status(result).counts == result.counts
    with pytest.raises(InputError, match="which runs failed"):
        seatrial.fit_crashes(result.parameters)


@pytest.mark.parametrize("returns_fields", [True, False])
def test_the_comparisons_take_it(bench, tmp_path, monkeypatch, returns_fields):
    def model(shift, seed):
        values = shift + np.random.default_rng(seed).normal(size=50)
        return xr.Dataset({"t": ("x", values)}) if returns_fields else {"t": values[0]}

    (scratch := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    study = "[ensemble]\nmembers = 12\n[variants.control]\nshift = 0\n[variants.test]\nshift = 5"
    result = through_a_pickle(seatrial.sweep(model, bench.write("study.toml", study), jobs=1))
    assert not list(scratch.iterdir())
    with pytest.raises(InputError, match=r"result\.variants\['control'\]"):
        seatrial.compare(result, result)
    control, test = result.variants.values()
    assert not seatrial.compare(seatrial.baseline(control, out=tmp_path / "baseline"), test).passed
    if returns_fields:
        assert seatrial.calibrate(control, trials=5).to_dict()
        assert seatrial.power(control, test, members=5, trials=5).to_dict()
    comparison = seatrial.compare(control, test)
    del result, control, test
    gc.collect()
    assert comparison.cells.data_vars
    del comparison
    gc.collect()
    assert not list(scratch.glob("*/sweep"))
