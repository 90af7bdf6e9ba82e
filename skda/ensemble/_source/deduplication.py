"""Merge duplicate and replicate source rows, so that leave-one-out errors are not optimistic."""

from dataclasses import replace

import numpy as np

from ..._data.domains import Sample
from ..._data.replicates import find_replicates
from ..._data.scaling import Standardizer
from ..._data.schema import ParsedTable
from ..._utils.arrays import Array

MAX_ADDED_ROWS = 2000  # approximately, by split_chance_duplicates
MIN_REPLICATE_FRACTION = 0.2  # replicates are merged only if that removes this fraction of the rows


def find_distinct_rows(table: ParsedTable, sample: Sample) -> tuple[Array, Array]:
    """Return the indices, in canonical order, of the distinct rows of `table` and ``sample.y``, and their weights."""
    sample = replace(sample, X=table.to_finite_array())
    return sample.get_canonical_indices(), sample.to_canonical().weight


def split_chance_duplicates(table: ParsedTable, rows: Array, weight: Array, raw_weight: Array) -> tuple[Array, Array]:
    """Return the distinct `rows` and their `weight`, with merged rows repeated if their features have other labels too.

    Such duplicates arise by chance, as with counts on few features, and are independent observations. The smallest
    positive `raw_weight`, the weights before merging, counts as one observation.
    """
    unit_weight = raw_weight[raw_weight > 0].min() * weight.sum() / raw_weight.sum()
    if weight.max() < 1.5 * unit_weight:
        return rows, weight
    features = Sample.from_arrays(table[rows].to_finite_array())
    feature_codes = features.expand_from_canonical(np.arange(len(rows))).astype(int)
    has_other_labels = np.bincount(feature_codes)[feature_codes] > 1
    copy_weight = max(unit_weight, weight[has_other_labels].sum() / (has_other_labels.sum() + MAX_ADDED_ROWS))
    copy_counts = np.where(has_other_labels, np.maximum(weight / copy_weight + 0.499, 1), 1).astype(int)
    weight = np.repeat(weight / copy_counts, copy_counts)
    return np.repeat(rows, copy_counts), weight / weight.mean()


def merge_replicates(sample: Sample, scaler: Standardizer) -> tuple[Sample, Array]:
    """Return `sample` with one row of the total weight per replicate group, and the group index of each input row."""
    first_rows = find_replicates(lambda rows: scaler(sample.X[rows]), sample.y)
    retained_indices, groups = np.unique(first_rows, return_inverse=True)
    if len(retained_indices) > (1 - MIN_REPLICATE_FRACTION) * len(sample):
        return sample, np.arange(len(sample))
    weight = np.bincount(groups, sample.weight)
    return replace(sample[retained_indices], weight=weight / weight.mean()), groups
