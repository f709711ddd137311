"""What `predict` says about planned runs."""

import numpy as np
import pytest

import seatrial


@pytest.fixture(scope="module")
def model():
    dt, wind = np.random.default_rng(0).random((2, 80))
    return seatrial.fit_crashes({"dt": dt, "wind": wind}, dt > 0.6)


def said(model, dt, **options):
    return seatrial.predict(model, {"dt": dt, "wind": [0.5] * len(dt)}, **options).to_markdown()


def test_a_change_that_was_not_sought_is_told_from_one_that_was_not_found(model):
    assert "sought for only 1 of the risky runs" in said(model, [0.8, 0.9], changes=1)
    assert "sought" not in said(model, [0.1, 0.9], changes=1)


def test_safe_runs_get_no_empty_column_of_changes(model):
    text = said(model, [0.1, -0.5])
    assert "1 run lies outside" in text
    assert "Note" in text
    assert "change" not in text
