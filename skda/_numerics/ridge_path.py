"""Weighted ridge regression for many penalties, from one eigendecomposition."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._utils.arrays import Array, make_block_slices

RELATIVE_PENALTIES = np.logspace(-9, 1, 31)  # relative to the largest eigenvalue of Z'WZ


@dataclass(frozen=True)
class GramSpectrum:
    """The eigendecomposition of Z'WZ, for features Z and diagonal weights W. A `moment` is Z'Wy, for one output y."""

    eigenvalues: Array
    eigenvectors: Array

    @classmethod
    def from_rows(cls, get_rows: Callable[[Any], Array], weight: Array, n_features: int) -> Self:
        """Return the spectrum for Z of shape (len(weight), n_features). For a wide Z, zero eigenvalues are omitted.

        ``get_rows(indices)`` returns those rows of Z, so that a tall Z is never in memory at once.
        """
        sqrt_weight = np.sqrt(weight)[:, None]
        if len(weight) < n_features:
            Z = sqrt_weight * get_rows(slice(None))
            eigenvalues, eigenvectors = np.linalg.eigh(Z @ Z.T)
            is_positive = eigenvalues > 1e-13 * eigenvalues[-1]
            eigenvalues = eigenvalues[is_positive]
            return cls(eigenvalues, Z.T @ (eigenvectors[:, is_positive] / np.sqrt(eigenvalues)))
        gram = np.zeros((n_features, n_features))
        for block in make_block_slices(len(weight), n_features, min_rows=2048):
            Z = sqrt_weight[block] * get_rows(block)
            gram += Z.T @ Z
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        return cls(np.maximum(eigenvalues, 0), eigenvectors)

    def solve_ridge(self, moment: Array, penalty: float) -> Array:
        """Return the coefficients h that minimise Σ w_i (z_i·h - y_i)² + penalty |h|², given `moment` = Z'Wy."""
        return self.eigenvectors @ (moment @ self.eigenvectors / (self.eigenvalues + penalty))

    def compute_loo_residuals(
        self, scores: Array, y: Array, weight: Array, moment: Array, penalties: Array, intercept_leverage: float = 0.0
    ) -> Array:
        """Return the leave-one-out residuals of a subset of the training rows, of shape (n_rows, n_penalties).

        `scores` is those rows of Z times `eigenvectors`, and `y` and `weight` are their labels and weights.
        `intercept_leverage` is 1 / Σw, over all training rows, if Z and y were centred.
        """
        inverse_eigenvalues = 1 / (self.eigenvalues[:, None] + penalties)
        predictions = scores @ ((moment @ self.eigenvectors)[:, None] * inverse_eigenvalues)
        leverage = weight[:, None] * (scores**2 @ inverse_eigenvalues + intercept_leverage)
        return (y[:, None] - predictions) / np.maximum(1 - leverage, 1e-12)


def fit_ridge_path(
    get_rows: Callable[[Any], Array], y: Array, weight: Array, n_features: int, validation_indices: Array
) -> tuple[Array, Array]:
    """Fit ridge regression on centred data, with each output's penalty chosen by leave-one-out error.

    ``get_rows(indices)`` returns those rows of the features, and the error is that of the rows at `validation_indices`.
    Return the coefficients, of shape (n_features, n_outputs), and the leave-one-out predictions for those rows.
    """
    spectrum = GramSpectrum.from_rows(get_rows, weight, n_features)
    blocks = make_block_slices(len(y), n_features)
    moments = np.sum([(weight[block, None] * y[block]).T @ get_rows(block) for block in blocks], axis=0)
    scores, validation_weight = get_rows(validation_indices) @ spectrum.eigenvectors, weight[validation_indices]
    penalties = RELATIVE_PENALTIES * (spectrum.eigenvalues.max(initial=0) or 1)
    coefficients, predictions = [], []
    for labels, moment in zip(y[validation_indices].T, moments):
        residuals = spectrum.compute_loo_residuals(
            scores, labels, validation_weight, moment, penalties, 1 / weight.sum()
        )
        best_index = (validation_weight @ residuals**2).argmin()
        coefficients.append(spectrum.solve_ridge(moment, penalties[best_index]))
        predictions.append(labels - residuals[:, best_index])
    return np.column_stack(coefficients), np.column_stack(predictions)
