"""Outliers in labels and in feature columns."""

from collections.abc import Callable

import numpy as np

from .._numerics.resampling import make_stride_slice
from .._numerics.ridge_path import fit_ridge_path
from .._utils.arrays import Array
from .scaling import Standardizer
from .schema import ParsedTable
from .sentinels import SentinelDetector

MIN_ROWS = 8
MAX_RIDGE_ROWS = 500
LABEL_RANGE_MULTIPLE = 10  # a label is suspect this many times the reference labels' range from the median
FEATURE_TRIM_FRACTION = 0.15  # of the values at each end of a column, which lie outside its central range
FEATURE_RANGE_MULTIPLE = 8  # a feature value is an outlier this many times the central range outside it

type FeatureGetter = Callable[[Array], Array]  # maps row indices to those rows as a finite array


def find_sentinel_labels(get_features: FeatureGetter, y: Array, y_source: Array | None = None) -> Array:
    """Return the mask of `y` that are sentinels, outside the range of `y_source` and unexplained by the features.

    They are detected as in a feature column, except that 0 is never one: it is a common label even far from the others.
    """
    source_detector = None if y_source is None else SentinelDetector.fit(y_source)
    is_sentinel = SentinelDetector.fit(y, source_detector).find_sentinels(y) & (y != 0)
    return _select_unexplained(get_features, y, is_sentinel)


def find_outlier_labels(get_features: FeatureGetter, y: Array, y_reference: Array) -> Array:
    """Return the mask of `y` that are far beyond the range of `y_reference` and unexplained by the features.

    The range is scaled by the ratio of the interquartile ranges, so `y` may be in larger units.
    """
    if min(len(y), len(y_reference)) < MIN_ROWS:
        return np.zeros(y.shape, bool)
    low, median, high = np.percentile(y, [25, 50, 75], axis=0)
    reference_iqr = np.subtract(*np.percentile(y_reference, [75, 25], axis=0))  # 0 for mostly zero labels: no limit
    scale = np.maximum((high - low) / np.where(reference_iqr > 0, reference_iqr, np.nan), 1)
    is_extreme = abs(y - median) > LABEL_RANGE_MULTIPLE * scale * np.ptp(y_reference, axis=0)
    return _select_unexplained(get_features, y, is_extreme & (high > low))


def find_source_outlier_rows(table: ParsedTable, y: Array, distinct_rows: Array) -> Array:
    """Return the indices of the rows of `table` whose label in `y` is a sentinel or an outlier.

    Only `distinct_rows` are tested, against their own labels without the extreme 1%. Rows with an equal label follow.
    """

    def get_features(rows: Array) -> Array:
        return table[distinct_rows[rows]].to_dense().to_finite_array()

    labels, n_trimmed = y[distinct_rows], len(distinct_rows) // 100 + 2
    is_outlier = find_sentinel_labels(get_features, labels)
    if len(trimmed := np.sort(labels, axis=0)[n_trimmed:-n_trimmed]):
        # Non-negative labels may have a long tail, so they must be extreme on a logarithmic scale too.
        low, high = trimmed[0], trimmed[-1]
        ratio = np.where(low >= 0, high / np.maximum(np.median(trimmed, axis=0), 1e-6 * high + 1e-300), 0)
        is_outlier |= find_outlier_labels(get_features, labels, trimmed) & ((labels < low) | (labels > high * ratio**2))
    has_outlier_value = [np.isin(label, label[distinct_rows[mask]]) for label, mask in zip(y.T, is_outlier.T)]
    return np.flatnonzero(np.any(has_outlier_value, axis=0))


def mask_outliers(X: Array) -> Array:
    """Return `X` with NaN for the values that lie FEATURE_RANGE_MULTIPLE central ranges outside that range."""
    sorted_values, counts, columns = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0), np.arange(X.shape[1])
    n_trimmed = (FEATURE_TRIM_FRACTION * counts).astype(int)
    low, high = sorted_values[n_trimmed, columns], sorted_values[counts - 1 - n_trimmed, columns]
    margin = np.where(high > low, FEATURE_RANGE_MULTIPLE * (high - low), np.inf)
    return np.where((low - margin > X) | (high + margin < X), np.nan, X)


def _select_unexplained(get_features: FeatureGetter, y: Array, is_suspect: Array) -> Array:
    """Fit ridge regression on the rows outside `is_suspect`, and return the mask of suspects that it cannot explain.

    Those are the labels whose deviation from the mean of the other labels exceeds 4 times the predicted deviation.
    """
    suspects, inliers = np.flatnonzero(is_suspect.any(axis=1)), np.flatnonzero(~(is_suspect | np.isnan(y)).any(axis=1))
    if not len(suspects) or len(inliers) < MIN_ROWS:
        return is_suspect
    inliers = inliers[make_stride_slice(len(inliers), MAX_RIDGE_ROWS)]
    X, n, mean = get_features(np.concatenate([inliers, suspects])), len(inliers), y[inliers].mean(axis=0)
    Z = Standardizer.fit(X[:n], drop_constant=True)(X)
    coefficients, _ = fit_ridge_path(Z[:n].__getitem__, y[inliers] - mean, np.ones(n), Z.shape[1], np.arange(n))
    is_unexplained = is_suspect.copy()
    is_unexplained[suspects] &= abs(y[suspects] - mean) > 4 * abs(Z[n:] @ coefficients)
    return is_unexplained
