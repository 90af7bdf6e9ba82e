"""The statistics of a fit that the network reads.

For a term with covariance matrix S, data_fit = α' S α and freedom = trace(P S), where P is the precision and α the
dual coefficients. Their difference is the derivative of the log marginal likelihood in the term's log amplitude, and
their ratio is MacKay's fixed-point factor for its variance.
"""

from typing import Any, NamedTuple

import numpy as np

from .conditioning import Posterior
from .kernels import expand_basis, get_term_variances
from .layers import compute_weighted_mean, soft_clip
from .prior_means import PriorFit
from .records import N_BASES, N_NOISE_FEATURES, N_SIGNAL_FEATURES, TERMS, Hyperparameters, Labels, Rows, Tensor


class Evidence(NamedTuple):
    """Features of one kind of hyperparameter, and the direction in which each would raise the marginal likelihood."""

    features: Tensor
    directions: Tensor


def compute_evidence(
    xp: Any, hyper: Hyperparameters, posterior: Posterior, rows: Rows, labels: Labels, fixed: dict[str, Tensor]
) -> tuple[Evidence, Evidence]:
    """Return the evidence on the terms, of shape (K, ...), and that on the columns, of shape (K, C, ...)."""
    scales = posterior.signal_scales
    dual = scales * posterior.dual_coefficients
    # Index 0 of these gives data_fit, and index 1 freedom.
    moments = xp.stack([dual[:, :, None] * dual[:, None], posterior.precision * scales[:, :, None] * scales[:, None]])
    return (
        _compute_term_evidence(xp, hyper, posterior, moments, labels, fixed),
        _compute_column_evidence(xp, hyper, posterior, moments, rows, fixed),
    )


def _compute_term_evidence(
    xp: Any, hyper: Hyperparameters, posterior: Posterior, moments: Tensor, labels: Labels, fixed: dict[str, Tensor]
) -> Evidence:
    """Return the evidence on each of TERMS. That on an absent term is 0."""
    flat, kernels = xp.reshape(moments, (*moments.shape[:2], -1)), posterior.kernels
    diagonals = xp.stack([posterior.dual_coefficients**2, xp.linalg.diagonal(posterior.precision) * labels.mask])
    weighted = get_term_variances(hyper, "weighted noise") / labels.sample_weight
    weighted_fraction = weighted / (weighted + get_term_variances(hyper, "noise"))
    sums = {
        "weighted noise": xp.vecdot(diagonals, posterior.noise_variances * weighted_fraction),
        "noise": xp.vecdot(diagonals, posterior.noise_variances * (1 - weighted_fraction)),
        "constant": xp.sum(flat, axis=-1) * get_term_variances(hyper, "constant")[:, 0],
    }
    for name in "matern", "rbf", "slopes":
        sums[name] = xp.vecdot(flat, xp.reshape(getattr(kernels, name), flat.shape[1:]))
    grams = xp.reshape(xp.stack(list(fixed.values())), (len(fixed), -1))
    values = xp.concat(
        [xp.stack(list(sums.values()), axis=2), flat @ grams.mT * get_term_variances(hyper, *fixed)], axis=2
    )
    positions = np.array([[name == term for term in (*TERMS, "slopes")] for name in (*sums, *fixed)], float)
    data_fit, freedom = xp.unstack(xp.maximum(values, 0.0) @ positions)
    log_ratio = xp.log(
        (data_fit + 0.3 * xp.minimum(freedom, 1.0) + 1e-12) / (freedom + 0.3 * xp.minimum(freedom, 1.0) + 1e-12)
    )
    directions = soft_clip(xp, log_ratio, 6)
    return Evidence(
        xp.concat([directions, xp.asinh(data_fit - freedom), xp.asinh(2 * freedom) / 2], axis=1), directions[:, :-1]
    )


