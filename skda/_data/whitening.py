"""Partial whitening for collinear features, such as spectra."""

import numpy as np
from numpy.typing import DTypeLike

from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, Table
from .._utils.public import register_public
from .._utils.serialization import make_stored_record, store_as
from .scaling import MAX_UNADJUSTED_COLUMNS, Standardizer

MAX_COMPONENTS = 4
MAX_PCA_ROWS = 500


@register_public("skda.base")
@make_stored_record
class Whitener(Standardizer):
    """Standardise, then shrink the leading principal components to the standard deviation of the next component.

    Without that, the high-variance directions dominate a network or a kernel, which ignores the low-variance ones.
    """

    axes: Array = store_as("axes")  # the leading principal axes, of shape (n_columns, n_components)
    damping: Array = store_as("damping")  # the fraction of each leading component that is subtracted

    @staticmethod
    def from_standardizer(standardizer: Standardizer, X: Table, min_variance_fraction: float = 0.0) -> Standardizer:
        """Return a `Whitener` that extends `standardizer` with up to MAX_COMPONENTS principal components of `X`.

        Return `standardizer` itself if it has at most MAX_UNADJUSTED_COLUMNS columns, or if those components explain
        less than `min_variance_fraction` of the variance.
        """
        if len(standardizer.columns) <= MAX_UNADJUSTED_COLUMNS:
            return standardizer
        Z = standardizer(X[make_stride_slice(X.shape[0], MAX_PCA_ROWS)])
        is_wide = len(Z) < Z.shape[1]
        eigenvalues, eigenvectors = np.linalg.eigh(Z @ Z.T if is_wide else Z.T @ Z)
        n_components = min(MAX_COMPONENTS, len(Z) // 4, (eigenvalues > 1e-8 * eigenvalues[-1]).sum() - 1)
        if n_components < 1 or eigenvalues[-n_components:].sum() < min_variance_fraction * eigenvalues.sum():
            return standardizer
        leading_norms, next_norm = np.sqrt(eigenvalues[-n_components:]), np.sqrt(eigenvalues[-n_components - 1])
        axes = Z.T @ eigenvectors[:, -n_components:] / leading_norms if is_wide else eigenvectors[:, -n_components:]
        scale = standardizer.scale * next_norm / np.sqrt(len(Z))
        return Whitener(standardizer.mean, scale, standardizer.columns, axes, 1 - next_norm / leading_norms)

    def __call__(self, X: Table, dtype: DTypeLike = float) -> Array:
        Z = super().__call__(X, dtype)
        Z -= (Z @ self.axes.astype(dtype)) @ (self.axes * self.damping).T.astype(dtype)
        return Z
