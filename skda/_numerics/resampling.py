"""Select row indices: subsamples, cross-validation folds and weighted resamples."""

import math

import numpy as np

from .._utils.arrays import Array


def make_stride_slice(n_rows: int, size: int) -> slice:
    """Return the slice ``::k`` with the smallest step k that selects at most `size` of `n_rows` rows."""
    return slice(None, None, math.ceil(n_rows / size))


def draw_stratified_indices(n_rows: int, size: int, rng: np.random.Generator) -> Array:
    """Return one random index from each of `size` equal intervals of ``range(n_rows)``; all if `n_rows` <= `size`."""
    if n_rows <= size:
        return np.arange(n_rows)
    edges = np.arange(size + 1) * n_rows // max(size, 1)
    return rng.integers(edges[:-1], edges[1:])


def assign_folds(n_rows: int, n_folds: int) -> Array:
    """Return each row's fold index in round-robin order, so that each fold spans the range of any sort key."""
    return np.arange(n_rows) % n_folds


def make_fold_splits(indices: Array, n_folds: int) -> list[tuple[Array, Array]]:
    """Return the (training, test) partition of `indices` for each non-empty fold of `assign_folds`."""
    fold_indices = assign_folds(len(indices), n_folds)
    return [(indices[fold_indices != fold], indices[fold_indices == fold]) for fold in np.unique(fold_indices)]


def resample_indices(weights: Array, size: int, offset: float) -> Array:
    """Return `size` row indices by systematic resampling, starting from `offset` in [0, 1).

    The count of row i differs from its expectation, ``size * weights[i] / weights.sum()``, by less than 1.
    """
    quantiles = (np.arange(size) + offset) / size
    return np.searchsorted(np.cumsum(weights)[:-1] / weights.sum(), quantiles, "right")


def compute_effective_sample_size(weights: Array) -> float:
    """Return Kish's (Σw)² / Σw²: the number of equally weighted rows whose mean has the same variance."""
    return float(weights.sum() ** 2 / (weights @ weights))
