"""Impute missing values with their conditional mean under a low-rank Gaussian model."""

from typing import Self

import numpy as np

from ..._data.scaling import is_non_constant
from ..._utils.arrays import Array, group_indices
from ..._utils.serialization import make_stored_record, store_as
from .expression import Expression, register_operation

MAX_RANK = 40
MIN_NOISE_VARIANCE = 1e-3  # as a fraction of each column's variance


def compute_nan_moments(X: Array) -> tuple[Array, Array]:
    """Return the mean and the standard deviation of each column of `X`, ignoring NaN. A constant column has std 0."""
    counts, minimum = np.maximum((~np.isnan(X)).sum(axis=0), 1), np.nan_to_num(np.fmin.reduce(X))
    mean = minimum + np.nansum(X - minimum, axis=0) / counts
    std = np.sqrt(np.nansum((X - mean) ** 2, axis=0) / counts)
    return mean, np.where(is_non_constant(minimum, np.fmax.reduce(X)), std, 0)


@make_stored_record
class GaussianImputer:
    """Probabilistic PCA: (x - mean) / scale ~ N(0, loadings loadings' + noise_variance · I)."""

    mean: Array = store_as("mean")
    scale: Array = store_as("scale")  # 0 for a constant column
    loadings: Array = store_as("loadings")  # of shape (n_columns, rank)
    noise_variance: float = store_as("noise_variance")

    @classmethod
    def fit(cls, X: Array) -> Self:
        """Fit the model to `X`, whose missing values count as their column's mean."""
        mean, scale = compute_nan_moments(X)
        Z = np.nan_to_num((X - mean) / np.where(scale > 0, scale, np.inf)) / np.sqrt(len(X))
        is_wide = len(Z) < Z.shape[1]
        eigenvalues, eigenvectors = np.linalg.eigh(Z @ Z.T if is_wide else Z.T @ Z)
        n_dropped = len(eigenvalues) - min(MAX_RANK, len(Z) // 2, int(np.sum(eigenvalues > 1e-9)))
        noise_variance = max(eigenvalues[:n_dropped].sum() / max(np.count_nonzero(scale), 1), MIN_NOISE_VARIANCE)
        eigenvalues, eigenvectors = eigenvalues[n_dropped:], eigenvectors[:, n_dropped:]
        return cls(mean, scale, Z.T @ eigenvectors if is_wide else eigenvectors * np.sqrt(eigenvalues), noise_variance)

    def multiply_by_precision(self, Z: Array, column_mask: Array | bool = True) -> Array:
        """Return the standardised rows `Z` times the inverse covariance of the columns in `column_mask`."""
        W = self.loadings * np.reshape(column_mask, (-1, 1))
        return (Z - Z @ W @ self._solve_factor_system(W)) / self.noise_variance  # the Woodbury identity

    def compute_squared_mahalanobis(self, X: Array) -> Array:
        """Return the squared Mahalanobis distance from the mean of each row of `X`, which has no missing value."""
        Z = (X - self.mean) / np.where(self.scale > 0, self.scale, np.inf)
        return np.einsum("ij,ij->i", Z, self.multiply_by_precision(Z))

    def predict_from_other_columns(self, Z: Array) -> Array:
        """Return the conditional mean of each entry of the standardised rows `Z`, given the rest of its row."""
        return Z - self.multiply_by_precision(Z) * self.compute_conditional_variances()

    def compute_conditional_variances(self) -> Array:
        """Return the variance of each standardised column, given the others."""
        return self.noise_variance / (
            1 - np.einsum("ij,ji->i", self.loadings, self._solve_factor_system(self.loadings))
        )

    def _solve_factor_system(self, W: Array) -> Array:
        """Return (W'W + noise_variance · I)⁻¹ W', which maps a standardised row to its posterior mean factors."""
        return np.linalg.solve(W.T @ W + self.noise_variance * np.eye(W.shape[1]), W.T)

    def __call__[T: (Expression, Array)](self, X: T, perturbation_signs: T | None = None) -> T:
        """Return `X` with its missing values imputed. See `impute_gaussian`."""
        return impute_gaussian(X, perturbation_signs, self.mean, self.scale, self.loadings, self.noise_variance)


@register_operation("impute_gaussian")
def impute_gaussian(
    X: Array, perturbation_signs: Array | None, mean: Array, scale: Array, W: Array, noise_variance: float
) -> Array:
    """Return `X` with each NaN replaced by its conditional mean under the `GaussianImputer` with loadings `W`.

    `perturbation_signs` has one entry per column: the number of conditional standard deviations to add.
    """
    is_missing = np.isnan(X)
    if not is_missing.any():
        return X
    rows, X = np.flatnonzero(is_missing.any(axis=1)), X.copy()
    Z = np.where(is_missing[rows], 0, (X[rows] - mean) / np.where(scale > 0, scale, np.inf))
    precision = W.T @ W + noise_variance * np.eye(W.shape[1])
    for group in _group_equal_rows(is_missing[rows]):
        pattern = is_missing[rows[group[0]]]
        coefficients = np.linalg.solve(precision - W[pattern].T @ W[pattern], W[pattern].T)
        values = Z[group] @ W @ coefficients
        if perturbation_signs is not None:
            std = np.sqrt(noise_variance * (1 + np.einsum("ij,ji->i", W[pattern], coefficients)))
            values += perturbation_signs[pattern] * std
        X[np.ix_(rows[group], pattern)] = mean[pattern] + scale[pattern] * values
    return X


def _group_equal_rows(mask: Array) -> list[Array]:
    """Return, for each distinct row of the boolean matrix `mask`, the indices of the rows equal to it."""
    packed = np.ascontiguousarray(np.packbits(mask, axis=1))
    return group_indices(packed.view(f"V{packed.shape[1]}").ravel())[1]
