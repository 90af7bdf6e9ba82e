"""Detect missing-value sentinels: values, such as -9999, that a data logger writes instead of a measurement.

A value is a sentinel if all of these hold:

- It is an outlier in its column on both a linear and a logarithmic scale, and would be one in the source too.
- It is in KNOWN_SENTINELS, or it is repeated and an extreme outlier.
- The labels of its rows are not what a valid measurement of that size would predict.
"""

from dataclasses import replace
from typing import Self

import numpy as np
from scipy import sparse

from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, Table, make_block_slices
from .._utils.public import register_public
from .._utils.serialization import make_stored_record, store_as
from .tables import compute_column_extremes, to_dense

KNOWN_RANGE_MULTIPLE = 3  # a value in KNOWN_SENTINELS is detected this many column ranges outside that range
REPEATED_RANGE_MULTIPLE = 10  # the same for any other value that is repeated
MAX_TAIL_RATIO = 100  # a long tail raises the upper fence to at most this many times the column maximum
MIN_LOWER_FENCE = -98.5  # for a non-negative column, so that -99 is always outside the fences
MIN_VALUE_COUNT = 8  # values required to estimate a column's range or its slope against the labels
MAX_MEAN_ROWS = 2000  # rows from which the mean of the positive values is estimated

_repeated_digits = [
    digit * length + decimals
    for digit in "789"
    for length in range(3, 11)
    for decimals in ("", "." + digit, "." + digit * 2)
]
_integer_limits = [2.0**bits - offset for bits in (15, 16, 31, 32, 63) for offset in (0, 1)]
# The fill values of NetCDF, climate models, GIS rasters and test instruments.
_fill_values = [1e20, 1e30, 1e34, 1e35, 1e36, 9.96921e36, 1e37, 9.9e37, 9.91e37, 1e38, 3.4e38, 3.4028235e38]
_magnitudes = np.array(
    [*map(float, _repeated_digits), *_integer_limits, 99, 99.9, 99.99, 999.25, 999.999, 9999.999, *_fill_values]
)
KNOWN_SENTINELS = np.unique(np.concatenate([_magnitudes, -_magnitudes, [-9]]).astype(np.float32))


def _is_known_sentinel(values: Array, known_sentinels: Array = KNOWN_SENTINELS) -> Array:
    """Return the mask of the `values` that, rounded to float32, are in the sorted array `known_sentinels`."""
    with np.errstate(over="ignore"):
        rounded = values.astype(np.float32)
    return known_sentinels.take(np.searchsorted(known_sentinels, rounded), mode="clip") == rounded


