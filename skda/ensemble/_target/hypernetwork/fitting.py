"""The hypernetwork. Each pass conditions on the labels, and the statistics of that fit update the hyperparameters."""

from typing import Any, NamedTuple

import numpy as np

from .conditioning import Posterior, compute_held_out_residuals, condition_on_labels
from .layers import PASS_NAMES, Network, compute_sigmoid, compute_weighted_mean, soft_clip
from .prior_means import IS_SOURCE_ONLY, IS_TARGET_ONLY, N_FACTOR_ESTIMATES, PriorFit, fit_prior_means
from .records import (
    CHANNELS,
    COMPONENTS,
    N_BASES,
    N_NOISE_FEATURES,
    N_ROW_FEATURES,
    N_SIGNAL_FEATURES,
    SOURCE_TERMS,
    TERMS,
    Hyperparameters,
    Labels,
    Rows,
    TaskFeatures,
    Tensor,
)
from .statistics import Evidence, compare_components, compute_evidence, compute_variance_evidence

COMPONENT_WIDTH, COLUMN_WIDTH, ROW_WIDTH = 48, 24, 16

# A component's parameter vector has these sections.
SECTION_SIZES = (len(TERMS), len(CHANNELS), 1 + N_FACTOR_ESTIMATES, N_SIGNAL_FEATURES, N_NOISE_FEATURES)
AMPLITUDES, CHANNEL_SCALES, PRIOR_LOGITS, SIGNAL, NOISE = (
    slice(end - size, end) for size, end in zip(SECTION_SIZES, np.cumsum(SECTION_SIZES).tolist())
)
INITIAL_LOG_AMPLITUDES = np.array([-0.7, -1.0, -0.7] + [-1.5] * (len(TERMS) - 3))
INITIAL_LOG_SCALES = np.array([-3.2, -2.7, -3.5, -3.5, -3.0, -1.3, -1.7])  # by channel
IS_NOISE_TERM, IS_SOURCE_TERM = np.arange(len(TERMS)) < 2, np.isin(TERMS, SOURCE_TERMS)
TERM_MASKS = (1 - np.outer(IS_SOURCE_ONLY, ~IS_NOISE_TERM)) * (1 - np.outer(IS_TARGET_ONLY, IS_SOURCE_TERM))
CHANNEL_MASKS = (1 - IS_SOURCE_ONLY)[:, None] * (1 - np.outer(IS_TARGET_ONLY, np.equal(CHANNELS, "interaction")))
SITE_TERM_SELECTOR = np.array([[term == name for term in TERMS] for name in ("site effects", "site factors")], float)


class State(NamedTuple):
    """The hidden vectors of the network, and the hyperparameters that it has set so far."""

    components: Tensor  # (K, COMPONENT_WIDTH)
    columns: Tensor  # (K, C, COLUMN_WIDTH)
    component_parameters: Tensor  # (K, sum(SECTION_SIZES))
    column_parameters: Tensor  # (K, C, len(CHANNELS))


class ConditionedComponents(NamedTuple):
    """The result of one pass."""

    prior: PriorFit
    hyper: Hyperparameters
    posterior: Posterior
    outlier_ratios: Tensor  # (K, N)
    loo_residuals: Tensor  # (K, N), in units of the residual scale
    loo_latent_variances: Tensor

    @property
    def loo_variances(self) -> Tensor:
        """The predicted variance of each of `loo_residuals`, if its label is an inlier."""
        return self.loo_latent_variances + self.posterior.noise_variances


def decode_hyperparameters(xp: Any, state: State, task: TaskFeatures, log_source_unit: Tensor) -> Hyperparameters:
    """Return the hyperparameters in `state`, with 0 for what the task or a component lacks.

    `log_source_unit` is, per component, the log of the source's label unit over the residual scale.
    """
    parameters = soft_clip(xp, state.component_parameters, 12)
    # The site terms are relative to the source's site effects, and the others to the residual scale.
    site_scales = xp.log(task.site_effect_std + 1e-9) + log_source_unit[:, None]
    log_amplitudes = parameters[:, AMPLITUDES] + INITIAL_LOG_AMPLITUDES
    log_amplitudes = log_amplitudes + (soft_clip(xp, site_scales, 5) + 1.5) @ SITE_TERM_SELECTOR

    log_scales = soft_clip(xp, state.column_parameters + parameters[:, None, CHANNEL_SCALES], 10) + INITIAL_LOG_SCALES
    column_masks = task.column_mask * (1 - IS_TARGET_ONLY[:, None] * task.is_source_column)
    variances = (xp.exp(2 * log_scales) * column_masks[..., None] * CHANNEL_MASKS[:, None]).mT
    row_features = np.eye(N_ROW_FEATURES)
    return Hyperparameters(
        term_variances=xp.exp(2 * log_amplitudes) * task.term_mask * TERM_MASKS,
        slope_variances=xp.reshape(variances[:, :N_BASES], (len(COMPONENTS), -1)),
        site_slope_variances=variances[:, CHANNELS.index("site")] * task.term_mask[TERMS.index("site offset")],
        matern_precisions=variances[:, CHANNELS.index("matern")],
        rbf_precisions=variances[:, CHANNELS.index("rbf")],
        signal_coefficients=parameters[:, SIGNAL] @ row_features[:N_SIGNAL_FEATURES],
        noise_coefficients=parameters[:, NOISE] @ row_features[:N_NOISE_FEATURES] + 1.5 * row_features[1],
    )


