"""Detect replicates: rows that are repeated measurements of one object, and therefore not independent.

A grouping is an array with one group identifier per row. In results, that is the index of the group's first row.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import pdist

from .._numerics.rbf import compute_squared_distances, estimate_median_gamma
from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, map_blocks

MAX_RELATIVE_DISTANCE = 0.15  # between replicates, as a fraction of the median distance between rows
MIN_SEPARATION_RATIO = 4  # of the distance to any other row to the distance between replicates
MAX_TIED_ROWS = 50  # a label that more rows share is a discrete value, and no evidence of replication
MAX_CLUSTERED_ROWS = 2000


def _get_first_indices(groups: Array) -> Array:
    """Return for each row the index of the first row that has the same value in `groups`."""
    _, first_indices, codes = np.unique(groups, return_index=True, return_inverse=True)
    return first_indices[codes]


def find_connected_groups(n_rows: int, edge_starts: Array, edge_ends: Array) -> Array:
    """Return for each row the first row of its connected component. Edge i joins edge_starts[i] and edge_ends[i]."""
    adjacency = coo_array((np.ones(len(edge_starts)), (edge_starts, edge_ends)), (n_rows, n_rows))
    return _get_first_indices(connected_components(adjacency)[1])


def merge_groupings(*groupings: Array) -> Array:
    """Return the finest grouping in which rows share a group if they do in any of `groupings`."""
    indices = np.arange(len(groupings[0]))
    first_indices = np.concatenate([_get_first_indices(grouping) for grouping in groupings])
    return find_connected_groups(len(indices), np.tile(indices, len(groupings)), first_indices)


def find_replicates(get_rows: Callable[[Any], Array], y: Array, groups: Array | None = None) -> Array:
    """Return for each row the index of its first replicate, or its own index if it has no earlier one.

    Replicates have equal labels `y`, of shape (n_rows, n_outputs), and either nearly equal features or the same value
    in `groups`. ``get_rows(indices)`` returns the standardised features of those rows.
    """
    _, label_codes, counts = np.unique(np.nan_to_num(y, nan=np.inf), axis=0, return_inverse=True, return_counts=True)
    label_codes = label_codes.ravel()
    tied = np.flatnonzero((counts[label_codes] > 1) & (counts[label_codes] <= MAX_TIED_ROWS))
    if not len(tied):
        return np.arange(len(y))
    tied = tied[np.argsort(label_codes[tied], kind="stable")]
    pairs = np.concatenate([np.c_[tied[:-lag], tied[lag:]] for lag in range(1, counts[label_codes[tied]].max())])
    pairs = pairs[label_codes[pairs[:, 0]] == label_codes[pairs[:, 1]]]
    subsample = get_rows(make_stride_slice(len(y), 300))
    squared_distances = map_blocks(
        lambda block: ((get_rows(block[:, 0]) - get_rows(block[:, 1])) ** 2).sum(axis=1), pairs, subsample.shape[1]
    )
    relative_distances = np.sqrt(squared_distances * estimate_median_gamma(subsample))
    # If most pairs with equal labels are close, labels are not tied by chance, and a larger threshold is safe.
    are_mostly_close = np.mean(relative_distances < 3 * MAX_RELATIVE_DISTANCE) > 0.8
    is_replicate = relative_distances <= (3 * MAX_RELATIVE_DISTANCE if are_mostly_close else MAX_RELATIVE_DISTANCE / 3)
    if groups is not None:
        is_replicate |= groups[pairs[:, 0]] == groups[pairs[:, 1]]
    return find_connected_groups(len(y), *pairs[is_replicate].T)


def find_tight_clusters(Z: Array) -> Array:
    """Return for each standardised row of `Z` the first row of its single-linkage cluster.

    The dendrogram is cut at the last merge below MAX_RELATIVE_DISTANCE whose successor is MIN_SEPARATION_RATIO times
    higher, if that removes a quarter of the clusters and leaves at least 3. Otherwise each row is a cluster.
    """
    n_rows = len(Z)
    if not 6 <= n_rows <= MAX_CLUSTERED_ROWS:
        return np.arange(n_rows)
    distances = pdist(Z)
    dendrogram = linkage(distances, "single")
    heights, next_heights, n_merges = dendrogram[:-1, 2], dendrogram[1:, 2], np.arange(1, n_rows - 1)
    is_cut = (heights < MAX_RELATIVE_DISTANCE * np.median(distances)) & (next_heights > MIN_SEPARATION_RATIO * heights)
    is_cut &= (n_merges >= max(3, n_rows / 4)) & (n_rows - n_merges >= 3)
    if not is_cut.any():
        return np.arange(n_rows)
    return _get_first_indices(fcluster(dendrogram, heights[is_cut][-1], "distance"))


def find_duplicate_rows(Z: Array, Z_reference: Array) -> tuple[Array, Array]:
    """Return the indices of the rows of `Z` that duplicate a row of `Z_reference`, and the indices of those rows.

    A duplicate is MIN_SEPARATION_RATIO times closer to its nearest reference row than to the second nearest.
    """
    if len(Z_reference) < 3 or not len(Z):
        return np.zeros(0, int), np.zeros(0, int)

    def match_block(block: Array) -> Array:
        squared_distances = compute_squared_distances(block, Z_reference)
        nearest, second = np.partition(squared_distances, 1, axis=1)[:, :2].T
        is_near = MIN_SEPARATION_RATIO**2 * nearest < second - 1e-9
        return np.column_stack([squared_distances.argmin(axis=1), is_near, nearest < 1e-6 * second])

    nearest_indices, is_near, is_equal = map_blocks(match_block, Z, len(Z_reference)).T
    # With few columns, some rows are that near by chance. Unless most rows are near, they must be almost equal.
    indices = np.flatnonzero(is_near if is_near.mean() > 0.5 else is_near & is_equal)
    return indices, nearest_indices[indices]
