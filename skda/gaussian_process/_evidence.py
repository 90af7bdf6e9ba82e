"""The log marginal likelihood (evidence), its exact gradients, and maximum a posteriori (MAP) hyperparameters.

A variable named ``d_x`` holds the gradient of the log marginal likelihood with respect to ``x``.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.optimize import minimize

from .._numerics.linalg import compute_cholesky, invert_from_factor, solve_cholesky
from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array
from .._utils.threads import limit_blas_threads
from ._kernels import NeuralKernel
from ._posterior import Posterior

# Maps a parameter vector to a log likelihood and its gradient.
Objective = Callable[[Array], tuple[float, Array]]
# Maps the rows' domain embeddings and noise variances to a log likelihood and its gradients with respect to both.
EmbeddingLikelihood = Callable[[Array, Array], tuple[float, Array, Array]]


class DifferentiableKernel(Protocol):
    """A kernel with the method of `NeuralKernel.with_gradient`."""

    def with_gradient(self, X: Array) -> tuple[Array, Callable[[Array], Array]]: ...


def compute_log_marginal_likelihood(K: Array, noise_variances: Array, y: Array) -> tuple[float, Array, Array]:
    """Return log N(y | 0, C) up to a constant, its gradient with respect to C, and C⁻¹y.

    C is `K` + diag(`noise_variances`). The columns of `y`, of shape (n_rows, n_outputs), are independent.
    """
    factor = compute_cholesky(K, noise_variances)
    coefficients = solve_cholesky(factor, y)
    value = -0.5 * np.vdot(y, coefficients) - y.shape[1] * np.log(factor.diagonal()).sum()
    return float(value), 0.5 * (coefficients @ coefficients.T - y.shape[1] * invert_from_factor(factor)), coefficients


def find_map_estimate(
    objective: Objective, prior_mean: Array, prior_std: Array, initial_points: Sequence[Array] = (), max_iter: int = 60
) -> Array:
    """Return the MAP estimate: the θ that maximises ``objective(θ)`` + log N(θ | `prior_mean`, diag(`prior_std`²)).

    L-BFGS-B runs for at most `max_iter` iterations from each of `initial_points`, or from `prior_mean` if there are
    none, and the best result is returned. θ is bounded to `prior_mean` ± 5 `prior_std`.
    """
    scale = np.minimum(prior_std, 1)  # the optimiser works on z = (θ - prior_mean) / scale

    def compute_negative_log_posterior(z: Array) -> tuple[float, Array]:
        value, gradient = objective(prior_mean + scale * z)
        return 0.5 * np.sum((scale * z / prior_std) ** 2) - value, scale * (scale * z / prior_std**2 - gradient)

    bounds = np.outer(5 * prior_std / scale, [-1, 1])
    options = {"maxiter": max_iter, "maxfun": max_iter + 10, "ftol": 1e-5}
    with limit_blas_threads():
        results = [
            minimize(
                compute_negative_log_posterior, (point - prior_mean) / scale, jac=True, bounds=bounds, options=options
            )
            for point in initial_points or [prior_mean]
        ]
    return prior_mean + scale * min(results, key=lambda result: result.fun).x


class GlobalLogParameters(NamedTuple):
    """One value for each log hyperparameter that is common to all features."""

    signal_std: float
    noise_std: float
    common_scale: float  # the inverse length scale, which each feature's relative scale multiplies

    def to_vector(self, feature_value: float, n_features: int) -> Array:
        """Return the three values, then `feature_value` for the log relative scale of each of `n_features` features."""
        return np.r_[self, np.full(n_features, feature_value)]


# The labels are standardised, and most of their variance is expected to be signal.
PRIOR_MEAN = GlobalLogParameters(signal_std=0.0, noise_std=-1.5, common_scale=-0.5)
PRIOR_STD = GlobalLogParameters(signal_std=3.0, noise_std=1.5, common_scale=1.5)
# A signal in the low-variance directions of collinear features, as in spectra, is a separate posterior mode.
INITIAL_POINTS = [
    PRIOR_MEAN,
    GlobalLogParameters(signal_std=3.0, noise_std=-2.5, common_scale=-2.5),
    GlobalLogParameters(signal_std=5.0, noise_std=-1.0, common_scale=-4.5),
]


class KernelHyperparameters(NamedTuple):
    """The parameters of the model y ~ N(0, amplitude² K(scales * x) + noise_variance / weight)."""

    scales: Array
    amplitude: float
    noise_variance: float

    @classmethod
    def from_log_parameters(cls, log_parameters: Array) -> KernelHyperparameters:
        """Convert `log_parameters`: the logs of [signal std, noise std, common scale, per-feature relative scales]."""
        # For small inputs K is almost linear with a small slope, so the amplitude grows to compensate for the scale.
        amplitude = np.exp(log_parameters[0]) * np.sqrt(1 + np.exp(-2 * log_parameters[2]))
        return cls(np.exp(log_parameters[2] + log_parameters[3:]), amplitude, np.exp(2 * log_parameters[1]))


def make_kernel_objective(
    kernel: DifferentiableKernel, Z: Array, y: Array, weight: Array, domain_correlation: Any = 1.0
) -> Objective:
    """Return the log marginal likelihood of `y` and its gradient, as a function of the log hyperparameters.

    The model and the argument are those of `KernelHyperparameters`, for the rows `Z` with `weight`.
    `domain_correlation`, a scalar or an array of shape (n_rows, n_rows), multiplies K elementwise.
    """

    def evaluate_objective(log_parameters: Array) -> tuple[float, Array]:
        scales, amplitude, noise_variance = KernelHyperparameters.from_log_parameters(log_parameters)
        Z_scaled = Z * scales
        K, propagate_gradient = kernel.with_gradient(Z_scaled)
        value, d_covariance, _ = compute_log_marginal_likelihood(
            amplitude**2 * domain_correlation * K, noise_variance / weight, y
        )
        d_log_noise_std = 2 * noise_variance * d_covariance.diagonal() @ (1 / weight)
        d_kernel = domain_correlation * d_covariance  # with respect to amplitude² K
        d_log_scales = amplitude**2 * np.einsum("ij,ij->j", propagate_gradient(d_kernel), Z_scaled)
        d_log_amplitude = 2 * amplitude**2 * np.vdot(d_kernel, K)
        d_log_common_scale = d_log_scales.sum() - d_log_amplitude / (1 + np.exp(2 * log_parameters[2]))
        return value, np.r_[d_log_amplitude, d_log_noise_std, d_log_common_scale, d_log_scales]

    return evaluate_objective


def fit_hyperparameters(
    kernel: NeuralKernel, Z: Array, y: Array, weight: Array, domain: Array
) -> KernelHyperparameters:
    """Return the MAP hyperparameters of `kernel` for the standardised rows `Z` and labels `y`.

    Most iterations use at most 300 rows, and the last 10 use all. Rows of different `domain` have correlation 0.5.
    """

    def make_subset_objective(max_rows: int) -> Objective:
        rows = make_stride_slice(len(Z), max_rows)
        # The domains' correlations are not yet estimated. With 0.5, anticorrelated domains do not cancel each other.
        domain_correlation = np.where(domain[rows, None] == domain[rows], 1, 0.5) if np.ptp(domain) else 1.0
        return make_kernel_objective(kernel, Z[rows], y[rows], weight[rows], domain_correlation)

    prior_mean, prior_std = _make_prior(Z.shape[1])
    log_parameters = _fit_isotropic_parameters(make_subset_objective(200), Z.shape[1], max_iter=12)
    log_parameters = find_map_estimate(
        make_subset_objective(300), prior_mean, prior_std, [log_parameters], max_iter=15 if len(Z) > 300 else 30
    )
    if len(Z) > 300:
        log_parameters = find_map_estimate(
            make_subset_objective(len(Z)), prior_mean, prior_std, [log_parameters], max_iter=10
        )
    return KernelHyperparameters.from_log_parameters(log_parameters)


def _make_prior(n_features: int) -> tuple[Array, Array]:
    """Return the mean and std of the normal prior on the log hyperparameters, each of shape (3 + n_features,).

    The standard deviation of each feature's log relative scale decreases with `n_features`.
    """
    relative_scale_std = min(1.0, 5 / np.sqrt(n_features))
    return PRIOR_MEAN.to_vector(0.0, n_features), PRIOR_STD.to_vector(relative_scale_std, n_features)


def _fit_isotropic_parameters(objective: Objective, n_features: int, max_iter: int) -> Array:
    """Return the MAP log hyperparameters of `objective` with one scale for all features, from INITIAL_POINTS."""
    initial_points = [point.to_vector(0.0, n_features) for point in INITIAL_POINTS]
    return find_map_estimate(
        objective, initial_points[0], PRIOR_STD.to_vector(1e-9, n_features), initial_points, max_iter
    )


def make_embedding_likelihood(
    kernel: NeuralKernel, Z: Array, y: Array, posterior: Posterior | None = None
) -> EmbeddingLikelihood:
    """Return log p(`y` | the training labels of the exact `posterior`) under the kernel K(x, x') e·e', as a function.

    The function maps the embeddings e of the rows `Z`, of shape (n_rows, n_dimensions), and their noise variances to
    that value and its gradients with respect to both. For `posterior` None, the value is the marginal log p(`y`).
    """
    n_features = Z.shape[1]
    K = kernel(Z)
    K_cross = kernel(posterior.support[:, :n_features], Z) if posterior else None

    def evaluate_likelihood(embeddings: Array, noise_variances: Array) -> tuple[float, Array, Array]:
        covariance, residuals = K * (embeddings @ embeddings.T), y
        if posterior:
            support_embeddings = posterior.support[:, n_features:]
            cross_covariance = K_cross * (support_embeddings @ embeddings.T)
            regression_weights = solve_cholesky(posterior.factor, cross_covariance)
            covariance = covariance - cross_covariance.T @ regression_weights
            residuals = y - cross_covariance.T @ posterior.coefficients
        value, d_covariance, coefficients = compute_log_marginal_likelihood(covariance, noise_variances, residuals)
        d_embeddings = 2 * (d_covariance * K) @ embeddings
        if posterior:
            d_cross_covariance = posterior.coefficients @ coefficients.T - 2 * regression_weights @ d_covariance
            d_embeddings += (d_cross_covariance * K_cross).T @ support_embeddings
        return value, d_embeddings, d_covariance.diagonal()

    return evaluate_likelihood