@register_public("skda.base")
@make_stored_record
class SentinelDetector:
    """A map that replaces missing-value sentinels with NaN. Create one with `fit`.

    It stores the sentinels that `fit` detected, and for each column the fences outside which a known sentinel value is
    detected in new rows.
    """

    lower_fence: Array = store_as("lower_fence")
    upper_fence: Array = store_as("upper_fence")
    detected: list[tuple[int, float]] = store_as("detected")  # (column index, sentinel)
    known_sentinels: Array = store_as("known_sentinels")  # sorted float32
    # Any value of at least this magnitude is treated as if it were in `known_sentinels`.
    magnitude_threshold: float = store_as("magnitude_threshold", default=np.inf)

    @classmethod
    def fit(
        cls,
        X: Table,
        source_detector: SentinelDetector | None = None,
        y: Array | None = None,
        *,
        known_values_only: bool = False,
    ) -> Self:
        """Return the detector for the distinct rows `X` and their optional labels `y`, which are NaN where missing.

        `source_detector` was fitted on the same columns in the source. Its sentinels are inherited, and no value
        inside its fences is detected. With `known_values_only`, only values in KNOWN_SENTINELS are detected.
        """
        no_fence = np.full(X.shape[1], np.nan)
        source_detector = source_detector or cls(no_fence, no_fence, [], KNOWN_SENTINELS)
        source_lower, source_upper = source_detector.lower_fence, source_detector.upper_fence
        X = X.tocsc() if sparse.issparse(X) else X
        low, high = compute_column_extremes(X)
        positive_mean = _compute_positive_mean(X[make_stride_slice(X.shape[0], MAX_MEAN_ROWS)])
        lower, upper = _compute_fences(low, high, positive_mean, KNOWN_RANGE_MULTIPLE)
        is_suspect, detected = _is_known_sentinel(low) | _is_known_sentinel(high), set(source_detector.detected)
        if not known_values_only:
            is_suspect |= _has_isolated_extreme(X, low, high)
        for index in np.flatnonzero(is_suspect).tolist():
            column = to_dense(X[:, [index]])[:, 0].astype(float)
            candidates = _find_candidates(column, source_lower[index], source_upper[index], known_values_only)
            sentinels = [
                value for value in candidates if y is None or not _is_supported_by_labels(value, candidates, column, y)
            ]
            detected.update((index, sentinel) for sentinel in sentinels)
            valid_values = column[~np.isin(column, sentinels)]
            lower[index], upper[index] = _compute_column_fences(valid_values, KNOWN_RANGE_MULTIPLE)
        return cls(np.fmin(lower, source_lower), np.fmax(upper, source_upper), sorted(detected), KNOWN_SENTINELS)

    def reindex_columns(self, new_indices: Array, n_columns: int) -> Self:
        """Return a detector for `n_columns` columns, with column j at ``new_indices[j]``, or absent if that is -1."""
        lower, upper, is_present = np.full(n_columns, np.nan), np.full(n_columns, np.nan), new_indices >= 0
        lower[new_indices[is_present]] = self.lower_fence[is_present]
        upper[new_indices[is_present]] = self.upper_fence[is_present]
        detected = [(int(new_indices[index]), sentinel) for index, sentinel in self.detected if is_present[index]]
        return replace(self, lower_fence=lower, upper_fence=upper, detected=detected)

    def find_sentinels(self, X: Array) -> Array:
        """Return the mask of the entries of `X` that `fit` detected, or that are known sentinels outside the fences."""
        mask = (self.lower_fence > X) | (self.upper_fence < X)
        if mask.any():
            mask[mask] = _is_known_sentinel(X[mask], self.known_sentinels) | (abs(X[mask]) >= self.magnitude_threshold)
        for index, sentinel in self.detected:
            mask[:, index] |= X[:, index] == sentinel
        return mask

    def __call__(self, X: Table) -> Table:
        """Return `X` with NaN for its sentinels. A sparse `X` is returned unchanged if `fit` detected none."""
        if sparse.issparse(X) and not self.detected:
            return X
        mask = self.find_sentinels(X := to_dense(X))
        return np.where(mask, np.nan, X) if mask.any() else X


def _compute_positive_mean(X: Table) -> Array:
    """Return the mean of the positive values in each column of `X`, or 0 for a column that has none."""
    positive = X.maximum(0) if sparse.issparse(X) else np.fmax(X, 0)
    total, count = (np.asarray(terms.sum(axis=0, dtype=float)).ravel() for terms in (positive, positive > 0))
    return total / np.maximum(count, 1)


def _compute_fences(low: Array, high: Array, positive_mean: Array, range_multiple: float) -> tuple[Array, Array]:
    """Return each column's lower and upper fence, `range_multiple` times ``high - low`` outside [low, high].

    A non-negative column may have a long tail, so its upper fence is at least
    ``high * min((high / positive_mean)², MAX_TAIL_RATIO)``. A constant column has no scale: its fences are NaN, except
    that the lower fence of any non-negative column is at least MIN_LOWER_FENCE.
    """
    margin = range_multiple * np.where(high > low, high - low, np.nan)
    max_to_mean = high / np.where((low >= 0) & (positive_mean > 0) & np.isfinite(high), positive_mean, np.nan)
    upper = np.fmax(high + margin, high * np.minimum(max_to_mean**2, MAX_TAIL_RATIO))
    return np.where(low >= 0, np.fmax(low - margin, MIN_LOWER_FENCE), low - margin), np.where(high > low, upper, np.nan)


