"""A covariance function that needs only products and square roots, and whose smoothness is a parameter.

For a row x, let u = (x, 1), t = √(|u|² + smoothness²) and v = u / t. Then

    k(x, x') = OFFSET_VARIANCE + u·u' + SPLINE_WEIGHT · t t' (1 - v·v')^1.5.

With smoothness 0, its samples are cubic splines on a sphere, and it is close to the kernel of a ReLU network of depth
2. With a positive smoothness they are analytic. It is positive definite for SPLINE_WEIGHT <= 2/3, because the power
series of (1 - c)^1.5 + 1.5 c has no negative coefficient.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array, make_block_slices

OFFSET_VARIANCE, SPLINE_WEIGHT = 2.0, 0.55  # both match the network's kernel for rows of norm √2
MIN_DISTANCE = 1e-13  # is added to 1 - v·v', which rounding could make negative


def project_rows(X: Array, smoothness: Array | float) -> tuple[Array, Array]:
    """Return v, of shape (n_rows, n_columns + 1), and t, of shape (n_rows,), for the rows `X`."""
    norms = np.sqrt(np.einsum("ij,ij->i", X, X) + 1 + smoothness**2)
    return np.column_stack([X, np.ones(len(X))]) / norms[:, None], norms


def compute_splines(V: Array, centres: Array) -> Array:
    """Return (1 - v·c)^1.5 for each row v of `V` and c of `centres`."""
    distances = V @ centres.T
    np.subtract(1 + MIN_DISTANCE, distances, out=distances)
    distances *= np.sqrt(distances)
    return distances


def sum_splines(X: Array, smoothness: float, centres: Array, weights: Array) -> Array:
    """Return t Σ_j weights_j (1 - v·centres_j)^1.5 for the rows `X`, of shape (n_rows, n_outputs)."""
    V, norms = project_rows(X, smoothness)
    blocks = make_block_slices(len(V), 12 * len(centres), min_rows=V.shape[1] // 2)  # two matrices fit in the L2 cache
    return norms[:, None] * np.concatenate([compute_splines(V[block], centres) @ weights for block in blocks])


class SplineExpansion(NamedTuple):
    """The function x @ slopes + intercept + sum_splines(x, smoothness, centres, weights)."""

    slopes: Array
    intercept: Array
    smoothness: float
    centres: Array
    weights: Array


class SplineKernel:
    """The kernel of the module docstring. The last column of its inputs is the smoothness."""

    def __call__(self, X: Array, Y: Array | None = None) -> Array:
        """Return the covariances between the rows of `X` and of `Y`, which defaults to `X`."""
        (V, t), (V_other, t_other) = (project_rows(rows[:, :-1], rows[:, -1]) for rows in (X, X if Y is None else Y))
        covariances = np.empty((len(V), len(V_other)))
        for block in make_block_slices(len(V), 12 * len(V_other), min_rows=V.shape[1]):
            unit_covariances = SPLINE_WEIGHT * compute_splines(V[block], V_other) + V[block] @ V_other.T
            covariances[block] = unit_covariances * t_other * t[block, None] + OFFSET_VARIANCE
        return covariances

    def diag(self, X: Array) -> Array:
        """Return the diagonal of ``kernel(X)``, of shape (n_rows,)."""
        V, t = project_rows(X[:, :-1], X[:, -1])
        products = np.einsum("ij,ij->i", V, V)
        return OFFSET_VARIANCE + t**2 * (products + SPLINE_WEIGHT * (1 + MIN_DISTANCE - products) ** 1.5)

    def with_gradient(self, X: Array) -> tuple[Array, Callable[[Array], Array]]:
        """Return ``kernel(X)``, and the function from a symmetric gradient with respect to it to that for `X`."""
        V, t = project_rows(X[:, :-1], X[:, -1])
        products = V @ V.T
        distances = 1 + MIN_DISTANCE - products
        roots = np.sqrt(distances)
        gram = (SPLINE_WEIGHT * distances * roots + products) * t * t[:, None] + OFFSET_VARIANCE

        def propagate_gradient(d_gram: Array) -> Array:
            d_roots, U = SPLINE_WEIGHT * d_gram * roots, V * t[:, None]
            d_t = 3 * d_roots @ t - (d_roots * distances) @ t
            d_u = (2 * d_gram - 3 * d_roots) @ U
            return np.column_stack([d_u[:, :-1], np.zeros(len(X))]) + (d_t / t)[:, None] * X

        return gram, propagate_gradient

    def expand_mean(self, support: Array, coefficients: Array) -> SplineExpansion:
        """Return ``kernel(x, support) @ coefficients`` as a function of x, for rows of one common smoothness."""
        centres, t = project_rows(support[:, :-1], support[:, -1])
        slopes, intercept = support[:, :-1].T @ coefficients, (OFFSET_VARIANCE + 1) * coefficients.sum(axis=0)
        centres = np.asfortranarray(centres)  # their transpose is the faster right factor
        return SplineExpansion(slopes, intercept, support[0, -1], centres, SPLINE_WEIGHT * t[:, None] * coefficients)
