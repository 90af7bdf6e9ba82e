"""The graph operation that routes rows through decision trees."""

import numpy as np

from ..._numerics.trees import PackedTrees
from ..._utils.arrays import Array
from .expression import register_operation

FIRST_PASS_LEVELS, LEVELS_PER_PASS = 10, 4  # rows that have reached a leaf are removed after this many tree levels


@register_operation("apply_trees")
def apply_trees(Z: Array, trees: PackedTrees) -> Array:
    """Return the node index of the leaf that each row of `Z` reaches in each tree, of shape (n_rows, n_trees)."""
    roots, feature, threshold, right_offset = trees["roots"], trees["feature"], trees["threshold"], trees["to_right"]
    values = Z.clip(-1e30, 1e30).astype(threshold.dtype).ravel()
    # The paths are ordered by tree, so that consecutive ones read nearby nodes.
    nodes, row_starts = roots.repeat(len(Z)), np.tile(np.arange(0, Z.size, Z.shape[1]), len(roots))
    leaves, active, n_levels = nodes, np.arange(len(nodes)), FIRST_PASS_LEVELS
    while len(active):
        for _ in range(n_levels):  # every index is in range, and mode="wrap" is faster than the default
            value_indices = row_starts + feature.take(nodes, mode="wrap")
            goes_right = values.take(value_indices, mode="wrap") > threshold.take(nodes, mode="wrap")
            nodes += right_offset.take(nodes, mode="wrap") * goes_right + ~goes_right
        leaves[active], n_levels = nodes, LEVELS_PER_PASS
        unfinished = np.flatnonzero(right_offset.take(nodes) > 0)
        nodes, active, row_starts = nodes.take(unfinished), active.take(unfinished), row_starts.take(unfinished)
    return np.ascontiguousarray(leaves.reshape(len(roots), -1).T)
