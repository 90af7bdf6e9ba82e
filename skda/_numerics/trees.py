"""Decision trees as flat arrays over all their nodes."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import DTypeLike

from .._utils.arrays import Array


class PackedTrees(TypedDict):
    """The splits of several trees, in a layout that saved models store.

    The left child of a node is the next node. A leaf has threshold -inf and offset 0, so every row stays in it.
    """

    roots: Array  # the node index of each tree's root
    feature: Array  # the column that each node tests
    threshold: Array  # rows are cast to its dtype before the comparison
    to_right: Array  # the index of the right child minus that of the node


class TreeArrays(NamedTuple):
    """One tree, with its nodes in depth-first order. `right_child` is 0 or negative for a leaf."""

    right_child: Array
    feature: Array
    threshold: Array


def pack_trees(trees: Sequence[TreeArrays], dtype: DTypeLike) -> PackedTrees:
    """Concatenate `trees`. Thresholds are rounded down to `dtype`, so rows of that dtype reach the same leaves."""
    offsets = np.concatenate(
        [np.maximum(tree.right_child.astype(int) - np.arange(len(tree.right_child)), 0) for tree in trees]
    )
    exact_thresholds = np.where(offsets, np.concatenate([tree.threshold for tree in trees]), -np.inf)
    thresholds = exact_thresholds.astype(dtype)
    return {
        "roots": np.cumsum([0] + [len(tree.right_child) for tree in trees[:-1]]),
        "feature": np.concatenate([np.maximum(tree.feature, 0) for tree in trees]).astype(np.uint16),
        "threshold": np.where(thresholds > exact_thresholds, np.nextafter(thresholds, -np.inf), thresholds),
        "to_right": offsets.astype(np.min_scalar_type(offsets.max())),
    }


def pack_booster(booster: Any) -> tuple[PackedTrees, Array, float]:
    """Return the splits, the node values and the intercept of a fitted ``HistGradientBoostingRegressor``."""
    trees = [predictor.nodes for (predictor,) in booster._predictors]
    splits = pack_trees(
        [TreeArrays(tree["right"], tree["feature_idx"], tree["num_threshold"]) for tree in trees], float
    )
    return splits, np.concatenate([tree["value"] for tree in trees]), booster._baseline_prediction.item()
