"""Prediction intervals of an estimator inside wrappers, which do not forward ``predict_interval``."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from .._compose.wrappers import TransformedTargetAdapter
from .._utils.arrays import Array, Table
from ._delegated_methods import unwrap_estimator


def _map_intervals(intervals: Array, function: Callable[[Array], Array]) -> Array:
    """Return the minimum and maximum of `function` over each of `intervals`, of shape (n_rows, 2[, n_outputs]).

    `function` may be non-monotonic, like a square, or NaN on part of an interval. It is therefore evaluated at 33
    equally spaced points and at the point nearest to 0, and NaN is ignored.
    """
    lower, upper = intervals[:, 0], intervals[:, 1]
    points = np.concatenate([np.linspace(lower, upper, 33), np.clip(0, lower, upper)[None]])
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=UserWarning):
        values = np.reshape(function(points.reshape(len(points) * len(intervals), -1)), points.shape)
    return np.stack([np.nanmin(values, axis=0), np.nanmax(values, axis=0)], axis=1)


def predict_interval(estimator: Any, X: Table, coverage: float = 0.9) -> Array:
    """Call ``predict_interval`` through a Pipeline, a TransformedTargetRegressor, a search or `OnTarget`.

    Parameters
    ----------
    estimator : regressor
        A fitted `~skda.AutoTransferRegressor` or `~skda.ResidualTransferRegressor`, in any nesting of those.
        A label transform must transform each output independently.
    X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
        New target rows, as ``estimator.predict`` takes them.
    coverage : float, default=0.9
        The probability that an interval contains a new label.

    Returns
    -------
    ndarray of shape (n_rows, 2) or (n_rows, 2, n_outputs)
        Lower and upper bounds, in the original units of the labels.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.model_selection import predict_interval
    >>> X, y, _, _ = make_shift(100)
    >>> predict_interval(make_pipeline(StandardScaler(), AutoTransferRegressor()).fit(X, y), X[:3]).shape
    (3, 2)
    """
    chain = unwrap_estimator(estimator, "predict_interval")
    intervals = chain.final_estimator.predict_interval(chain.transform_features(X), coverage)
    if any(isinstance(adapter, TransformedTargetAdapter) for adapter in chain.adapters):
        return _map_intervals(intervals, chain.inverse_transform_labels)
    return intervals
