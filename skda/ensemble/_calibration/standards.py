"""Calibration transfer with standards: samples that were measured on both instruments.

`on_source` and `on_target` are those measurements, row for row, in the source's columns.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..._numerics.rbf import compute_squared_distances
from ..._numerics.resampling import assign_folds
from ..._utils.arrays import Array
from .._graph.imputer import GaussianImputer, compute_nan_moments
from .column_calibration import ColumnCalibration

LOG_SCALE_TOLERANCE = 0.25  # a log-scale within about this of 0 is shrunk to 0, and left to the Wiener filter
MAX_FOLDS = 20


def fit_paired_calibration(
    on_source: Array, on_target: Array, target_mean: Array, imputer: GaussianImputer
) -> ColumnCalibration:
    """Fit a scale and an offset per column, then a Wiener filter against the standards' remaining differences.

    The filter gives E[x | x + d], where x follows the source's `imputer` and d has the covariance of the differences.
    """
    on_source, is_shared = imputer(on_source), ~np.isnan(on_target).all(axis=0) & (imputer.scale > 0)
    on_target = np.where(is_shared, on_target, on_source)
    on_target = np.where(np.isnan(on_target), on_source + np.nanmean(on_target - on_source, axis=0), on_target)
    scale = _estimate_scales(on_source, on_target)
    offset = on_target.mean(axis=0) - scale * on_source.mean(axis=0)
    patterns, std = (on_target - offset) / scale - on_source, np.where(is_shared, imputer.scale, np.inf)
    D = patterns / std
    D_precision = imputer.multiply_by_precision(D, is_shared)
    filters = np.linalg.solve(D_precision @ D.T + max(len(D) - 1, 1) * np.eye(len(D)), D_precision) / std
    return ColumnCalibration(scale, offset, target_mean, imputer.mean, filters, patterns)


def _estimate_scales(on_source: Array, on_target: Array) -> Array:
    """Return each column's signed std ratio of `on_target` to `on_source`, shrunk to 1 unless it clearly differs."""
    x, y = on_source - on_source.mean(axis=0), on_target - on_target.mean(axis=0)
    with np.errstate(all="ignore"):
        correlation = (x * y).sum(axis=0) / np.sqrt((x**2).sum(axis=0) * (y**2).sum(axis=0))
        log_scale = np.log(y.std(axis=0) / x.std(axis=0))
        tolerance = LOG_SCALE_TOLERANCE**2 + 4 * (1 - correlation**2) / max(len(x) - 2, 1e-9)
        sign = np.where(correlation < -0.9, -1, 1) if len(x) > 3 else 1
        return np.nan_to_num(sign * np.exp(log_scale * (1 - np.exp(-(log_scale**2) / tolerance))), nan=1, posinf=1)


def calibrate_out_of_fold(on_source: Array, on_target: Array, target_mean: Array, imputer: GaussianImputer) -> Array:
    """Return each row of `on_target` under the calibration that is fitted on the standards of the other folds."""
    folds, calibrated = assign_folds(len(on_source), MAX_FOLDS), np.empty(on_target.shape)
    for fold in np.unique(folds):
        is_test = folds == fold
        calibration = fit_paired_calibration(on_source[~is_test], on_target[~is_test], target_mean, imputer)
        calibrated[is_test] = calibration(on_target[is_test])
    return calibrated


def check_table_order(on_source: Array, on_target: Array, imputer: GaussianImputer) -> None:
    """Raise ValueError if the mean of `on_target` is far closer to the source's rows than that of `on_source`."""
    means = np.array([imputer(rows).mean(axis=0) for rows in (on_source, on_target)])
    first, second = imputer.compute_squared_mahalanobis(means)
    if not np.isnan(on_target).all(axis=0).any() and first > 3 * second + 30 and second < on_source.shape[1]:
        raise ValueError(
            f"standards[1] matches the rows of X and standards[0] does not (squared Mahalanobis distances {second:.3g} "
            f"and {first:.3g}). Pass standards=(X_old, X_new), where X_old was measured on the instrument of X."
        )


def check_row_order(on_source: Array, on_target: Array) -> None:
    """Raise ValueError if a permutation of the rows of `on_target` matches `on_source` five times as closely."""
    standardized = []
    for rows in on_source, on_target:
        mean, std = compute_nan_moments(rows)
        standardized.append(np.nan_to_num((rows - mean) / np.where(std > 0, std, np.inf)))
    costs = compute_squared_distances(*standardized)
    rows, matches = linear_sum_assignment(costs)
    if len(on_source) >= 5 and np.trace(costs) > 5 * costs[rows, matches].sum() + 1e-6:
        row = np.argmax(costs.diagonal() - costs[rows, matches])
        raise ValueError(
            f"The two tables of standards are not in the same order: row {row} of standards[0] is closest to row "
            f"{matches[row]} of standards[1]. Pass the same samples, row for row."
        )
