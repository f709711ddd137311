"""The crash model as a scikit-learn estimator.

It follows that library's protocol without inheriting from it, so it neither needs nor loads it. Some messages
hold the phrases by which scikit-learn's checks recognise them.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, fields
from importlib import import_module
from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import issparse

from seatrial.api.crash_model import CrashModel, fit_crashes
from seatrial.crashes.committees.training import MethodName, TooFewRuns
from seatrial.crashes.learners.svm import SvmKernel
from seatrial.errors import InputError, listing
from seatrial.inputs.runs import open_space
from seatrial.runtime.output import StrPath
from seatrial.space.designs import Rng
from seatrial.space.parameters import Space, Value


@dataclass(eq=False, repr=False, kw_only=True)
class CrashClassifier:
    """The predictor of `fit_crashes`, for ``cross_val_score``, grid searches and pipelines.

    Parameters
    ----------
    method : {"auto", "paper"}
        A mixed committee, or the support vector machines of Lucas et al. (2013).
    space : Space or path, optional
        The parameters' ranges and scales; an array's columns are in its order. By default they are inferred.
    failure : optional
        The label of a failed run, for the advice of ``model_``. By default ``classes_[1]``.
    kernel, penalty, gamma, tune
        For ``method="paper"``, as in `fit_crashes`.
    random_state : int, numpy.random.Generator or None
        The seed of the random numbers.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The two labels, sorted.
    model_ : CrashModel or None
        None if one label was too rare to learn from. Every run then gets the labels' shares, with a warning.
    n_features_in_, feature_names_in_
        The number of columns, and their names if they had any.

    Examples
    --------
    >>> import numpy as np, seatrial
    >>> x = np.random.default_rng(0).random((100, 3))
    >>> labels = np.where(x[:, 0] * x[:, 1] > 0.35, "crashed", "ran")
    >>> seatrial.CrashClassifier().fit(x, labels).predict([[0.9, 0.9, 0.5], [0.1, 0.2, 0.5]]).tolist()
    ['crashed', 'ran']
    """

    method: MethodName = "auto"
    space: Space | StrPath | None = None
    failure: Value | None = None
    kernel: SvmKernel | None = None
    penalty: float | None = None
    gamma: float | None = None
    tune: bool = False
    random_state: Rng = 0

    def fit(self, X: pd.DataFrame | ArrayLike, y: ArrayLike) -> Self:
        """Train on a row of ``X`` and a label in ``y`` for each run. Every column is a parameter."""
        table, space = _table(X), open_space(self.space)
        classes, codes = _two_classes(y, len(table))
        if self.failure is not None and self.failure not in classes.tolist():
            raise InputError(f"no run has the label {self.failure!r}", f"Choose from {listing(classes)}.")
        failing = 1 if self.failure is None else classes.tolist().index(self.failure)
        names = list(table.columns)
        if not _has_names(table):
            is_in_order = space is not None and len(space) == len(names)
            names = space.names if space and is_in_order else [f"x{index}" for index in range(len(names))]
        model: CrashModel | None = None
        try:
            model = fit_crashes(
                table.set_axis(names, axis=1),
                codes == failing,
                space=space,
                method=self.method,
                kernel=self.kernel,
                penalty=self.penalty,
                gamma=self.gamma,
                tune=self.tune,
                rng=self.random_state,
            )
        except TooFewRuns as refusal:  # one poor fold should not end a whole cross-validation
            warnings.warn(f"Every run gets the same probability: {refusal}", stacklevel=2)
        self.classes_, self.model_, self.n_features_in_ = classes, model, len(names)
        self._names, self._failing, self._rate = names, failing, float(np.mean(codes == failing))
        vars(self).pop("feature_names_in_", None)
        if _has_names(table):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def predict_proba(self, X: pd.DataFrame | ArrayLike) -> NDArray[np.float64]:
        """The probabilities as (run, label), in the order of ``classes_``."""
        if not hasattr(self, "classes_"):
            raise _of_sklearn("NotFittedError", ValueError)(
                "This CrashClassifier is not fitted: call fit first."
            )
        table = _table(X)
        if not (_has_names(table) and hasattr(self, "feature_names_in_")):
            if table.shape[1] != self.n_features_in_:
                raise InputError(
                    f"X has {table.shape[1]} features, but CrashClassifier is expecting "
                    f"{self.n_features_in_} features as input",
                    "Give the columns that it was trained on.",
                )
            table = table.set_axis(self._names, axis=1)
        risk = np.full(len(table), self._rate)
        if self.model_ is not None:
            risk = self.model_.predict(table, details=True)["p_fail"].to_numpy()
        return np.column_stack([1 - risk, risk] if self._failing else [risk, 1 - risk])

    def predict(self, X: pd.DataFrame | ArrayLike) -> NDArray[Any]:
        """Each run's likelier label. To screen runs, compare `predict_proba` with a lower threshold."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def score(
        self, X: pd.DataFrame | ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> float:
        """The share of right labels. Where failures are rare, ``scoring="roc_auc"`` says more."""
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        return float(np.average(self.predict(X) == np.ravel(np.asarray(y)), weights=weights))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The keywords of the constructor."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change keywords of the constructor."""
        if unknown := sorted(params.keys() - self.get_params().keys()):
            raise InputError(
                f"CrashClassifier has no keyword {listing(unknown)}",
                f"It has {listing(self.get_params(), 10)}.",
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        texts = {field: repr(getattr(self, field.name)) for field in fields(self)}
        changed = (f"{field.name}={text}" for field, text in texts.items() if text != repr(field.default))
        return f"CrashClassifier({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(multi_class=False),
            input_tags=InputTags(allow_nan=True, string=True),
        )


