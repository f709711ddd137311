import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import seatrial
from seatrial.api.classifier import CrashClassifier

X = np.random.default_rng(0).random((120, 3))
FAILED = X[:, 0] * X[:, 1] > 0.35
FRAME = pd.DataFrame(X, columns=["dt", "wind", "albedo"], index=np.arange(120)[::-1]).assign(
    scheme=np.tile(["upwind", "ppm"], 60)
)


@pytest.fixture(scope="module")
def fitted():
    labels = pd.Series(np.where(FAILED, "crashed", "ran"))  # its index is not the frame's
    return CrashClassifier(failure="crashed").fit(FRAME, labels)


def test_it_predicts_as_fit_crashes_does(fitted):
    expected = seatrial.fit_crashes(FRAME, FAILED).predict(FRAME)["p_fail"].to_numpy()
    assert fitted.classes_.tolist() == ["crashed", "ran"]
    assert fitted.predict_proba(FRAME) == pytest.approx(np.column_stack([expected, 1 - expected]))
    assert fitted.score(FRAME, np.where(FAILED, "crashed", "ran")) > 0.95


def test_a_frame_is_read_by_name_and_rows_by_position(fitted):
    expected = fitted.predict_proba(FRAME)
    for same in (FRAME.iloc[:, ::-1], FRAME.to_numpy(), FRAME.to_numpy().tolist(), FRAME.to_dict("list")):
        assert fitted.predict_proba(same) == pytest.approx(expected)
    with pytest.raises(seatrial.InputError, match="wind"):
        fitted.predict(FRAME.drop(columns="wind"))


@pytest.mark.parametrize("labels", [(0, 1), (1, 0), (7.5, -1.0), ("ok", "x")])
def test_any_two_labels_come_back(labels):
    y = np.array(labels)[FAILED.astype(int)]
    assert (CrashClassifier().fit(X, y).predict(X) == y).mean() > 0.95


def test_an_array_takes_the_names_of_a_space():
    space = seatrial.Space(tuple(map(seatrial.Parameter, ["dt", "wind", "albedo"])))
    assert CrashClassifier(space=space).fit(X, FAILED).model_.space == space


def test_too_few_failures_give_their_share_and_a_warning():
    with pytest.warns(UserWarning, match="only 3 of 120"):
        classifier = CrashClassifier().fit(X, np.arange(120) < 3)
    assert classifier.predict_proba(X)[:, 1] == pytest.approx(3 / 120)


@pytest.mark.slow
def test_it_works_in_scikit_learns_tools():
    pipeline = make_pipeline(StandardScaler(), CrashClassifier())
    assert is_classifier(clone(pipeline))
    assert cross_val_score(pipeline, X, FAILED, cv=3, scoring="roc_auc").min() > 0.95
    search = GridSearchCV(CrashClassifier(method="paper"), {"gamma": [1e-4, 1]}, cv=2, scoring="neg_log_loss")
    assert repr(search.fit(FRAME, FAILED).best_estimator_) == "CrashClassifier(method='paper', gamma=1)"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_it_passes_scikit_learns_own_checks():
    results = check_estimator(CrashClassifier(), on_fail=None)
    assert len(results) > 40
    assert [result for result in results if result["status"] == "failed"] == []


@pytest.mark.slow
def test_it_needs_no_scikit_learn():
    code = """
import sys
sys.modules["sklearn"] = None
import numpy as np, pytest
from seatrial.api.classifier import CrashClassifier
x = np.random.default_rng(0).random((60, 2))
with pytest.raises(ValueError, match="not fitted"):
    CrashClassifier().predict(x)
assert CrashClassifier().fit(x, x[:, 0] > 0.6).score(x, x[:, 0] > 0.6) > 0.9
"""
    subprocess.run([sys.executable, "-c", code], check=True)