def _compute_column_evidence(
    xp: Any, hyper: Hyperparameters, posterior: Posterior, moments: Tensor, rows: Rows, fixed: dict[str, Tensor]
) -> Evidence:
    """Return the evidence on each of CHANNELS of each column."""
    basis, Z, (n_components, n_columns) = expand_basis(xp, rows), rows.columns, hyper.matern_precisions.shape
    squared_scores = ((posterior.signal_scales * posterior.dual_coefficients) @ basis) ** 2
    sums = xp.stack([squared_scores, xp.vecdot(basis.mT @ moments[1], basis.mT)])
    site_sums = xp.zeros_like(sums[..., :n_columns])
    if rows.sites is not None:
        site_sums = xp.vecdot(rows.clipped_columns.mT @ (moments * fixed["site offset"]), rows.clipped_columns.mT)
        site_sums = site_sums * (hyper.site_slope_variances > 0)
    shape = (n_components, N_BASES + 1, n_columns)
    data_fit, information = xp.unstack(xp.reshape(xp.maximum(xp.concat([sums, site_sums], axis=2), 0.0), (2, *shape)))
    freedom = information * xp.reshape(xp.concat([hyper.slope_variances, hyper.site_slope_variances], axis=1), shape)
    ratio = data_fit / (information + 1e-6)
    slope_directions = xp.log((ratio + 0.5) / 1.5)
    significance = xp.log1p(ratio / xp.maximum(1 - freedom, 1e-5))  # as if the column's own slope were absent

    derivatives = xp.stack([3 * posterior.kernels.matern_decay, posterior.kernels.rbf], axis=1)
    W = (moments[0] - moments[1])[:, None] * derivatives
    precisions = xp.stack([hyper.matern_precisions, hyper.rbf_precisions], axis=1)
    gradients = (xp.vecdot(Z.mT @ W, Z.mT) - xp.sum(W, axis=-1) @ (Z * Z)) * precisions
    directions = xp.concat([slope_directions, xp.asinh(3 * gradients) / 2], axis=1)
    features = [directions, significance / 2, xp.asinh(3 * freedom), xp.log(information[:, :1] + 1e-2) / 4]
    return Evidence(xp.concat(features, axis=1).mT, directions.mT)


def compute_variance_evidence(xp: Any, z_squared: Tensor, rows: Rows, labels: Labels) -> Evidence:
    """Return the evidence on the coefficients of the log signal and noise variances, from the held-out `z_squared`.

    It is the ridge slope of their logarithm on each row feature.
    """
    log_squares, features = xp.log(z_squared + 0.3), rows.features[:, :N_NOISE_FEATURES] * labels.mask[:, None]
    scores = (log_squares - compute_weighted_mean(xp, log_squares, labels.mask)[:, None]) @ features
    information = xp.sum(features * features, axis=0) + 2
    slopes = soft_clip(xp, scores / information, 4)
    return Evidence(
        xp.concat([slopes, xp.asinh(scores / xp.sqrt(information))], axis=1),
        xp.concat([slopes[:, :N_SIGNAL_FEATURES], slopes], axis=1),
    )


def compare_components(
    xp: Any, prior: PriorFit, posterior: Posterior, residuals: Tensor, z_squared: Tensor, labels: Labels
) -> tuple[Tensor, Tensor]:
    """Return features of each component's held-out `residuals`, and its log RMSE over that of the best component.

    That RMSE is weighted by the mean inlier weight over the components, so that all are scored on the same labels.
    """
    mask, log_scale, count = labels.mask, xp.log(prior.means.scale), xp.sum(labels.mask)
    weights, squares = xp.mean(prior.offset_weights, axis=0), residuals * residuals
    log_errors = [
        xp.log(squares @ weights + 1e-8) / 2,
        xp.log(compute_weighted_mean(xp, squares, mask) + 1e-8) / 2,
        xp.log(xp.abs(residuals) @ weights + 1e-4),
        (
            posterior.log_determinant / count
            + xp.log((xp.vecdot(posterior.dual_coefficients, prior.residuals) + 0.5) / count)
        )
        / 2,
    ]
    relative = xp.stack(log_errors, axis=1) + log_scale[:, None]
    relative = relative - xp.min(relative, axis=0)
    absolute = [
        soft_clip(xp, xp.log(compute_weighted_mean(xp, z_squared, mask) + 0.01), 5),
        soft_clip(xp, xp.log(xp.vecdot(z_squared, prior.offset_weights) + 0.01), 5),
        2 * compute_weighted_mean(xp, xp.tanh(z_squared / 2), mask),
        2 * compute_weighted_mean(xp, xp.tanh(3 * residuals), mask),
        soft_clip(xp, log_errors[0], 6),
        soft_clip(xp, log_errors[0] + log_scale - prior.log_unit, 8) / 2,
    ]
    features = [soft_clip(xp, 3 * relative, 3), soft_clip(xp, xp.asinh(count * relative), 8) / 2]
    return xp.concat([*features, xp.stack(absolute, axis=1)], axis=1), relative[:, 0]
