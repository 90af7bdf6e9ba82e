"""Solvers for discrepancy minimisation (DM) and generalized DM (GDM), on explicit kernel features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import LinearConstraint, minimize
from scipy.special import logsumexp, softmax

from .._numerics.ridge_path import GramSpectrum
from .._utils.arrays import Array
from ._convergence import warn_not_converged

MAX_RANK = 64  # the spectral norm is restricted to this many leading eigenvectors of the summed second moments


def minimize_discrepancy(
    features: Array, target_moment: Array, initial_weights: Array, max_iter: int, smoothing: float = 0.05
) -> tuple[Array, int]:
    """Return the weights q on the simplex that minimise ‖target_moment - Σ q_i f_i f_i'‖₂, and the iteration count.

    The f_i are the rows of `features`. The spectral norm is divided by its value at `initial_weights`, and smoothed
    by a log-sum-exp of the eigenvalues at temperature `smoothing`. Many q are nearly optimal, so the objective adds
    `smoothing` * KL(q ‖ initial_weights).
    """

    def compute_second_moment(weights: Array) -> Array:
        return features.T @ (weights[:, None] * features)

    projection = np.linalg.eigh(target_moment + compute_second_moment(initial_weights))[1][:, -MAX_RANK:]
    features, target_moment = features @ projection, projection.T @ target_moment @ projection
    initial_norm = abs(np.linalg.eigvalsh(target_moment - compute_second_moment(initial_weights))).max()
    if initial_norm < 1e-10:
        return initial_weights, 1
    preconditioner = np.sqrt(initial_weights)

    def compute_loss_and_gradient(scaled_logits: Array) -> tuple[float, Array]:
        log_ratios = scaled_logits / preconditioner - logsumexp(scaled_logits / preconditioner, b=initial_weights)
        weights = initial_weights * np.exp(log_ratios)
        eigenvalues, eigenvectors = np.linalg.eigh(target_moment - compute_second_moment(weights))
        signed_eigenvalues = np.r_[eigenvalues, -eigenvalues] / (initial_norm * smoothing)
        eigenvalue_gradient = np.subtract(*np.split(softmax(signed_eigenvalues), 2))
        weight_gradient = smoothing * log_ratios - (features @ eigenvectors) ** 2 @ eigenvalue_gradient / initial_norm
        loss = smoothing * logsumexp(signed_eigenvalues) + smoothing * weights @ log_ratios
        return loss, weights * (weight_gradient - weights @ weight_gradient) / preconditioner

    options = {"maxiter": max_iter, "ftol": 1e-8, "gtol": 1e-7}
    result = minimize(compute_loss_and_gradient, np.zeros(len(features)), jac=True, method="L-BFGS-B", options=options)
    if result.status == 1:
        warn_not_converged("Discrepancy minimisation", max_iter)
    return softmax(result.x / preconditioner + np.log(initial_weights)) + 1e-300, max(result.nit, 1)


@dataclass(frozen=True)
class RidgeProblem:
    """Weighted ridge regression on fixed `features` f_i and `weights` q_i, solvable for any labels and penalty.

    The coefficients h minimise Σ q_i (f_i·h - y_i)² + penalty |h|².
    """

    features: Array
    weights: Array

    @cached_property
    def spectrum(self) -> GramSpectrum:
        """The eigendecomposition of the weighted Gram matrix Σ q_i f_i f_i'."""
        return GramSpectrum.from_rows(self.features.__getitem__, self.weights, self.features.shape[1])

    def exclude_rows(self, row_indices: Array) -> RidgeProblem:
        """Return the problem with weight 0 at `row_indices`, and the other weights rescaled to sum to 1."""
        if not len(row_indices):
            return self
        weights = self.weights.copy()
        weights[row_indices] = 0
        return RidgeProblem(self.features, weights / weights.sum())

    def fit(self, y: Array, penalty: float) -> Array:
        """Return the ridge coefficients, of shape (n_features,), for the labels `y` and `penalty`."""
        return self.spectrum.solve_ridge((self.weights * y) @ self.features, penalty)

    def compute_loo_residuals(self, y: Array, penalties: Array) -> Array:
        """Return the leave-one-out residuals of `y` for each of `penalties`, of shape (n_rows, n_penalties)."""
        return self.spectrum.compute_loo_residuals(
            self.features @ self.spectrum.eigenvectors, y, self.weights, (self.weights * y) @ self.features, penalties
        )


