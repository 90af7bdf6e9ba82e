"""Fit the student of a distillation: a linear model plus an MLP on its residuals, merged into one `MLPRegressor`."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from .._utils.arrays import Array
from .._utils.parameters import draw_seed
from .._utils.threads import limit_blas_threads

HIDDEN_LAYER_SIZES = (128, 64)
MAX_INPUT_FEATURES = 200  # wider inputs are reduced to the linear predictions and N_COMPONENTS principal components
N_COMPONENTS = 40
LEARNING_RATE_SCHEDULE = ((4e-3, 0.55), (1e-3, 0.3), (2e-4, 0.15))  # (learning rate, fraction of the epochs)
TRAINING_SAMPLE_BUDGET = 500_000  # n_rows * n_epochs
BATCH_SIZE = 200
RIDGE_PENALTY = 1e-7  # only large enough to keep the coefficients finite


class DenseLayer(NamedTuple):
    """The affine map ``inputs @ weights + bias``."""

    weights: Array
    bias: Array


def fit_student_network(Z: Array, y: Array, rng: np.random.Generator) -> list[tuple[str, Any]]:
    """Return fitted Pipeline steps that regress `y`, of shape (n_rows, n_outputs), on the standardised features `Z`.

    The steps are an MLPRegressor, preceded by a TruncatedSVD if `Z` has more than MAX_INPUT_FEATURES columns.
    """
    mean, scale = y.mean(axis=0), _compute_scale(y)
    y_scaled = (y - mean) / scale
    linear_coef, steps = _solve_ridge(Z, y_scaled), []
    if Z.shape[1] > MAX_INPUT_FEATURES:
        projection = _fit_projection(Z, linear_coef, rng)
        Z, steps = projection.transform(Z), [("reduce", projection)]
        linear_coef = np.eye(Z.shape[1], y.shape[1])
    layers, activations = _fit_hidden_layers(Z, y_scaled, linear_coef, rng), Z
    for layer in layers:
        activations = np.maximum(activations @ layer.weights + layer.bias, 0)
    output_weights = _solve_ridge(activations - activations.mean(axis=0), y_scaled) * scale
    output_layer = DenseLayer(output_weights, mean - activations.mean(axis=0) @ output_weights)
    return [*steps, ("network", _build_mlp([*layers, *_build_clipped_output_layers(output_layer, y)]))]


def _fit_hidden_layers(Z: Array, y: Array, linear_coef: Array, rng: np.random.Generator) -> list[DenseLayer]:
    """Return the hidden layers of an MLP trained on the residuals y - p, where p = Z @ linear_coef.

    Each layer has 2 * n_outputs extra units, relu(p) and relu(-p), which act as a skip connection for p.
    """
    linear_predictions, n_skip_units = Z @ linear_coef, 2 * y.shape[1]
    residuals = y - linear_predictions
    # The linear predictions are an input too, because the teacher is often a nonlinear function of them alone.
    network = _train_mlp(np.hstack([Z, linear_predictions]), residuals / _compute_scale(residuals), rng)
    input_weights, *hidden_weights = network.coefs_[:-1]
    input_weights = input_weights[: len(linear_coef)] + linear_coef @ input_weights[len(linear_coef) :]
    # In the null space of Z, such as the direction of an unknown category, the weights keep their random initial
    # values. Project those out.
    null_basis = linalg.null_space(Z.T @ Z, rcond=1e-12)
    input_weights -= null_basis @ (null_basis.T @ input_weights)
    layer_weights = [
        np.hstack([input_weights, linear_coef, -linear_coef]),
        *(linalg.block_diag(weights, np.eye(n_skip_units)) for weights in hidden_weights),
    ]
    return [
        DenseLayer(weights, np.pad(bias, (0, n_skip_units)))
        for weights, bias in zip(layer_weights, network.intercepts_)
    ]


def _build_clipped_output_layers(output_layer: DenseLayer, y: Array) -> list[DenseLayer]:
    """Return a ReLU layer and a linear layer that together compute `output_layer` clipped to the bounds of `y`.

    The minimum or maximum of a column of `y` is a bound if it occurs more than once. Otherwise a non-negative column
    has the lower bound 0.
    """
    y_min, y_max = y.min(axis=0), y.max(axis=0)
    is_min_repeated, is_max_repeated = ((y == extreme).sum(axis=0) > 1 for extreme in (y_min, y_max))
    lower, has_lower_bound = np.where(is_min_repeated, y_min, 0), is_min_repeated | (y_min >= 0)
    # value = lower + relu(value - lower) - relu(lower - value). A lower bound omits the last term, and an upper bound
    # subtracts relu(value - y_max).
    weights, bias = output_layer
    relu_layer = DenseLayer(
        np.hstack([weights, -weights, weights]), np.concatenate([bias - lower, lower - bias, bias - y_max])
    )
    signs = np.vstack([np.eye(len(y_min)), -1.0 * np.diag(~has_lower_bound), -1.0 * np.diag(is_max_repeated)])
    return [relu_layer, DenseLayer(signs, lower)]


def _compute_scale(values: Array) -> Array:
    """Return the standard deviation of each column of `values`, or 1 for a constant column."""
    return np.where(values.std(axis=0) > 0, values.std(axis=0), 1)


def _solve_ridge(Z: Array, y: Array) -> Array:
    """Return the ridge coefficients, of shape (n_features, n_outputs), of `y` on the centred features `Z`."""
    return linalg.solve(Z.T @ Z / len(Z) + RIDGE_PENALTY * np.eye(Z.shape[1]), Z.T @ y / len(Z), assume_a="pos")


def _fit_projection(Z: Array, linear_coef: Array, rng: np.random.Generator) -> TruncatedSVD:
    """Return a transformer that maps `Z` to Z @ linear_coef, followed by N_COMPONENTS whitened principal components."""
    svd = TruncatedSVD(N_COMPONENTS, n_iter=2, random_state=draw_seed(rng)).fit(Z)
    component_std = np.sqrt(svd.explained_variance_ + svd.explained_variance_[0] / 1000 + RIDGE_PENALTY)
    svd.components_ = np.vstack([linear_coef.T, svd.components_ / component_std[:, None]]).astype(np.float32)
    return svd.set_params(n_components=len(svd.components_))


def _train_mlp(Z: Array, y: Array, rng: np.random.Generator) -> MLPRegressor:
    """Return an MLPRegressor trained on `Z` and `y` in float32, with LEARNING_RATE_SCHEDULE and no early stopping."""
    Z, y = Z.astype(np.float32), y.astype(np.float32)
    network = MLPRegressor(
        hidden_layer_sizes=HIDDEN_LAYER_SIZES, batch_size=BATCH_SIZE, warm_start=True, n_iter_no_change=10**6
    )
    for learning_rate, epoch_fraction in LEARNING_RATE_SCHEDULE:
        n_epochs = round(epoch_fraction * TRAINING_SAMPLE_BUDGET / len(Z))
        network.set_params(learning_rate_init=learning_rate, max_iter=n_epochs, random_state=draw_seed(rng))
        with limit_blas_threads(), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit(Z, y[:, 0] if y.shape[1] == 1 else y)
    return network


def _build_mlp(layers: list[DenseLayer]) -> MLPRegressor:
    """Return a fitted MLPRegressor with the weights of `layers` and no optimiser state."""
    network = MLPRegressor(hidden_layer_sizes=[len(layer.bias) for layer in layers[:-1]])
    network.coefs_, network.intercepts_ = map(list, zip(*layers))
    network.n_features_in_, network.n_outputs_ = len(layers[0].weights), len(layers[-1].bias)
    network.n_layers_, network.out_activation_ = len(layers) + 1, "identity"
    return network
