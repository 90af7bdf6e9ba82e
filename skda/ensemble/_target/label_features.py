"""Statistics of each label that outliers among the others do not distort."""

import numpy as np

from ..._numerics.robust import compute_median
from ..._utils.arrays import Array
from .source_view import SourceSummary


def _compute_robust_scales(deviations: Array, is_nonzero: Array) -> Array:
    """Return about the standard deviation of each row of the centred `deviations`, from their median size.

    Labels of 0 are equal in every unit, so they do not lower it beyond their share of the rows.
    """
    sizes = abs(deviations)
    median = compute_median(sizes)
    if is_nonzero.any():
        median = np.maximum(median, compute_median(sizes[:, is_nonzero]) * np.sqrt(is_nonzero.mean()))
    return 1.5 * median + 0.02 * sizes.mean(axis=-1) + 1e-100


def describe_labels(y: Array, predictions: Array, noise_std: Array, summary: SourceSummary) -> tuple[Array, Array]:
    """Return the fields ``robust_residuals`` and ``features`` of `Labels`, for `predictions` of shape (n_labels, 2)."""
    values = np.array([y, *predictions.T])
    y_centred, first, second = centred = values - compute_median(values)[:, None]
    y_scale, prediction_scale = _compute_robust_scales(centred[:2], y != 0)
    factor = y_scale / np.hypot(prediction_scale, compute_median(noise_std))
    residuals = y_centred - np.array([first, second, factor * first, first, 0 * first])  # in the order of COMPONENTS
    residuals -= compute_median(residuals)[:, None]
    source_z = np.arcsinh([(y - values[1]) / noise_std, residuals[0] / noise_std]).clip(-8, 8) / 2
    robust = residuals / (_compute_robust_scales(residuals, y != 0) + 1e-9 * abs(y).max())[:, None]
    low, high = summary.label_range
    features = [*source_z, *abs(source_z), *np.arcsinh(abs(robust[[0, -1]])) / 2, y == 0, (y < low) | (y > high)]
    return robust.T, np.column_stack(features)
