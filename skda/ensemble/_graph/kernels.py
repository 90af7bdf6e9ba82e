"""Kernel operations. Each maps features A of shape (n, d) and B of shape (m, d) to covariances of shape (n, m)."""

from functools import cache

import numpy as np

from ..._numerics.rbf import compute_squared_distances
from ..._numerics.spline_kernel import sum_splines
from ..._utils.arrays import Array, map_blocks
from ...gaussian_process._kernels import NeuralKernel
from .expression import register_operation

_get_neural_kernel = cache(NeuralKernel)
evaluate_splines = register_operation("sum_splines")(sum_splines)


@register_operation("dot_kernel")
def dot_kernel(A: Array, B: Array) -> Array:
    """Return a·b for each row a of `A` and b of `B`."""
    return A @ B.T


@register_operation("rbf_kernel")
def unit_rbf_kernel(A: Array, B: Array) -> Array:
    """Return exp(-|a - b|² / 2), the RBF kernel of length scale 1, for each row a of `A` and b of `B`."""
    return np.exp(-compute_squared_distances(A, B) / 2)


@register_operation("matern_kernel")
def matern_kernel(A: Array, B: Array) -> Array:
    """Return (1 + r) exp(-r) with r = √3 |a - b|, the Matérn 3/2 kernel, for each row a of `A` and b of `B`."""
    distance = np.sqrt(3 * compute_squared_distances(A, B))
    return (1 + distance) * np.exp(-distance)


@register_operation("laplace_kernel")
def laplace_kernel(A: Array, B: Array) -> Array:
    """Return the mean over columns j of exp(-|a_j - b_j|), for each row a of `A` and b of `B`."""

    def sum_over_columns(block: Array) -> Array:
        differences = block[:, None] - B
        return np.einsum("ijk->ij", np.exp(np.copysign(differences, -1, out=differences), out=differences))

    return map_blocks(sum_over_columns, A, 16 * B.size, min_rows=1) / A.shape[1]


@register_operation("overlap_kernel")
def overlap_kernel(A: Array, B: Array) -> Array:
    """Return the fraction of columns in which a and b are equal, for each row a of `A` and b of `B`."""
    return map_blocks(lambda block: (block[:, None] == B).sum(axis=2, dtype=np.uint16), A, B.size) / A.shape[1]


@register_operation("brownian_kernel")
def brownian_kernel(A: Array, B: Array) -> Array:
    """Return (|a| + |b| - |a - b|) / 2 for the single columns `A` and `B`: Brownian motion that is 0 at time 0."""
    return (abs(A) + abs(B.T) - abs(A - B.T)) / 2


@register_operation("nngp_kernel")
def nngp_kernel(A: Array, B: Array, depth: int, weight_std: float, bias_std: float) -> Array:
    """Return the covariances of an infinitely wide ReLU network. The constants are those of `NeuralKernel`."""
    return _get_neural_kernel("nngp", depth, weight_std, bias_std)(A, B)


@register_operation("nngp_diagonal")
def compute_nngp_diagonal(A: Array, depth: int, weight_std: float, bias_std: float) -> Array:
    """Return the diagonal of ``nngp_kernel(A, A, ...)``, of shape (n,)."""
    return _get_neural_kernel("nngp", depth, weight_std, bias_std).diag(A)
