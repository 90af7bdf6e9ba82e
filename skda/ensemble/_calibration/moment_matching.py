"""A per-column affine calibration that matches the location and scale of each target column to the source's."""

import numpy as np

from ..._utils.arrays import Array
from .._source.stats import ColumnStats
from .column_calibration import ColumnCalibration

MIN_ROWS = 10
MAX_SKEWED_MEDIAN_POSITION = 0.15  # a column is skewed if its median is within this fraction of its range from its min
MIN_MEAN_SQUARED_SHIFT = 0.02  # beyond sampling error; a smaller shift does not justify a second candidate model


def match_column_moments(source: ColumnStats, target: ColumnStats, base: ColumnCalibration) -> ColumnCalibration | None:
    """Return `base` adjusted to match the continuous columns' moments, or None if sampling error explains the shift.

    Each column's adjustment is shrunk by its sampling variance.
    """
    columns = np.flatnonzero(
        source.is_continuous
        & ((target.std > 0) | (source.relative_median_position == 0))
        & (target.non_missing_count >= MIN_ROWS)
        & ~np.isnan(base.scale)
    )
    if not len(columns):
        return None
    median_position = np.maximum(source.relative_median_position, target.relative_median_position)
    is_skewed = (median_position < MAX_SKEWED_MEDIAN_POSITION) & (base.scale > 0)
    source_location, source_scale = _select_location_and_scale(source, is_skewed)[:, columns]
    target_location, target_scale = _select_location_and_scale(target, is_skewed)[:, columns]
    scale, is_skewed, std = base.scale[columns], is_skewed[columns], source.std[columns]
    calibrated_location = (target_location - base.offset[columns]) / scale
    shift = (calibrated_location - source_location) / std
    log_ratio = np.log(np.where(target_scale > 0, target_scale / abs(scale) / source_scale, 1))
    variance = 1 / target.non_missing_count[columns] + 1 / source.non_missing_count[columns]
    skewed_ratio_variance = 2 / (target.above_min_count[columns] + 0.1) + 2 / source.above_min_count[columns]
    if max(np.mean(shift**2), np.mean(log_ratio**2)) < 3 * variance.mean() + MIN_MEAN_SQUARED_SHIFT:
        return None
    new_scale = scale * np.exp(_shrink_estimates(log_ratio, np.where(is_skewed, skewed_ratio_variance, variance)))
    # The minimum of a skewed column has almost no sampling variance.
    new_location = calibrated_location - _shrink_estimates(shift, np.where(is_skewed, 0, variance)) * std
    return base.replace_columns(columns, new_scale, target_location - new_scale * new_location)


def _select_location_and_scale(stats: ColumnStats, is_skewed: Array) -> Array:
    """Return, with shape (2, n_columns), the minimum and median excess where `is_skewed`, else the mean and std."""
    return np.where(is_skewed, [stats.minimum, stats.median_excess_over_min], [stats.mean, stats.std])


def _shrink_estimates(estimates: Array, sampling_variance: Array) -> Array:
    """Return the empirical Bayes posterior means of `estimates`, under a zero-mean Gaussian prior."""
    prior_variance = max(np.median(estimates**2) * 2 - np.median(sampling_variance), 1e-300)
    return estimates * prior_variance / (prior_variance + sampling_variance)
