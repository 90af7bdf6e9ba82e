"""The Gaussian-process posterior: exact, or the FITC approximation with inducing points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.linalg.blas import dsyrk

from .._numerics.linalg import (
    compute_cholesky,
    invert_factor,
    solve_cholesky,
    solve_lower_triangular,
    solve_transposed_triangular,
)
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, make_block_slices
from .._utils.public import register_public

MAX_EXACT_ROWS = 3000  # the maximum number of training rows for which the posterior is exact by default


def select_inducing_indices(is_preferred: Array, n_inducing: int | None, rng: np.random.Generator) -> Array | None:
    """Return the indices of `n_inducing` rows to use as inducing points, or None if the posterior can be exact.

    `is_preferred` has one entry per row. Half of the points are drawn from its True rows, as far as the sizes of both
    groups allow. For `n_inducing` None, it is exact up to MAX_EXACT_ROWS rows, and has 1000 to 2000 points above.
    """
    n_rows = len(is_preferred)
    if n_rows <= (n_inducing or MAX_EXACT_ROWS):
        return None
    n_inducing = n_inducing or int(np.clip(np.sqrt(4e10 / n_rows), 1000, 2000))
    preferred_indices, other_indices = np.flatnonzero(is_preferred), np.flatnonzero(~is_preferred)
    n_preferred = max(n_inducing // 2, n_inducing - len(other_indices))
    preferred_indices = preferred_indices[draw_stratified_indices(len(preferred_indices), n_preferred, rng)]
    other_indices = other_indices[draw_stratified_indices(len(other_indices), n_inducing - len(preferred_indices), rng)]
    return np.concatenate([preferred_indices, other_indices])


@register_public("skda.gaussian_process")
@dataclass(frozen=True, eq=False)
class Posterior:
    """A zero-mean Gaussian process, conditioned on noisy labels. Build one with `Posterior.fit`."""

    kernel: Any
    support: Any  # the kernel's inputs for the training rows, or for the inducing points
    coefficients: Array  # the posterior mean is kernel(X, support) @ coefficients
    factor: Array  # the Cholesky factor of kernel(support), plus the noise variances if the posterior is exact
    inner: Array | None = None  # FITC only: the Cholesky factor of the precision of the whitened inducing values

    @classmethod
    def fit(
        cls, kernel: Any, rows: Callable[[Any], Any], y: Array, noise: Array, inducing: Array | None = None
    ) -> Self:
        """Return the posterior given labels ``y`` of shape (n, n_outputs) and ``noise`` variances of shape (n,).

        ``rows(index)`` returns the kernel's inputs for those row indices. If ``inducing`` holds the indices of
        inducing rows, the FITC approximation processes one block of rows at a time, at a cost linear in n.
        """
        if inducing is None:
            support = rows(slice(None))
            factor = compute_cholesky(kernel(support), noise)
            return cls(kernel, support, solve_cholesky(factor, y), factor)
        support = rows(inducing)
        K = kernel(support)
        factor = compute_cholesky(K, 1e-10 * K.diagonal())
        precision, cross_moment = np.eye(len(K), order="F"), np.zeros((len(K), y.shape[1]))
        for block in make_block_slices(len(y), len(K), min_rows=4096):
            X = rows(block)
            V = solve_lower_triangular(factor, kernel(X, support).T)
            # FITC adds a row's conditional variance given the inducing points to its noise variance.
            noise_std = np.sqrt(noise[block] + np.maximum(kernel.diag(X) - _sum_column_squares(V), 0))
            V /= noise_std
            precision = dsyrk(1.0, V, beta=1.0, c=precision, lower=True, overwrite_c=True)
            cross_moment += np.einsum("ij,jk", V, y[block] / noise_std[:, None])
        precision_factor = compute_cholesky(precision.T)
        coefficients = solve_transposed_triangular(factor, solve_cholesky(precision_factor, cross_moment))
        return cls(kernel, support, coefficients, factor, precision_factor)

    def mean(self, X: Any) -> Array:
        """Return the posterior mean at the kernel inputs ``X``, of shape (n_rows, n_outputs)."""
        return self.kernel(X, self.support) @ self.coefficients

    def explained(self, cross: Array) -> tuple[Array, Array]:
        """Return V and U such that the posterior covariance at X is ``kernel(X)`` - V'V + U'U.

        ``cross`` is ``kernel(X, support)``. U has no rows if the posterior is exact.
        """
        V = solve_lower_triangular(self.factor, cross.T)
        return V, V[:0] if self.inner is None else solve_lower_triangular(self.inner, V)

    def variance(self, X: Any) -> Array:
        """Return the posterior variance of the latent function at ``X``, without noise, of shape (n_rows,)."""
        V, U = self.explained(self.kernel(X, self.support))
        return np.maximum(self.kernel.diag(X) - _sum_column_squares(V) + _sum_column_squares(U), 0)

    def covariance(self, X: Any) -> Array:
        """Return the posterior covariance of the latent function at ``X``, without noise, of shape (n_rows, n_rows)."""
        V, U = self.explained(self.kernel(X, self.support))
        return self.kernel(X) - V.T @ V + U.T @ U

    def leave_one_out(self, index: Array, rows: Callable[[Any], Any], y: Array, noise: Array) -> tuple[Array, Array]:
        """Return the leave-one-out residuals of the training rows ``index``, and their variances, noise included.

        The shapes are (len(index), n_outputs) and (len(index),). The other arguments are those passed to `fit`.
        """
        if self.inner is None:
            precision = _sum_column_squares(invert_factor(self.factor))[index]
            return self.coefficients[index] / precision[:, None], 1 / precision
        X = rows(index)
        cross_covariance = self.kernel(X, self.support)
        V, U = self.explained(cross_covariance)
        effective_noise = noise[index] + np.maximum(self.kernel.diag(X) - _sum_column_squares(V), 0)
        one_minus_leverage = np.maximum(1 - _sum_column_squares(U) / effective_noise, 1e-12)
        residuals = y[index] - cross_covariance @ self.coefficients
        return residuals / one_minus_leverage[:, None], effective_noise / one_minus_leverage


def _sum_column_squares(matrix: Array) -> Array:
    """Return the sum of squares of each column of `matrix`, which is the diagonal of ``matrix.T @ matrix``."""
    return np.einsum("ij,ij->j", matrix, matrix)
