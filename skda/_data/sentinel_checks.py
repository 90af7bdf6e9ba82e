"""Reject missing-value sentinels and outlier labels, for the estimators that would fit them as real values."""

import narwhals.stable.v2 as nw
import numpy as np

from .._utils.arrays import Array, Table
from .domains import Domains, Sample
from .encoding import OneHotTableEncoder
from .outliers import FeatureGetter, find_outlier_labels, find_sentinel_labels
from .sentinels import SentinelDetector
from .tables import as_frame, compute_column_extremes, is_frame, take_rows, to_dense, to_numeric_array


def check_no_sentinels(domains: Domains, column_names: list) -> SentinelDetector | None:
    """Raise ValueError if a feature or label of `domains` is a sentinel, or a target label is an outlier.

    Return the detector with which `check_rows_for_sentinels` checks new rows. `column_names` may be empty.
    """
    source, target = domains.source.drop_zero_weight_rows(), domains.target
    _reject_outlier_labels(source.y, "y", find_sentinel_labels(_make_feature_getter(source), source.y))
    if len(target):  # target labels are few, so one outlier would dominate a squared loss
        get_features = _make_feature_getter(target)
        is_sentinel = find_sentinel_labels(get_features, target.y, source.y)
        is_outlier = find_outlier_labels(get_features, target.y, source.y)
        _reject_outlier_labels(target.y, "y_target", is_sentinel | is_outlier)
    detector = _check_training_features(domains.source.X, domains.source.y, "X", column_names, None)
    if not domains.has_target:
        return detector
    return _check_training_features(domains.X_target, domains.y_target, "X_target", column_names, detector)


def _make_feature_getter(sample: Sample) -> FeatureGetter:
    """Return a function that maps row indices to those rows of `sample`, encoded as a dense, finite array."""

    def get_features(indices: Array) -> Array:
        X = take_rows(sample.X, indices)
        return to_dense(OneHotTableEncoder.fit(X, np.ones(len(indices)), strict=False)(X))

    return get_features


def _reject_outlier_labels(y: Array, argument_name: str, is_outlier: Array) -> None:
    """Raise ValueError, with `argument_name` and the first such label, if the mask `is_outlier` selects any of `y`."""
    if is_outlier.any():
        hint = "set it to NaN" if argument_name == "y_target" else "drop its row"
        raise ValueError(
            f"{argument_name} contains {y[is_outlier][0]:.10g}, which is far outside the range of the other labels and "
            f"is not explained by its features. Correct it or {hint}; if it is valid, fit the logarithm of the labels."
        )


def _extract_numeric_values(X: Table) -> Table:
    """Return the raw table `X` as a numeric matrix of the same shape, with NaN in columns of non-numeric dtype."""
    if (values := to_numeric_array(X)) is not None:
        return values
    values = np.full(X.shape, np.nan)
    for index, column in enumerate(as_frame(X).iter_columns() if is_frame(X) else []):
        if column.dtype.is_numeric():
            values[:, index] = column.cast(nw.Float64).to_numpy()
    return values


def _check_training_features(
    X: Table, y: Array, argument_name: str, column_names: list, source_detector: SentinelDetector | None
) -> SentinelDetector:
    """Return a detector of known sentinels fitted on `X` and `y`. Raises ValueError if it detects any in `X`."""
    detector = SentinelDetector.fit(_extract_numeric_values(X), source_detector, y, known_values_only=True)
    for column_index, sentinel in detector.detected:
        raise _make_sentinel_error(sentinel, column_index, argument_name, column_names)
    return detector


def check_rows_for_sentinels(detector: SentinelDetector, X: Table, argument_name: str, column_names: list) -> None:
    """Raise ValueError if `detector` classifies the minimum or maximum of a column of `X` as a sentinel."""
    extremes = np.array(compute_column_extremes(_extract_numeric_values(X)))
    for extreme_index, column_index in np.argwhere(detector.find_sentinels(extremes)):
        raise _make_sentinel_error(extremes[extreme_index, column_index], column_index, argument_name, column_names)


def _make_sentinel_error(sentinel: float, column_index: int, argument_name: str, column_names: list) -> ValueError:
    """Return the error for the value `sentinel` in column `column_index` of the argument `argument_name`."""
    column_name = column_names[column_index] if column_names else int(column_index)
    return ValueError(
        f"{argument_name} column {column_name!r} contains the missing-value sentinel {sentinel:.10g}. "
        "Replace it with NaN and impute it, or use AutoTransferRegressor, which treats sentinels as missing."
    )
