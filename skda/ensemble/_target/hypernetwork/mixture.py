"""The last pass of the hypernetwork, which sets the mixture weights, and the mixture's predictive distribution."""

from typing import Any, NamedTuple

import numpy as np

from ..._graph.quantiles import QUANTILE_Z_SCORES
from .conditioning import compute_held_out_residuals, compute_label_kernels
from .fitting import (
    ROW_WIDTH,
    ConditionedComponents,
    State,
    condition_components,
    encode_rows,
    pool_vectors,
    set_hyperparameters,
    update_components,
)
from .kernels import (
    compute_adaptive_kernels,
    compute_fixed_kernels,
    compute_noise_variances,
    compute_prior_variances,
    compute_signal_scales,
    sum_kernels,
)
from .layers import Network, compute_sigmoid, compute_softmax, soft_clip
from .records import N_ROW_FEATURES, Hyperparameters, Labels, PriorMeans, Rows, TaskFeatures, Tensor
from .statistics import compare_components

QUANTILE_WIDTH = 24
MAX_EVIDENCE_COUNT = 160  # more labels than training has do not sharpen the mixture weights further
# Row i holds what the gap between the quantiles i and i + 1 adds to each quantile, for a standard normal distribution.
GAP_EFFECTS = np.diff(QUANTILE_Z_SCORES)[:, None] * (
    (np.arange(len(QUANTILE_Z_SCORES) - 1)[:, None] < np.arange(len(QUANTILE_Z_SCORES))) * 1.0
    - (QUANTILE_Z_SCORES[:-1, None] < 0)
)


class Mixture(NamedTuple):
    """All that prediction needs besides the labelled rows. Every array has the components along its first axis."""

    prior: PriorMeans
    hyper: Hyperparameters
    dual_coefficients: Tensor  # (K, N), times the signal scale of each labelled row
    precision: Tensor  # (K, N, N), likewise on both sides
    tail_means: Tensor  # (K, 1): what labels that are down-weighted, but probably correct, add to the mean
    logits: Tensor  # (K, 1): of the mixture weights
    logit_coefficients: Tensor  # (K, N_ROW_FEATURES)
    quantile_states: Tensor  # (K, QUANTILE_WIDTH)
    source_quantiles: Tensor  # (K, n_quantiles): `TaskFeatures.source_quantiles` in every row


class MixtureFit(NamedTuple):
    """A mixture, and what it says of its labels."""

    mixture: Mixture
    loo_means: Tensor  # (K, N), with each label's group left out; `Mixture.tail_means` is to be added
    loo_latent_variances: Tensor  # (K, N), in units of the residual scale
    outlier_logits: Tensor  # (N,): the log-odds that a label is wrong
    inlier_weights: Tensor  # (N,): the factor by which each label is down-weighted
    step_logit: Tensor  # the log-odds of a step in time


def _compute_tail_contributions(xp: Any, fit: ConditionedComponents, labels: Labels, logits: Tensor) -> Tensor:
    """Return what each label adds to `Mixture.tail_means`, of shape (K, N).

    Down-weighting removes part of its residual from the mean. `logits` set the fraction of that part to restore.
    """
    removed = fit.prior.means.scale[:, None] * fit.posterior.dual_coefficients * fit.posterior.outlier_variances
    weights = labels.sample_weight * labels.mask
    return removed * xp.exp(-xp.logaddexp(0.0, -logits)) * weights / xp.sum(weights)


def build_mixture(
    network: Network,
    state: State,
    task: TaskFeatures,
    rows: Rows,
    labels: Labels,
    fixed: dict[str, Tensor],
    outlier_ratios: Tensor,
) -> MixtureFit:
    """Condition on `labels` under the final `state`, and weight the components by their held-out residuals."""
    xp, fit = network.xp, condition_components(network, state, task, rows, labels, fixed, outlier_ratios)
    prior, posterior, residuals, variances = fit.prior, fit.posterior, fit.loo_residuals, fit.loo_latent_variances
    if labels.groups is not None:
        residuals, variances = compute_held_out_residuals(network, prior, posterior, labels.mask, fixed["groups"])
    z_squared = residuals**2 / (variances + posterior.noise_variances)
    features, excess_errors = compare_components(xp, prior, posterior, residuals, z_squared, labels)
    row_hidden, _ = encode_rows(network, "output.rows", state, rows, labels, fit)
    inputs = [prior.features, features, *pool_vectors(xp, row_hidden, labels.mask)]
    components = update_components(network, "output", state, inputs).components

    gate = network.apply_dense("output.gate_head", components, 3 + N_ROW_FEATURES)
    evidence = xp.minimum(xp.sum(labels.mask), MAX_EVIDENCE_COUNT) * excess_errors
    logits = 3 * gate[:, 0] - 0.3 * xp.exp(soft_clip(xp, gate[:, 1], 3)) * evidence - 1e4 * (1 - task.component_mask)
    weights, scales = network.stop_gradient(compute_softmax(xp, logits)), posterior.signal_scales
    conditioning = network.apply_dense("output.outlier_component", components, ROW_WIDTH)[:, None]
    hidden = network.apply_hidden("output.outlier_hidden", [row_hidden], ROW_WIDTH, conditioning)
    outlier_logits = 4 * weights @ network.apply_dense("output.outlier_head", hidden, 1)[..., 0] - 5
    tail_logits = 4 * network.apply_dense("output.tail_head", hidden, 1)[..., 0] - 3
    tails = _compute_tail_contributions(xp, fit, labels, tail_logits - network.stop_gradient(outlier_logits))
    step_hidden = network.apply_hidden("output.step_hidden", [task.context], ROW_WIDTH)
    mixture = Mixture(
        prior=prior.means,
        hyper=fit.hyper,
        dual_coefficients=posterior.dual_coefficients * scales,
        precision=posterior.precision * scales[:, :, None] * scales[:, None],
        tail_means=xp.sum(tails, axis=1, keepdims=True),
        logits=logits[:, None],
        logit_coefficients=gate[:, 3:],
        quantile_states=network.apply_dense("output.quantile_states", components, QUANTILE_WIDTH),
        source_quantiles=xp.broadcast_to(task.source_quantiles, (len(logits), len(QUANTILE_Z_SCORES))),
    )
    return MixtureFit(
        mixture=mixture,
        loo_means=labels.y - prior.means.scale[:, None] * residuals - tails,
        loo_latent_variances=variances,
        outlier_logits=outlier_logits,
        inlier_weights=weights @ (1 / (1 + outlier_ratios)),
        step_logit=4 * (weights @ gate[:, 2] + network.apply_dense("output.step_head", step_hidden, 1)[0]) - 1,
    )


