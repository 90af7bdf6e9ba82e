"""The Gaussian (RBF) kernel, its median-heuristic bandwidth, and its Nyström approximation."""

from typing import Self

import numpy as np
from scipy import linalg

from .._utils.arrays import Array
from .._utils.public import register_public
from .._utils.serialization import make_stored_record, store_as
from .._utils.threads import limit_blas_threads
from .resampling import make_stride_slice


def compute_squared_distances(A: Array, B: Array) -> Array:
    """Return the squared Euclidean distance between each row of `A` and each row of `B`, of shape (len(A), len(B))."""
    result = A @ (-2 * B.T)
    result += np.einsum("ij,ij->i", A, A)[:, None]
    result += np.einsum("ij,ij->i", B, B)
    return np.maximum(result, 0, out=result)


def rbf_kernel(A: Array, B: Array, gamma: float) -> Array:
    """Return exp(-gamma |a - b|²) for each row a of `A` and each row b of `B`, in the precision of the inputs."""
    result = compute_squared_distances(A, B)
    result *= -gamma
    return np.exp(np.maximum(result, -80, out=result), out=result)  # the clip avoids subnormal numbers, which are slow


def estimate_median_gamma(Z: Array) -> float:
    """Return 1 / the median non-zero squared distance among up to 300 evenly spaced rows of `Z`; 1 if all are equal."""
    Z = Z[make_stride_slice(len(Z), 300)]
    squared_distances = compute_squared_distances(Z, Z)
    non_zero = squared_distances[squared_distances > 1e-9 * squared_distances.max()]
    return 1 / float(np.median(non_zero)) if len(non_zero) else 1.0


@register_public("skda.reweighting")
@make_stored_record
class KernelFeatures:
    """A Nyström feature map f: f(a)·f(b) approximates the Gaussian kernel, and equals it at the landmarks."""

    landmarks: Array = store_as("landmarks")
    gamma: float = store_as("gamma")
    whitener: Array = store_as("whitener")  # the transposed inverse Cholesky factor of the landmarks' kernel matrix

    @classmethod
    def fit(cls, landmarks: Array, gamma: float) -> Self:
        """Return the feature map for `landmarks` and `gamma`. Pivoted Cholesky drops linearly dependent landmarks."""
        gram = rbf_kernel(landmarks, landmarks, gamma)
        with limit_blas_threads():  # otherwise SciPy's threads busy-wait, and slow NumPy's products that follow
            factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, tol=1e-7, lower=True)
            inverse_factor = linalg.lapack.dtrtri(np.tril(factor[:rank, :rank]), lower=True)[0]
        return cls(landmarks[pivots[:rank] - 1], gamma, inverse_factor.T)

    def compute_similarities(self, Z: Array) -> Array:
        """Return the kernel between each row of `Z` and each landmark, of shape (n_rows, n_landmarks)."""
        return rbf_kernel(Z, self.landmarks, self.gamma)

    def __call__(self, Z: Array) -> Array:
        return self.compute_similarities(Z) @ self.whitener
