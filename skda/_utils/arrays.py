"""Type aliases for arrays and tables, and computation in blocks of rows."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Table = Any  # an array, a sparse matrix or a data frame

BLOCK_ELEMENTS = 2**19  # 4 MB of float64, which fits in the CPU cache


def make_block_slices(n_rows: int, elements_per_row: int, min_rows: int = 1) -> Iterator[slice]:
    """Return consecutive slices that cover `n_rows` rows, each of at least `min_rows` rows.

    A slice has about BLOCK_ELEMENTS / `elements_per_row` rows. There is one slice even if `n_rows` is 0.
    """
    block_size = max(min_rows, BLOCK_ELEMENTS // max(elements_per_row, 1))
    return (slice(start, start + block_size) for start in range(0, max(n_rows, 1), block_size))


def map_blocks(function: Callable[[Table], Array], X: Table, elements_per_row: int = 0, min_rows: int = 64) -> Array:
    """Return ``function(X)``, computed in blocks of at least `min_rows` rows to limit memory use.

    `elements_per_row` is the number of elements that `function` allocates per row, if that exceeds the columns of `X`.
    """
    blocks = make_block_slices(X.shape[0], max(elements_per_row, X.shape[1]), min_rows)
    return np.concatenate([function(X[rows]) for rows in blocks])


def group_indices(keys: Array) -> tuple[Array, list[Array]]:
    """Return the sorted distinct values of `keys`, and for each the indices at which it occurs."""
    distinct_keys, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return distinct_keys, np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])


def flatten_single_output(y: Array) -> Array:
    """Return `y` as a vector if its shape is (n_rows, 1), as scikit-learn's regressors expect; otherwise unchanged."""
    return y[:, 0] if y.shape[1] == 1 else y
