"""Kernel mean matching."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from .._data.joint_scaling import draw_from_both_domains
from .._data.scaling import ScaledRows
from .._numerics.rbf import KernelFeatures, estimate_median_gamma
from .._utils.arrays import Array, make_block_slices
from .._utils.parameters import NONE, POSITIVE, make_parameter, require_float, require_int, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ._convergence import warn_not_converged
from ._importance import ImportanceWeightingRegressor

MAX_FEATURE_ELEMENTS = 10**8  # in the float32 matrix of the source's kernel features


def fit_target_mean_embedding(
    source: ScaledRows, target: ScaledRows, rank: int, gamma: float | None, rng: np.random.Generator
) -> tuple[KernelFeatures, Array]:
    """Return an RBF Nyström feature map on about `rank` landmarks from both domains, and its mean over `target`.

    If `gamma` is None, the median heuristic sets it.
    """
    landmarks = draw_from_both_domains(source, target, (rank + 1) // 2, rng)
    kernel = KernelFeatures.fit(landmarks, gamma or estimate_median_gamma(landmarks))
    return kernel, target.mean(kernel.compute_similarities, len(landmarks)) @ kernel.whitener


def solve_mean_matching(
    features: Array,
    probabilities: Array,
    target_mean: Array,
    penalty: float,
    max_weight: float,
    max_iter: int,
    diagonal_penalty: Any = 1.0,
) -> tuple[Array, float, int]:
    """Solve KMM's quadratic program, and return the dual coefficients a, the intercept b and the iteration count.

    With the rows f_i of `features`, p = `probabilities` and k = `diagonal_penalty`, the weights w minimise
    |Σ p_i w_i f_i - target_mean|² + penalty Σ p_i (k_i w_i² - 2 w_i) subject to 0 ≤ w ≤ max_weight and Σ p_i w_i = 1.
    The optimum is w = clip((f·a + b) / k, 0, max_weight). The solver is damped Newton on the dual, which has one
    variable per feature for any number of rows.
    """
    dtype = features.dtype

    def evaluate_dual(coefficients: Array) -> tuple[float, Array, float]:
        """Return the dual loss at `coefficients`, the weights, and the intercept that gives them mean 1."""
        scores = (features @ coefficients.astype(dtype)).astype(float)

        def compute_weights(intercept: float) -> Array:
            return np.clip((scores + intercept) / diagonal_penalty, 0, max_weight)

        intercept = brentq(
            lambda intercept: probabilities @ compute_weights(intercept) - 1,
            -scores.max(),
            2 * np.max(diagonal_penalty) - scores.min(),
        )
        weights = compute_weights(intercept)
        conjugate = probabilities @ (weights * scores - diagonal_penalty * weights**2 / 2)
        return penalty / 2 * coefficients @ coefficients - coefficients @ target_mean + conjugate, weights, intercept

    n_rows, n_features = features.shape
    coefficients = np.zeros(n_features)
    loss, weights, intercept = evaluate_dual(coefficients)
    source_mean, curvatures = probabilities.astype(dtype) @ features, probabilities / diagonal_penalty
    hessian, was_free = penalty * np.eye(n_features), np.zeros(n_rows, bool)
    for iteration in range(1, max_iter + 1):
        # The Hessian sums over the rows whose weight is strictly inside the bounds, and is updated incrementally.
        is_free = (weights > 0) & (weights < max_weight)
        for sign, indices in (1, np.flatnonzero(is_free & ~was_free)), (-1, np.flatnonzero(was_free & ~is_free)):
            for block in make_block_slices(len(indices), n_features, min_rows=4096):
                row_scales = np.sqrt(curvatures[indices[block], None]).astype(dtype)
                scaled_features = (features[indices[block]] - source_mean) * row_scales
                hessian += sign * (scaled_features.T @ scaled_features)
        was_free, intercept_curvature = is_free, max(curvatures @ is_free, 1e-12)
        # The intercept depends on the coefficients through the constraint Σ p w = 1: take the Schur complement.
        cross_curvature = (curvatures * is_free).astype(dtype) @ features - intercept_curvature * source_mean
        gradient = penalty * coefficients - target_mean + (probabilities * weights).astype(dtype) @ features
        step = -np.linalg.solve(hessian - np.outer(cross_curvature, cross_curvature) / intercept_curvature, gradient)
        if -gradient @ step < 1e-5 * (probabilities @ weights**2):
            return coefficients + step, evaluate_dual(coefficients + step)[2], iteration
        for step_size in 0.5 ** np.arange(20):
            if (trial := evaluate_dual(coefficients + step_size * step))[0] < loss:
                break
        coefficients, (loss, weights, intercept) = coefficients + step_size * step, trial
    warn_not_converged("KMM", max_iter)
    return coefficients, intercept, max_iter


@register_public("skda")
@with_parameters
class KMMRegressor(ImportanceWeightingRegressor):
    """Kernel mean matching: fit ``estimator`` with the source weights that minimise the MMD to the target.

    It minimises MMD² + ``weight_penalty`` · mean((w - 1)²) over weights of mean 1 between 0 and ``max_weight``.
    The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The weights times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    gamma_ : float
        The kernel's ``gamma``.
    n_iter_ : int
        The number of Newton iterations run.
    estimator_ : regressor
        The fitted clone.

    References
    ----------
    Huang, Smola, Gretton, Borgwardt and Schölkopf, "Correcting Sample Selection Bias by Unlabeled
    Data", 2006.

    Examples
    --------
    >>> from skda import KMMRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, _ = make_shift(1000, feature_shift=0.3)
    >>> weights = KMMRegressor().fit(X, y, X_target=X_target).source_weights_
    >>> bool(abs(weights @ X / len(X) - X_target.mean(axis=0)).max() < 0.1)
    True
    """

    gamma: float | None = make_parameter(
        POSITIVE | NONE,
        """The coefficient of the RBF kernel on standardised features. None uses the reciprocal of the median
        squared distance.""",
        default=None,
    )
    weight_penalty: float | None = make_parameter(
        POSITIVE | NONE,
        """The L2 penalty that shrinks the weights towards 1. None uses (1/m + 1/u) / 25, for m source and u target
        rows.""",
        default=None,
    )
    max_weight: float = make_parameter(
        require_float(1, brackets="()"), "The upper bound B on each weight.", default=1000.0
    )
    n_components: int = make_parameter(
        require_int(1),
        "The rank of the kernel's Nyström approximation. It is reduced if the features would exceed 400 MB.",
        default=1000,
    )
    max_iter: int = make_parameter(require_int(1), "The maximum number of Newton iterations.", default=100)

    _kernel_features: KernelFeatures = store_as("kernel_features", init=False)
    _coefficients: Array = store_as("coefficients", init=False)
    _intercept: float = store_as("intercept", init=False)
    _residual_penalty: float = store_as("residual_cost", init=False)

    def fit_ratio(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> None:
        """Fit Nyström features, and the dual coefficients that match the weighted mean of `source` to `target`."""
        rank = min(self.n_components, max(MAX_FEATURE_ELEMENTS // len(source), 50))
        self._kernel_features, target_mean = fit_target_mean_embedding(source, target, rank, self.gamma, rng)
        self.gamma_ = self._kernel_features.gamma
        features = source.map(lambda Z: self._kernel_features(Z).astype(np.float32), rank)
        penalty = self.weight_penalty or max(0.04 / len(source) + 0.04 / len(target), 1e-5)
        self._residual_penalty = 1 / (len(source) * penalty)
        diagonal_penalty = self._compute_diagonal_penalty(features)
        self._coefficients, self._intercept, self.n_iter_ = solve_mean_matching(
            features, source.share, target_mean, penalty, self.max_weight, self.max_iter, diagonal_penalty
        )

    def _compute_diagonal_penalty(self, features: Array) -> Array:
        """Return 1 + `_residual_penalty` * (1 - |f|²), the multiplier of w² for each row f of Nyström `features`.

        1 - |f|² is the part of k(x, x) that the approximation omits from the MMD². It is near 1 in a heavy tail.
        """
        return 1 + self._residual_penalty * np.maximum(1 - np.einsum("ij,ij->i", features, features, dtype=float), 0)

    def ratio(self, Z: Array) -> Array:
        """Return the weights that the dual solution gives the standardised rows `Z`, clipped to [0, `max_weight`]."""
        features = self._kernel_features(Z)
        scores = features @ self._coefficients + self._intercept
        return np.clip(scores / self._compute_diagonal_penalty(features), 0, self.max_weight)
