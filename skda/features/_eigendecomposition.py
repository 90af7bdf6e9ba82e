"""Matrix powers and principal axes, from the eigendecomposition of a covariance matrix."""

import numpy as np
from scipy.sparse.linalg import eigsh

from .._numerics.ridge_path import GramSpectrum
from .._utils.arrays import Array
from .._utils.threads import limit_blas_threads
from ._domain_moments import DomainMoments

MAX_LANCZOS_FRACTION = 1 / 16  # up to this n_components / n_columns, Lanczos is faster than a full eigendecomposition


def compute_matrix_power(matrix: Array, power: float) -> Array:
    """Return the symmetric `matrix` raised to the real `power`, with its eigenvalues clipped below at 1e-12."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    return eigenvectors * np.maximum(eigenvalues, 1e-12) ** power @ eigenvectors.T


def compute_principal_axes(moments: DomainMoments, n_components: int) -> Array:
    """Return at most `n_components` eigenvectors of ``moments.covariance`` as columns, by decreasing eigenvalue.

    Axes of zero variance are omitted. If all rows are equal, return one column of zeros.
    """
    rows, mean = moments.rows, moments.mean
    if len(rows) < len(mean):
        spectrum = GramSpectrum.from_rows(lambda index: rows[index] - mean, rows.share, len(mean))
        eigenvalues, eigenvectors = spectrum.eigenvalues, spectrum.eigenvectors
    elif n_components <= MAX_LANCZOS_FRACTION * len(mean) and moments.covariance.any():
        with limit_blas_threads():
            eigenvalues, eigenvectors = eigsh(moments.covariance, n_components, which="LA", rng=0)
    else:
        eigenvalues, eigenvectors = np.linalg.eigh(moments.covariance)
    axes = eigenvectors[:, eigenvalues > 1e-12][:, ::-1][:, :n_components]
    return normalize_signs(axes) if axes.size else np.zeros((len(mean), 1))


def normalize_signs(eigenvectors: Array) -> Array:
    """Return `eigenvectors` with each column v negated if Σ_i √i v_i < 0, so that signs do not depend on rounding."""
    return eigenvectors * np.where(np.sqrt(np.arange(1, len(eigenvectors) + 1)) @ eigenvectors < 0, -1, 1)
