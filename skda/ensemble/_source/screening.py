"""Find the columns that have a detectable effect on the labels, by forward selection of polynomial terms."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..._utils.arrays import Array

MAX_Z_SCORE = 3  # standardised features are clipped to this, and standardised labels to twice this
MAX_TERMS = 100
MIN_ROWS_PER_TERM = 5
N_PRODUCT_ROUNDS, N_PRODUCTS_PER_ROUND = 3, 20
MAX_PRODUCT_OPERATIONS = 10**9  # n_rows · n_columns² in one scan of all products of two columns
MIN_SCORE_RATIO = 0.9  # a term with this fraction of the best score is an equivalent of the best term


@dataclass
class ForwardSelection:
    """Least squares on a growing set of terms. Every row is already multiplied by the square root of its weight."""

    basis: Array  # orthonormal columns that span the selected terms
    residuals: Array  # of shape (n_rows, n_outputs)

    @classmethod
    def from_intercept(cls, sqrt_weight: Array, y: Array) -> Self:
        """Return the fit of `y` on a constant. `sqrt_weight` has shape (n_rows, 1)."""
        basis = sqrt_weight / np.linalg.norm(sqrt_weight)
        return cls(basis, sqrt_weight * y - basis @ (basis.T @ (sqrt_weight * y)))

    def add_terms(self, terms: Array, n_tests: int) -> Array:
        """Add the best of the columns `terms` while its F statistic exceeds 2 log(n_tests · n_outputs).

        Return the indices of the added terms and of their equivalents.
        """
        n_rows, n_outputs = self.residuals.shape
        squared_norms, moments = np.einsum("ij,ij->j", terms, terms), terms.T @ self.residuals
        remaining_norms, added = squared_norms - np.sum((self.basis.T @ terms) ** 2, axis=0), []
        while self.basis.shape[1] < min(MAX_TERMS, n_rows / MIN_ROWS_PER_TERM):
            variances = np.sum(self.residuals**2, axis=0) / (n_rows - self.basis.shape[1]) + 1e-12
            is_independent = remaining_norms > 1e-6 * squared_norms + 1e-12
            scores = (moments**2 / variances).max(axis=1) / np.where(is_independent, remaining_norms, np.inf)
            if scores.max() <= 2 * np.log(n_tests * n_outputs):
                break
            added += np.flatnonzero(scores >= MIN_SCORE_RATIO * scores.max()).tolist()
            direction = terms[:, scores.argmax()] - self.basis @ (terms[:, scores.argmax()] @ self.basis)
            direction /= np.linalg.norm(direction)
            projections, coefficients = direction @ terms, direction @ self.residuals
            self.basis = np.column_stack([self.basis, direction])
            self.residuals = self.residuals - np.outer(direction, coefficients)
            moments, remaining_norms = moments - np.outer(projections, coefficients), remaining_norms - projections**2
        return np.array(added, int)


def screen_columns(Z: Array, y: Array, weight: Array) -> Array:
    """Return the mask of the columns of `Z` that enter a significant term: a power up to 3, or a product of two.

    `Z` and the labels `y`, of shape (n_rows, n_outputs), are standardised.
    """
    Z, sqrt_weight = Z.clip(-MAX_Z_SCORE, MAX_Z_SCORE), np.sqrt(weight / weight.mean())[:, None]
    selection = ForwardSelection.from_intercept(sqrt_weight, y.clip(-2 * MAX_Z_SCORE, 2 * MAX_Z_SCORE))
    powers = np.hstack([Z, Z * Z, Z * (Z * Z - 3)])  # orthogonal polynomials for a normal column
    powers *= sqrt_weight
    is_selected = np.zeros(Z.shape[1], bool)
    is_selected[selection.add_terms(powers, powers.shape[1]) % Z.shape[1]] = True
    for _ in range(N_PRODUCT_ROUNDS if Z.shape[1] > 1 else 0):
        pairs, n_pairs = _find_best_products(Z, sqrt_weight, selection.residuals, is_selected)
        added = selection.add_terms(sqrt_weight * Z[:, pairs[0]] * Z[:, pairs[1]], max(n_pairs, powers.shape[1]))
        if not len(added):
            break
        is_selected[pairs[:, added]] = True
        is_selected[selection.add_terms(powers, powers.shape[1]) % Z.shape[1]] = True
    return is_selected


def _find_best_products(Z: Array, sqrt_weight: Array, residuals: Array, is_selected: Array) -> tuple[Array, int]:
    """Return the column pairs, of shape (2, n), whose products correlate most with `residuals`, and the number scanned.

    Of a wide `Z`, it scans the selected columns and those whose squares correlate most with the squared residuals.
    """
    squares, residual_squares = (sqrt_weight * Z) ** 2, np.sum(residuals**2, axis=1)
    priority = np.where(is_selected, np.inf, (residual_squares - residual_squares.mean()) @ squares)
    columns = np.argsort(-priority, kind="stable")[: int(np.sqrt(MAX_PRODUCT_OPERATIONS / residuals.size)) + 2]
    Z, (left, right) = Z[:, columns], np.triu_indices(len(columns), 1)
    moments = np.max([(Z.T @ (Z * sqrt_weight * output[:, None])) ** 2 for output in residuals.T], axis=0)
    scores = (moments / (squares[:, columns].T @ Z**2 + 1e-12))[left, right]
    best = np.argsort(-scores, kind="stable")[:N_PRODUCTS_PER_ROUND]
    return columns[np.array([left[best], right[best]])], len(scores)