def make_initial_hyperparameters(task: TaskFeatures) -> Hyperparameters:
    """Return the hyperparameters of the first component before the network has changed any, as NumPy arrays."""
    shapes = (len(COMPONENTS), sum(SECTION_SIZES)), (len(COMPONENTS), len(task.column_mask), len(CHANNELS))
    log_source_unit = np.full(len(COMPONENTS), -np.log(task.source_noise_std))
    hyper = decode_hyperparameters(np, State(None, None, *map(np.zeros, shapes)), task, log_source_unit)
    return Hyperparameters(*(values[:1] for values in hyper))


def condition_components(
    network: Network,
    state: State,
    task: TaskFeatures,
    rows: Rows,
    labels: Labels,
    fixed: dict[str, Tensor],
    outlier_ratios: Tensor,
) -> ConditionedComponents:
    """Fit the prior means and condition on `labels`, under the hyperparameters in `state`."""
    xp, logits = network.xp, state.component_parameters[:, PRIOR_LOGITS]
    prior = fit_prior_means(xp, task, rows, labels, 1 / (1 + outlier_ratios), logits)
    hyper = decode_hyperparameters(xp, state, task, prior.log_unit - xp.log(prior.means.scale))
    posterior = condition_on_labels(network, hyper, prior, rows, labels, fixed, outlier_ratios)
    held_out = compute_held_out_residuals(network, prior, posterior, labels.mask)
    return ConditionedComponents(prior, hyper, posterior, outlier_ratios, *held_out)


def encode_rows(
    network: Network, name: str, state: State, rows: Rows, labels: Labels, fit: ConditionedComponents | None
) -> tuple[Tensor, Tensor]:
    """Return a hidden vector per component and label, and the logs of 1 + its squared residuals, robust and held out.

    `fit` is the previous pass, or None before the first.
    """
    xp, robust = network.xp, labels.robust_residuals.mT
    z, features = robust, [xp.asinh(robust) / 2]
    if fit is not None:
        z = fit.loo_residuals / xp.sqrt(fit.loo_variances)
        latent_fraction = fit.loo_latent_variances / fit.loo_variances
        features += [xp.asinh(z), latent_fraction, xp.log1p(fit.outlier_ratios) / 4]
    log_squares = xp.log1p(xp.stack([robust * robust, z * z], axis=2))
    static = xp.concat([rows.features, labels.features], axis=1)
    conditioning = network.apply_dense(f"{name}.static", static, ROW_WIDTH)
    conditioning = conditioning + network.apply_dense(f"{name}.component", state.components, ROW_WIDTH)[:, None]
    inputs = [xp.stack(features, axis=2), soft_clip(xp, log_squares, 12) / 2]
    return network.apply_hidden(f"{name}.hidden", inputs, ROW_WIDTH, conditioning), log_squares


def predict_outlier_ratios(network: Network, name: str, state: State, hidden: Tensor, log_squares: Tensor) -> Tensor:
    """Return the added noise variance of each label over its own, from the results of `encode_rows`."""
    xp = network.xp
    conditioning = network.apply_dense(f"{name}.outlier_component", state.components, ROW_WIDTH)[:, None]
    hidden = network.apply_hidden(f"{name}.outlier_hidden", [hidden], ROW_WIDTH, conditioning)
    outputs = network.apply_dense(f"{name}.outlier_head", hidden, 3)
    exponents = 1.5 * compute_sigmoid(xp, 2 * outputs[..., 1:] - 0.7)
    return xp.exp(soft_clip(xp, 3 * outputs[..., 0] - 4 + xp.vecdot(exponents, log_squares), 22))


def initialize_state(network: Network, task: TaskFeatures, rows: Rows, labels: Labels) -> State:
    """Return the state before any Gaussian process is conditioned."""
    xp, n_components = network.xp, len(COMPONENTS)
    weights, logits = xp.ones((n_components, labels.y.shape[0])), xp.zeros((n_components, 1 + N_FACTOR_ESTIMATES))
    prior = fit_prior_means(xp, task, rows, labels, weights, logits)
    context = network.apply_dense("input.context", task.context, COMPONENT_WIDTH)
    hidden = network.apply_hidden("input.hidden", [2 * xp.eye(n_components), prior.features], COMPONENT_WIDTH, context)
    components = network.normalize(network.apply_dense("input.components", hidden, COMPONENT_WIDTH))
    conditioning = network.apply_dense("input.to_columns", components, COLUMN_WIDTH)[:, None]
    hidden = network.apply_hidden("input.column_hidden", [task.column_features], COLUMN_WIDTH, conditioning)
    columns = network.normalize(network.apply_dense("input.columns", hidden, COLUMN_WIDTH))
    component_parameters = network.apply_dense("input.component_head", components, sum(SECTION_SIZES))
    return State(
        components, columns, component_parameters, network.apply_dense("input.column_head", columns, len(CHANNELS))
    )