def _compute_column_fences(values: Array, range_multiple: float) -> tuple[float, float]:
    """Return the result of `_compute_fences` for the `values` of one column; NaN if there are none."""
    column = np.append(values, np.nan)[:, None]
    lower, upper = _compute_fences(*compute_column_extremes(column), _compute_positive_mean(column), range_multiple)
    return lower[0], upper[0]


def _has_isolated_extreme(X: Table, low: Array, high: Array) -> Array:
    """Return whether each column's extreme `low` or `high` is KNOWN_RANGE_MULTIPLE ranges outside its other values."""
    result = np.zeros(X.shape[1], bool)
    for columns in make_block_slices(X.shape[1], X.shape[0], min_rows=16):
        values = to_dense(X[:, columns])
        is_inner = (low[columns] < values) & (values < high[columns])
        inner_low, inner_high = compute_column_extremes(np.where(is_inner, values, np.nan))
        distance = np.maximum(inner_low - low[columns], high[columns] - inner_high)
        result[columns] = distance > KNOWN_RANGE_MULTIPLE * (inner_high - inner_low)
    return result


def _find_candidates(column: Array, source_lower: float, source_upper: float, known_values_only: bool) -> list[float]:
    """Return the distinct values of `column` that may be sentinels, before the labels are considered.

    They lie outside both the fences of the other values and [source_lower, source_upper]. They are known sentinels or,
    unless `known_values_only`, repeated values outside the wider fences of REPEATED_RANGE_MULTIPLE.
    """

    def is_outside_fences(valid_values: Array, range_multiple: float) -> Array:
        lower, upper = _compute_column_fences(column[np.isin(column, valid_values)], range_multiple)
        return (values < np.fmin(lower, source_lower)) | (values > np.fmax(upper, source_upper))

    values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
    is_known = _is_known_sentinel(values)
    other_values, is_repeated_outlier = values[~is_known], np.zeros(len(values), bool)
    if len(other_values) >= MIN_VALUE_COUNT and not known_values_only:
        is_repeated_outlier = ~is_known & (counts > 1) & is_outside_fences(other_values[1:-1], REPEATED_RANGE_MULTIPLE)
    is_known_outlier = is_known & is_outside_fences(values[~is_known & ~is_repeated_outlier], KNOWN_RANGE_MULTIPLE)
    return values[is_repeated_outlier | is_known_outlier].tolist()


def _is_supported_by_labels(value: float, candidates: list[float], column: Array, y: Array) -> bool:
    """Return whether some output of `y` indicates that `value`, one of the sentinel `candidates` in `column`, is valid.

    The mean label of its rows must differ from that of the non-candidate rows by over 3 standard errors, and by 1/4 to
    4 times the difference that a linear regression on those rows predicts.
    """
    for labels in y.reshape(len(y), -1).T:
        is_complete = ~np.isnan(labels) & ~np.isnan(column)
        value_labels, is_valid = labels[is_complete & (column == value)], is_complete & ~np.isin(column, candidates)
        x, valid_labels = column[is_valid], labels[is_valid]
        if not len(value_labels) or len(x) < MIN_VALUE_COUNT or not np.ptp(x):
            continue
        expected = np.mean((x - x.mean()) * valid_labels) / x.var() * (value - x.mean())
        observed = value_labels.mean() - valid_labels.mean()
        is_significant = abs(observed) > 3 * valid_labels.std() * np.sqrt(1 / len(value_labels) + 1 / len(x))
        if is_significant and expected * observed > 0 and abs(expected) / 4 < abs(observed) < 4 * abs(expected):
            return True
    return False
