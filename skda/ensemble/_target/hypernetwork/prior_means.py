"""The prior mean of each component: a factor on the source's prediction, and an offset."""

from typing import Any, NamedTuple

import numpy as np

from .layers import compute_sigmoid, compute_softmax, compute_weighted_mean, soft_clip
from .records import COMPONENTS, RESCALED, SOURCE_ONLY, TARGET_ONLY, Labels, PriorMeans, Rows, TaskFeatures, Tensor

IS_RESCALED, IS_SOURCE_ONLY, IS_TARGET_ONLY = np.eye(len(COMPONENTS))[[RESCALED, SOURCE_ONLY, TARGET_ONLY]]
PREDICTION_SELECTOR = np.array([[name != "recalibrated", name == "recalibrated"] for name in COMPONENTS], float)
N_FACTOR_ESTIMATES = 3


class PriorFit(NamedTuple):
    """The prior means, with what conditioning and the network read of their fit."""

    means: PriorMeans
    residuals: Tensor  # (K, N), in units of ``means.scale``
    offset_weights: Tensor  # (K, N): the offset is the weighted mean of the raw residuals under these,
    offset_fraction: Tensor  # (K,): times this
    log_unit: Tensor  # (K,): the log of the label unit over the source's
    features: Tensor  # (K, n_features)


def _estimate_log_factors(xp: Any, y: Tensor, f: Tensor, weights: Tensor, noise_std: Tensor) -> tuple[Tensor, Tensor]:
    """Return the logs of three estimates of y / f: the ratios of the means and of the spreads, and the slope.

    An estimate that is undefined or not positive is replaced by the previous one. Also return features of each.
    """
    values = xp.stack([y, f])
    means = compute_weighted_mean(xp, values, weights)
    centred = values - means[:, None]
    (y_variance, covariance), (_, f_variance) = compute_weighted_mean(xp, centred[:, None] * centred, weights)
    y_variance, f_variance = y_variance + 1e-60, f_variance + 1e-12
    squared_spread_ratio = y_variance / (f_variance + noise_std**2 * (1 - 1 / xp.maximum(xp.sum(weights), 1.0)))
    estimates = [
        (means[0] * means[1] / (means[1] ** 2 + 1e-12), True),
        (xp.sqrt(squared_spread_ratio), y_variance > 1e-20 * means[0] ** 2 + 2e-60),
        (covariance / f_variance, covariance**2 > 0.01 * y_variance * f_variance),
    ]
    factors = [1.0]
    for estimate, is_defined in estimates:
        factors.append(xp.where((estimate > 1e-25) & is_defined, estimate, factors[-1]))
    factor = xp.stack(factors[1:])
    log_factors = xp.log(factor)
    unexplained = xp.maximum(1 - 2 * factor * covariance / y_variance + factor**2 * f_variance / y_variance, 0.0)
    features = [log_factors, log_factors - xp.mean(log_factors), xp.log(unexplained + 1e-3)]
    return log_factors, soft_clip(xp, xp.concat(features), 6) / 2


def fit_prior_means(
    xp: Any, task: TaskFeatures, rows: Rows, labels: Labels, inlier_weights: Tensor, logits: Tensor
) -> PriorFit:
    """Fit the prior means by weighted moments. `inlier_weights` has shape (K, N).

    The first column of `logits` shifts the significance from which an offset is subtracted. The others interpolate
    the estimates of the factor.
    """
    weights, y = inlier_weights * labels.sample_weight * labels.mask, labels.y
    log_factors, factor_features = _estimate_log_factors(
        xp, y, rows.predictions[:, 0], weights[RESCALED], task.source_noise_std
    )
    log_factor = compute_softmax(xp, logits[RESCALED, 1:]) @ log_factors
    log_unit = IS_RESCALED * log_factor + IS_TARGET_ONLY * log_factors[1]
    coefficients = PREDICTION_SELECTOR * (xp.exp(log_unit) * (1 - IS_TARGET_ONLY))[:, None]

    residuals, count = y - coefficients @ rows.predictions.mT, xp.sum(weights, axis=1)
    mean = compute_weighted_mean(xp, residuals, weights)
    centred, expected_std = residuals - mean[:, None], xp.exp(log_unit) * task.source_noise_std
    variance = (xp.vecdot(centred * centred, weights) + expected_std**2) / (xp.maximum(count - 1, 0.0) + 1)
    log_t_squared = xp.log(mean**2 * count / variance + 1e-6)
    fraction = compute_sigmoid(xp, log_t_squared + 2 * logits[:, 0]) * (1 - IS_TARGET_ONLY - IS_SOURCE_ONLY)
    fraction = fraction + IS_TARGET_ONLY
    scale = xp.sqrt(variance + ((1 - fraction) * mean) ** 2)

    log_scale, z = xp.log(scale), centred / xp.sqrt(variance)[:, None]
    features = [
        soft_clip(xp, log_scale - xp.log(expected_std), 6) / 2,
        soft_clip(xp, log_scale - xp.min(log_scale), 4),
        soft_clip(xp, log_scale - log_unit, 6) / 2,
        soft_clip(xp, log_t_squared, 9) / 3,
        fraction,
        soft_clip(xp, xp.asinh(mean), 4),
        soft_clip(xp, compute_weighted_mean(xp, z * z * z, weights), 3),
        compute_weighted_mean(xp, xp.abs(z), weights),
        compute_weighted_mean(xp, inlier_weights, labels.mask),
    ]
    factor_features = xp.broadcast_to(factor_features, (len(COMPONENTS), factor_features.shape[0]))
    return PriorFit(
        means=PriorMeans(coefficients, fraction * mean, scale),
        residuals=(residuals - (fraction * mean)[:, None]) / scale[:, None] * labels.mask,
        offset_weights=weights / count[:, None],
        offset_fraction=fraction,
        log_unit=log_unit,
        features=xp.concat([xp.stack(features, axis=1), factor_features], axis=1),
    )