def _of_sklearn(name: str, otherwise: type[Exception]) -> Any:
    """scikit-learn's own exception or warning, which its tools catch, where it is installed."""
    return getattr(import_module("sklearn.exceptions"), name) if find_spec("sklearn") else otherwise


def _has_names(table: pd.DataFrame) -> bool:
    return all(isinstance(name, str) for name in table.columns)


def _table(x: Any) -> pd.DataFrame:
    if issparse(x):
        raise InputError("X is sparse", "Give X.toarray().")
    if not isinstance(x, pd.DataFrame | dict):
        # Rows that mix numbers and words would all become words.
        cells = np.asarray(x, dtype=object if isinstance(x, list | tuple) else None)
        if cells.ndim != 2:
            raise InputError(f"X has the shape {cells.shape}", "Reshape your data to (run, parameter).")
        x = pd.DataFrame(cells, columns=getattr(x, "columns", None))
    table = pd.DataFrame(x).infer_objects()
    if any(map(pd.api.types.is_complex_dtype, table.dtypes)):
        raise InputError("Complex data not supported", "Give real numbers or words.")
    if table.empty:
        what = "sample(s)" if table.shape[1] else "feature(s)"
        raise InputError(
            f"X has 0 {what} (shape={table.shape}) while a minimum of 1 is required",
            "Give a row for each run, and a column for each parameter.",
        )
    return table


def _two_classes(y: ArrayLike, runs: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The labels in order, and the place of each run's."""
    labels = np.asarray(y)
    if labels.shape == (runs, 1):
        message = "A column-vector y was passed when a 1d array was expected."
        warnings.warn(message, _of_sklearn("DataConversionWarning", UserWarning), stacklevel=3)
        labels = labels[:, 0]
    if labels.shape != (runs,):
        raise InputError(f"y should be a 1d array of {runs} labels", "Give one for each row of X.")
    if pd.isna(labels).any():
        raise InputError("y has missing labels (NaN)", "Leave out the runs whose outcome is unknown.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise InputError(f"y has one class, {classes[0]}", "Give runs that failed, and runs that did not.")
    if len(classes) > 2:
        kind = "continuous" if labels.dtype.kind == "f" and (labels != labels.round()).any() else "multiclass"
        raise InputError(
            f"y is {kind}, with {len(classes)} different labels",
            "Only binary classification is supported. Give a flag for each run, such as y == 'crashed'.",
        )
    return classes, codes
