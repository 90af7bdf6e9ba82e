"""Cholesky factors, and the solves and inverses that follow from them."""

import numpy as np
from scipy import linalg

from .._utils.arrays import Array


def compute_cholesky(K: Array, noise: Array | float = 0.0) -> Array:
    """Return the lower factor L with L L' = K + diag(noise), adding the smallest relative jitter that succeeds."""
    for jitter in 1e-12, 1e-9, 1e-6, 1e-3:
        covariance = K.copy()
        covariance.flat[:: len(K) + 1] += noise + jitter * K.diagonal() + 1e-300
        factor, error_code = linalg.lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        if not error_code and np.isfinite(factor.diagonal()).all():
            return factor
    raise ValueError(
        f"The covariance matrix of {len(K):,} rows is not positive definite, even with a relative jitter of {jitter}. "
        "Check X and y for extreme values."
    )


def solve_lower_triangular(factor: Array, B: Array) -> Array:
    """Return L⁻¹ B for the lower triangular `factor` L."""
    return linalg.solve_triangular(factor, B, lower=True, check_finite=False)


def solve_transposed_triangular(factor: Array, B: Array) -> Array:
    """Return (L')⁻¹ B for the lower triangular `factor` L."""
    return linalg.solve_triangular(factor, B, lower=True, trans="T", check_finite=False)


def solve_cholesky(factor: Array, B: Array) -> Array:
    """Return (L L')⁻¹ B for the lower Cholesky `factor` L."""
    return linalg.cho_solve((factor, True), B, check_finite=False)


def invert_factor(factor: Array) -> Array:
    """Return L⁻¹ for the lower triangular `factor` L."""
    return linalg.lapack.dtrtri(factor, lower=True)[0]


def invert_from_factor(factor: Array) -> Array:
    """Return the symmetric matrix (L L')⁻¹ for the lower Cholesky `factor` L."""
    lower = linalg.lapack.dpotri(factor, lower=True)[0]
    inverse = lower + lower.T
    np.fill_diagonal(inverse, lower.diagonal())
    return inverse
