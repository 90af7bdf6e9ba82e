"""The likelihood of target labels under an affine map of the source's predictions. It ranks column calibrations."""

from dataclasses import dataclass

import numpy as np

from ..._numerics.robust import MAX_SIZE_OVER_MEDIAN, compute_median, compute_winsorized_rms
from ..._utils.arrays import Array
from .._source.output import SourceOutput

FACTOR_LOG_ODDS = -8.6  # the prior of a factor other than 1
PROPORTIONAL_NOISE_LOG_ODDS = 2.8  # added to it for non-negative labels whose noise is proportional to them
ERROR_INFLATION = 1.5  # the prior mode of the target's residual std over the source's
EXCESS_SPREAD_COST = 2.0  # per squared log of the residual std over the std of the source's labels, if above 1
MIN_RESIDUAL_CAP = 2.0  # in source residual standard deviations
MAX_OUTLIERS, LABELS_PER_OUTLIER = 2, 50  # two labels may be outliers, and one more per fifty
LABELS_PER_TAIL_INDEX = 2.0  # this many labels per unit of the source's tail index may miss the noise's tail


@dataclass(frozen=True)
class LabelMap:
    """y = factor · prediction + offset + noise."""

    factor: float
    offset: float
    log_probability: float  # up to a constant


def _compute_tail_cap(sizes: Array) -> Array:
    """Return twice the largest of `sizes`, along the last axis, that is not among the permitted outliers."""
    count = sizes.shape[-1]
    return 2 * np.sort(sizes)[..., -1 - min(MAX_OUTLIERS + count // LABELS_PER_OUTLIER, (count - 1) // 2)]


def _list_factors(y: Array, predicted: Array, source: SourceOutput) -> Array:
    """Return those of 1, the ratio of the levels and the ratio of the spreads that are finite and positive."""
    model, values = source.label_model, np.array([y, predicted])
    medians = compute_median(values)
    spreads = compute_winsorized_rms(values - medians[:, None])
    source_error = np.sqrt(np.mean(model.compute_residual_std(predicted) ** 2))
    with np.errstate(all="ignore"):
        ratio = medians[0] / medians[1]
        if model.lower_bound == 0:  # skewed labels have a median below their mean, and predictions do not
            cap = MAX_SIZE_OVER_MEDIAN * ratio * np.maximum(predicted, medians[1]) * (1 + source.tail_index)
            cap = np.maximum(cap if ratio > 0 else np.inf, _compute_tail_cap(y * source.is_within_source_tail(y)))
            ratio = np.minimum(y, cap).sum() / np.maximum(predicted, 0).sum()
        factors = np.array([1, ratio, spreads[0] / np.hypot(spreads[1], source_error)])
    return factors[np.isfinite(factors) & (factors > 0)]


def _estimate_residual_stds(errors: Array, expected: Array, y: Array, factors: Array, source: SourceOutput) -> Array:
    """Return a robust std per factor, from its absolute `errors` and the std that is `expected` from the source."""
    tail_cap = _compute_tail_cap(errors * source.is_within_source_tail(y, factors[:, None]))
    min_cap = np.maximum(expected * (MIN_RESIDUAL_CAP + source.tail_index), tail_cap)
    if MAX_OUTLIERS < np.count_nonzero(y) < len(y):  # zeros are equal in every unit, so they must not set the cap
        min_cap = np.maximum(min_cap, MAX_SIZE_OVER_MEDIAN * compute_median(errors[:, y != 0]))
    return compute_winsorized_rms(errors, min_cap)


def fit_label_map(y: Array, predicted: Array, source: SourceOutput) -> LabelMap:
    """Return the most probable map from the source's `predicted` to the labels `y`."""
    model, factors, count = source.label_model, _list_factors(y, predicted, source), len(y)
    n_informative = count - np.unique_counts(y).counts.max()  # many equal labels, such as zeros, say little
    tail_count = LABELS_PER_TAIL_INDEX * source.tail_index
    unobserved_fraction = (tail_count / (tail_count + n_informative + 0.1)) ** 2  # of the source's noise variance
    noise_scale, residuals = model.compute_noise_scale(predicted), y - factors[:, None] * predicted
    offsets = compute_median(residuals)
    spread = model.label_std or abs(model.label_mean) or abs(compute_median(y)) or 1e-150
    expected = factors * (model.residual_std + 1e-6 * spread / noise_scale.mean())
    stds = _estimate_residual_stds(abs(residuals - offsets[:, None]) / noise_scale, expected, y, factors, source)
    stds = np.sqrt(stds**2 * (count - 1) / count + expected**2 * (1 / count + unobserved_fraction))
    relative_spread = np.minimum(stds * noise_scale.mean(), residuals.std(axis=1)) / (factors * spread)

    log_likelihood = -n_informative * (1 - unobserved_fraction) * (np.log(stds) + np.log(noise_scale).mean())
    std_prior = -2 * np.log1p(np.log(stds / (ERROR_INFLATION * expected)) ** 2 / 2)
    std_prior -= (1 - unobserved_fraction) * EXCESS_SPREAD_COST * np.log(np.maximum(relative_spread, 1)) ** 2
    cauchy_width = factors * spread / 2
    offset_prior = -np.log(cauchy_width + offsets**2 / cauchy_width)
    if np.sum(y == 0) > 1:  # zeros fix the offset, in every unit
        offset_prior += np.log(factors)
    factor_log_odds = FACTOR_LOG_ODDS + PROPORTIONAL_NOISE_LOG_ODDS * (model.lower_bound == 0) * model.noise_power
    scores = log_likelihood + std_prior + offset_prior + np.where(factors == 1, 0, factor_log_odds)
    best = scores.argmax()
    return LabelMap(factors[best], offsets[best], scores[best])


def score_labels(y: Array, predicted: Array, source: SourceOutput) -> float:
    """Return the log-probability of the target labels `y` under the best affine map of the source's `predicted`."""
    return fit_label_map(y, predicted, source).log_probability
