"""Exact conditioning of each component on the labels, and its leave-one-out residuals."""

from typing import Any, NamedTuple

from .kernels import (
    AdaptiveKernels,
    compute_adaptive_kernels,
    compute_fixed_kernels,
    compute_noise_variances,
    compute_signal_scales,
    sum_kernels,
)
from .layers import Network
from .prior_means import PriorFit
from .records import Hyperparameters, Labels, Rows, Tensor

JITTER = 1e-8  # noise variance that is always present, relative to 1 plus the signal variance


class Posterior(NamedTuple):
    """Each component's Gaussian process, conditioned on N labels."""

    kernels: AdaptiveKernels
    signal_scales: Tensor  # (K, N)
    noise_variances: Tensor  # (K, N), of inliers
    outlier_variances: Tensor  # (K, N): what is added to down-weight each label
    precision: Tensor  # (K, N, N): the inverse covariance of the labels
    dual_coefficients: Tensor  # (K, N): that times the residuals
    log_determinant: Tensor  # (K,), of the covariance


def compute_label_kernels(xp: Any, rows: Rows, labels: Labels) -> dict[str, Tensor]:
    """Return the fixed kernels among the labelled `rows`. No other row shares a group with them."""
    kernels = compute_fixed_kernels(xp, rows, rows)
    if labels.groups is not None:
        kernels["groups"] = (labels.groups[:, None] == labels.groups) * 1.0
    return kernels


def condition_on_labels(
    network: Network,
    hyper: Hyperparameters,
    prior: PriorFit,
    rows: Rows,
    labels: Labels,
    fixed: dict[str, Tensor],
    outlier_ratios: Tensor,
) -> Posterior:
    """Return the posterior, with the noise variance of each label multiplied by 1 + `outlier_ratios`."""
    xp, mask = network.xp, labels.mask
    kernels, scales = compute_adaptive_kernels(xp, hyper, rows, rows, fixed), compute_signal_scales(xp, hyper, rows)
    scales = scales * mask
    signal = sum_kernels(xp, hyper, fixed, kernels) * scales[:, :, None] * scales[:, None]
    noise = compute_noise_variances(xp, hyper, rows, labels.sample_weight) + JITTER * (1 + xp.linalg.diagonal(signal))
    diagonal = noise * (1 + outlier_ratios) * mask + (1 - mask)
    precision, log_determinant = network.invert_covariances(signal + xp.eye(mask.shape[0]) * diagonal[:, None])
    dual_coefficients = (precision @ prior.residuals[..., None])[..., 0]
    return Posterior(kernels, scales, noise, noise * outlier_ratios, precision, dual_coefficients, log_determinant)


def compute_held_out_residuals(
    network: Network, prior: PriorFit, posterior: Posterior, mask: Tensor, is_same_group: Tensor = None
) -> tuple[Tensor, Tensor]:
    """Return each label's residual, and the variance of the Gaussian process there, when its group is left out.

    Both have shape (K, N), in units of the residual scale. The offset is refitted too; the hyperparameters are not.
    Without the (N, N) matrix `is_same_group`, each label is its own group.
    """
    xp, precision, weights = network.xp, posterior.precision, prior.offset_weights
    row_sums, centred = precision @ mask, prior.residuals - xp.vecdot(prior.residuals, weights)[:, None]
    if is_same_group is None:
        variances = 1 / xp.linalg.diagonal(precision)
        residuals, offset_effects = posterior.dual_coefficients * variances, row_sums * variances
        group_sums, group_weights = weights * centred, weights
    else:
        covariance = network.invert_covariances(precision * is_same_group)[0]
        variances = xp.linalg.diagonal(covariance)
        solved = covariance @ xp.stack([posterior.dual_coefficients, row_sums], axis=2)
        residuals, offset_effects = solved[..., 0], solved[..., 1]
        group_sums, group_weights = (weights * centred) @ is_same_group, weights @ is_same_group
    offset_changes = prior.offset_fraction[:, None] * group_sums / xp.maximum(1 - group_weights, 1e-6)
    latent_variances = xp.maximum(variances - posterior.noise_variances - posterior.outlier_variances, 0.0)
    return (residuals + offset_changes * offset_effects) * mask, latent_variances * mask