def find_boundary_coefficients(
    problem: RidgeProblem, y: Array, penalty: float, slack: float, directions: Array
) -> Array:
    """Return the coefficients along each column of `directions` from the ridge fit to `y` at which the loss is
    (1 + `slack`) times that fit's. The result has the shape of `directions`, (n_features, n_directions).

    The loss is the weighted squared error plus `penalty` times the squared distance from the ridge coefficients,
    which bounds the norm of the result.
    """
    ridge_coefficients = problem.fit(y, penalty)
    if not slack:
        return np.tile(ridge_coefficients[:, None], directions.shape[1])
    residuals, prediction_changes = problem.features @ ridge_coefficients - y, problem.features @ directions
    # The step length t along each direction is the positive root of a t² + 2 b t = c.
    a = problem.weights @ prediction_changes**2 + penalty * (directions**2).sum(axis=0)
    b, c = (problem.weights * residuals) @ prediction_changes, slack * problem.weights @ residuals**2
    return ridge_coefficients[:, None] + directions * (np.sqrt(b * b + a * c) - b) / a


def minimize_surrogate_loss(
    target_features: Array, surrogate_label_sets: list[Array], penalty: float, prior_coefficients: Array
) -> list[Array]:
    """Return GDM's coefficients h for each V in `surrogate_label_sets`, whose k columns label the target rows.

    With T = `target_features` and v on the simplex, h minimises
    penalty |h - prior_coefficients|² + (max_j |Th - V_j|² + min_v |Th - Vv|²) / 2. The optimal h is the ridge fit to a
    linear combination Vz of the columns, so the quadratic program has only 2k + 1 variables.
    """
    left_vectors, singular_values, right_vectors = np.linalg.svd(target_features, full_matrices=False)
    shrinkage = singular_values**2 / (singular_values**2 + penalty)
    solutions = []
    for surrogate_labels in surrogate_label_sets:
        residuals = surrogate_labels - (target_features @ prior_coefficients)[:, None]
        projections, k = left_vectors.T @ residuals, residuals.shape[1]
        loss_scale = max((residuals**2).sum(axis=0).max(), 1e-300)
        gram = residuals.T @ residuals / loss_scale
        smoothed_gram = projections.T @ (shrinkage[:, None] * projections) / loss_scale

        # The variables are x = (z, v, t), where t is an upper bound on every |V_j|² - 2 Th·V_j.
        def compute_loss_and_gradient(
            x: Array, gram: Array = gram, smoothed_gram: Array = smoothed_gram, k: int = k
        ) -> tuple[float, Array]:
            z, v = x[:k], x[k:-1]
            loss = z @ smoothed_gram @ (z - v) + v @ gram @ v / 2 + x[-1] / 2
            return loss, np.r_[smoothed_gram @ (2 * z - v), gram @ v - smoothed_gram @ z, 0.5]

        constraint_matrix = np.block(
            [[2 * smoothed_gram, np.zeros((k, k)), np.ones((k, 1))], [np.zeros(k), np.ones(k), 0]]
        )
        constraints = (
            LinearConstraint(constraint_matrix[:k], gram.diagonal()),
            LinearConstraint(constraint_matrix[k:], 1, 1),
        )
        bounds = [(None, None)] * k + [(0, 1)] * k + [(None, None)]
        x0 = np.r_[np.zeros(k), np.full(k, 1 / k), 1.0]
        z = minimize(
            compute_loss_and_gradient, x0, jac=True, method="SLSQP", bounds=bounds, constraints=constraints, tol=1e-10
        ).x[:k]
        correction = right_vectors.T @ (singular_values / (singular_values**2 + penalty) * (projections @ z))
        solutions.append(prior_coefficients + correction)
    return solutions