def fit_mixture(network: Network, task: TaskFeatures, rows: Rows, labels: Labels) -> MixtureFit:
    """Run every pass of the hypernetwork on the labelled `rows`."""
    fixed = compute_label_kernels(network.xp, rows, labels)
    state, outlier_ratios = set_hyperparameters(network, task, rows, labels, fixed)
    return build_mixture(network, state, task, rows, labels, fixed, outlier_ratios)


def compute_covariances(xp: Any, hyper: Hyperparameters, a: Rows, b: Rows) -> Tensor:
    """Return each component's prior covariances between the rows `a` and `b`, before their signal scales."""
    fixed = compute_fixed_kernels(xp, a, b)
    return sum_kernels(xp, hyper, fixed, compute_adaptive_kernels(xp, hyper, a, b, fixed))


def predict_components(xp: Any, mixture: Mixture, rows: Rows, labelled: Rows) -> tuple[Tensor, Tensor]:
    """Return each component's mean at `rows`, and its variance without noise in units of its scale; both (K, Q)."""
    prior, hyper = mixture.prior, mixture.hyper
    cross, scales = compute_covariances(xp, hyper, rows, labelled), compute_signal_scales(xp, hyper, rows)
    corrections = scales * xp.vecdot(cross, (prior.scale[:, None] * mixture.dual_coefficients)[:, None])
    means = prior.coefficients @ xp.matrix_transpose(rows.predictions) + prior.offset[:, None] + corrections
    variances = compute_prior_variances(xp, hyper, rows) - xp.vecdot(cross @ mixture.precision, cross)
    return means, scales * scales * xp.maximum(variances, 0.0)


def compute_mixture_weights(xp: Any, mixture: Mixture, rows: Rows) -> Tensor:
    """Return the weight of each component at each of `rows`, of shape (K, Q)."""
    return compute_softmax(xp, mixture.logits + mixture.logit_coefficients @ xp.matrix_transpose(rows.features))


def mix_components(
    network: Network, mixture: Mixture, rows: Rows, means: Tensor, latent_variances: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the mean at `rows`, and the quantiles at QUANTILE_Z_SCORES minus that mean, of shape (Q, n_quantiles).

    `means` and `latent_variances` are the results of `predict_components`.
    """
    xp, weights = network.xp, compute_mixture_weights(network.xp, mixture, rows)
    centre, tail_mean = xp.sum(weights * means, axis=0), xp.sum(weights * mixture.tail_means, axis=0)
    mean = centre + tail_mean
    weights, means, centre, tail_mean = network.stop_gradient((weights, means, centre, tail_mean))
    variances = latent_variances + compute_noise_variances(xp, mixture.hyper, rows)
    within = xp.exp(xp.sum(weights * xp.log(variances * mixture.prior.scale[:, None] ** 2), axis=0))
    between = xp.sum(weights * xp.square(means - centre), axis=0)
    std = xp.sqrt(within + between)
    features = [
        between / (within + between),
        xp.sum(weights * latent_variances / variances, axis=0),
        soft_clip(xp, xp.sum(weights * xp.log(variances), axis=0), 8) / 2,
        2 * xp.tanh(centre / std / 2),  # near 0 the lower bound of a non-negative label matters
        soft_clip(xp, 3 * tail_mean / std, 4),
    ]
    inputs = [rows.features, xp.matrix_transpose(xp.stack(features))]
    conditioning = xp.matrix_transpose(weights) @ mixture.quantile_states
    hidden = network.apply_hidden("quantile.hidden", inputs, QUANTILE_WIDTH, conditioning)
    gaps = xp.exp(soft_clip(xp, network.apply_dense("quantile.gap_head", hidden, len(GAP_EFFECTS)), 4))
    shape = gaps @ GAP_EFFECTS + xp.tanh(network.apply_dense("quantile.median_head", hidden, 1))
    source_fraction = compute_sigmoid(xp, 2 * network.apply_dense("quantile.source_head", hidden, 1) - 1)
    shape = shape + source_fraction * (mixture.source_quantiles[0] - shape)
    width = xp.exp(soft_clip(xp, network.apply_dense("quantile.width_head", hidden, 1), 4))
    return mean, xp.expand_dims(std, axis=1) * width * shape - xp.expand_dims(tail_mean, axis=1)
