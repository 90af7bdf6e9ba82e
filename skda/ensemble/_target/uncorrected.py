"""The source's own predictive distribution, for an output or a site that has no target label."""

import numpy as np
from scipy.special import ndtr, stdtrit

from ..._utils.arrays import Array
from .._calibration.prior_mean import PriorMean
from .._graph.expression import Expression, add_in_quadrature
from .._graph.operations import expand_dims, select_columns
from .._graph.quantiles import MEDIAN_INDEX, QUANTILE_Z_SCORES

LEVELS = ndtr(QUANTILE_Z_SCORES)


def estimate_residual_quantiles(residuals: Array) -> Array:
    """Return the quantiles at QUANTILE_Z_SCORES of a new standardised residual, from the out-of-sample `residuals`.

    They are order statistics. At a level beyond the extreme ones, they reach at least the Student t quantile.
    """
    count = len(residuals)
    quantiles = np.interp(LEVELS * (count + 1), np.arange(1, count + 1), np.sort(residuals))
    student = stdtrit(count + 1, LEVELS) * np.sqrt((residuals @ residuals + 1) / (count + 1))
    quantiles = np.where(LEVELS * (count + 1) < 1, np.minimum(quantiles, student), quantiles)
    return np.where(LEVELS * (count + 1) > count, np.maximum(quantiles, student), quantiles)


def widen_quantiles(offsets: Expression, added_std: Expression | float) -> Expression:
    """Return the quantile `offsets` with normal noise of `added_std`, of shape (n_rows, 1), added in quadrature."""
    median = select_columns(offsets, [MEDIAN_INDEX])
    return median + add_in_quadrature(offsets - median, added_std * QUANTILE_Z_SCORES) * np.sign(QUANTILE_Z_SCORES)


def build_source_quantiles(prior_mean: PriorMean) -> Expression:
    """Return the quantile offsets of a label about ``prior_mean.mean``, with the uncertainty of its site's effect."""
    offsets = expand_dims(prior_mean.std) * estimate_residual_quantiles(prior_mean.source.standardized_residuals)
    return widen_quantiles(offsets, expand_dims(prior_mean.site_std)) if prior_mean.source.site_models else offsets
