"""Tests for faults that leave each column's distribution plausible, or that affect only part of a batch.

Each is a beta-binomial test of a count of rows, against the rate that the reference rows allow.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import betabinom, norm

from ..._utils.arrays import Array
from .._calibration.transform import TargetTransform
from .._graph.inputs import GraphInputs
from .reference import N_QUANTILES, RESIDUAL_TAIL, ReferenceDistribution, compute_conditional_residuals

MAX_EFFECTIVE_ROWS = 100  # consecutive rows are dependent, so more reference rows do not narrow the expected rate
MIN_FAULTY_FRACTION = 0.05  # of the rows, beyond the expected fraction, however significant the excess is
OUTLIER_RATE = 0.01  # of rows without a fault
RESIDUAL_MARGIN = 0.35  # widens each side of the central range of a column's residuals, as a fraction of it
MIN_INCONSISTENT_FRACTION = 0.5
MIN_RELATIVE_INCONSISTENCY = 0.6  # for a column to be named beside the most inconsistent one


def is_count_excessive(count: ArrayLike, n_rows: int, rate: Array | float, n_reference: int, level: float) -> Array:
    """Return whether `count` of `n_rows` significantly exceeds a `rate` that was observed on `n_reference` rows."""
    counts, rates = np.broadcast_arrays(np.atleast_1d(count), rate)
    n_reference, mask = min(n_reference, MAX_EFFECTIVE_ROWS), counts > n_rows * (rates + MIN_FAULTY_FRACTION)
    if mask.any():
        alpha = n_reference * rates[mask]
        mask[mask] = betabinom.sf(counts[mask] - 1, n_rows, alpha + 1, n_reference - alpha) < level
    return mask


def find_dropouts(
    inputs: GraphInputs, reference: ReferenceDistribution, transform: TargetTransform, level: float
) -> Array:
    """Return the mask of the source's continuous columns that are 0 in more rows than in both domains."""
    stats, (X, quantiles) = transform.source.column_stats, (inputs.numeric_values, reference.quantiles)
    n_zero_quantiles = np.sum(quantiles[:, : X.shape[1]] == 0, axis=0)
    rate = (n_zero_quantiles + (n_zero_quantiles > 0)) / (N_QUANTILES - 1)  # an upper bound
    # A quantity that rests at 0, such as rainfall, may do so for a whole batch.
    is_tested = stats.is_continuous & (rate < 2 * MIN_FAULTY_FRACTION) & (stats.minimum != 0)
    return is_count_excessive(np.sum(X == 0, axis=0) * is_tested, len(X), rate, reference.n_rows, level)


def find_inconsistent_columns(
    inputs: GraphInputs, reference: ReferenceDistribution, transform: TargetTransform, level: float
) -> Array:
    """Return the mask of the source's numeric columns that most rows have far from what their other columns imply."""
    if reference.residual_range is None:
        return np.zeros(inputs.numeric_values.shape[1], bool)
    residuals = compute_conditional_residuals(inputs.to_cache(), transform)
    source_limit = norm.isf(RESIDUAL_TAIL)
    low, high = np.fmin(reference.residual_range[0], -source_limit), np.fmax(reference.residual_range[1], source_limit)
    distances = np.maximum(low - residuals, residuals - high) / (high - low)
    counts = np.sum(distances > RESIDUAL_MARGIN, axis=0)
    counts *= counts > MIN_INCONSISTENT_FRACTION * len(residuals)
    mask = is_count_excessive(counts, len(residuals), RESIDUAL_TAIL, reference.n_rows, level)
    sizes = mask * np.median(abs(residuals - (low + high) / 2), axis=0) / (high - low)
    return mask & (sizes >= MIN_RELATIVE_INCONSISTENCY * sizes.max(initial=0))


def find_stuck_categories(inputs: GraphInputs, reference: ReferenceDistribution, level: float) -> Iterator[int]:
    """Yield each categorical column that has one value throughout, although it changes often in the reference rows."""
    n_rows = len(inputs.categories)
    for column, rates in enumerate(reference.repeat_rates or []):
        values = inputs.categories[:, column]
        is_known = reference.categories[column] == values[0]
        count = (n_rows - 1) * (values == values[0]).all()
        if is_count_excessive(count, n_rows - 1, rates[is_known], reference.n_rows, level).any():
            yield column