def pool_vectors(xp: Any, vectors: Tensor, mask: Tensor) -> list[Tensor]:
    """Return the mean and the maximum of the non-negative `vectors`, of shape (K, n, width), where `mask` is 1."""
    return [compute_weighted_mean(xp, vectors.mT, mask), xp.max(vectors * mask[:, None], axis=1) / 2]


def update_components(network: Network, name: str, state: State, inputs: list[Tensor]) -> State:
    """Return `state` with the component vectors updated from `inputs` and from each other."""
    xp, components = network.xp, state.components
    hidden = network.apply_hidden(f"{name}.hidden", [components, *inputs], COMPONENT_WIDTH)
    others = xp.broadcast_to(xp.mean(hidden, axis=0), hidden.shape)
    update = network.apply_dense(f"{name}.components", xp.concat([hidden, others], axis=1), COMPONENT_WIDTH)
    return state._replace(components=network.normalize(components + update))


def _step_parameters(
    network: Network, name: str, state: State, column_hidden: Tensor, directions: Tensor, columns: Evidence
) -> State:
    """Return `state` with its parameters moved by a predicted amount plus a predicted step along the evidence.

    `directions` is the evidence on the sections AMPLITUDES, SIGNAL and NOISE.
    """
    n_parameters, n_channels = sum(SECTION_SIZES), len(CHANNELS)
    outputs = network.apply_dense(f"{name}.component_head", state.components, n_parameters + directions.shape[1])
    steps = (outputs[:, n_parameters:] + 0.3) * directions @ np.eye(n_parameters)[np.r_[AMPLITUDES, SIGNAL, NOISE]]
    component_parameters = state.component_parameters + outputs[:, :n_parameters] + steps

    conditioning = network.apply_dense(f"{name}.to_columns", state.components, COLUMN_WIDTH)[:, None]
    hidden = network.apply_hidden(f"{name}.columns", [column_hidden], COLUMN_WIDTH, conditioning)
    vectors = network.normalize(state.columns + hidden)
    outputs = network.apply_dense(f"{name}.column_head", vectors, 2 * n_channels)
    changes = outputs[..., :n_channels] + (outputs[..., n_channels:] + 0.25) * columns.directions
    return State(state.components, vectors, component_parameters, state.column_parameters + changes)


def set_hyperparameters(
    network: Network, task: TaskFeatures, rows: Rows, labels: Labels, fixed: dict[str, Tensor]
) -> tuple[State, Tensor]:
    """Run all passes but the last. Return the state and the outlier ratios for the last."""
    xp, state = network.xp, initialize_state(network, task, rows, labels)
    ratios = predict_outlier_ratios(
        network, "input", state, *encode_rows(network, "input.rows", state, rows, labels, None)
    )

    def run_pass(network: Network, name: str, previous: tuple[State, Tensor]) -> tuple[State, Tensor]:
        state, ratios = previous
        fit = condition_components(network, state, task, rows, labels, fixed, ratios)
        terms, columns = compute_evidence(xp, *network.stop_gradient((fit.hyper, fit.posterior)), rows, labels, fixed)
        column_inputs = [state.columns, columns.features, state.column_parameters / 3]
        column_hidden = network.apply_hidden(f"{name}.column_hidden", column_inputs, COLUMN_WIDTH)
        row_hidden, log_squares = encode_rows(network, f"{name}.rows", state, rows, labels, fit)
        z_squared = fit.loo_residuals**2 / fit.loo_variances
        variances = compute_variance_evidence(xp, network.stop_gradient(z_squared), rows, labels)
        inputs = [
            fit.prior.features,
            terms.features,
            variances.features,
            compare_components(xp, fit.prior, fit.posterior, fit.loo_residuals, z_squared, labels)[0],
            *pool_vectors(xp, column_hidden, task.column_mask),
            *pool_vectors(xp, row_hidden, labels.mask),
        ]
        state = update_components(network, name, state, inputs)
        directions = xp.concat([terms.directions, variances.directions], axis=1)
        state = _step_parameters(network, name, state, column_hidden, directions, columns)
        return state, predict_outlier_ratios(network, name, state, row_hidden, log_squares)

    return network.run_passes(run_pass, (state, ratios))


def extend_outlier_ratios(
    network: Network, state: State, task: TaskFeatures, rows: Rows, labels: Labels, fixed: dict[str, Tensor]
) -> Tensor:
    """Return the outlier ratios of `labels` under a `state` that was set on a subsample of them."""
    initial, name = initialize_state(network, task, rows, labels), PASS_NAMES[-1]
    encoded = encode_rows(network, "input.rows", initial, rows, labels, None)
    ratios = predict_outlier_ratios(network, "input", initial, *encoded)
    fit = condition_components(network, state, task, rows, labels, fixed, ratios)
    return predict_outlier_ratios(network, name, state, *encode_rows(network, f"{name}.rows", state, rows, labels, fit))
