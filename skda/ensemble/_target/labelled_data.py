"""The target's labelled rows as independent observations: replicates merged, and dependent rows grouped."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..._data.domains import Sample
from ..._data.replicates import find_replicates, find_tight_clusters, merge_groupings
from ..._utils.arrays import Array
from .._arguments import TargetData
from .._calibration.calibrate import CalibrationResult
from .._graph.expression import EvaluationCache, Expression
from .._graph.inputs import GraphInputs
from .._source.encoder import make_membership


@dataclass(frozen=True)
class LabelledTargetData:
    """One row per replicate group, in an order that depends only on the rows' values."""

    inputs: GraphInputs
    # The source's outputs. Predictions are averaged over replicates, and out of sample for duplicates of source rows.
    precomputed: dict[Expression, Array]
    y: Array
    sample_weight: Array
    groups: Array  # rows of one group are held out together
    row_indices: Array  # in X_target
    is_in_source: Array

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array) -> LabelledTargetData:
        if np.array_equal(rows, np.arange(len(self))):
            return self
        precomputed = {expression: values[rows] for expression, values in self.precomputed.items()}
        arrays = (
            array[rows] for array in (self.y, self.sample_weight, self.groups, self.row_indices, self.is_in_source)
        )
        return LabelledTargetData(self.inputs.take_rows(rows), precomputed, *arrays)

    @cached_property
    def cache(self) -> EvaluationCache:
        """Evaluates expressions on these rows, starting from `precomputed`."""
        return EvaluationCache(self.inputs.to_cache() | self.precomputed)

    @cached_property
    def n_groups(self) -> int:
        """The number of distinct `groups`."""
        return len(np.unique(self.groups))


def prepare_labelled_data(target: TargetData, calibration: CalibrationResult) -> tuple[LabelledTargetData, Array]:
    """Return the labelled rows of `target`, of which there must be at least one, with replicates merged.

    Also return, for each of ``target.labelled_indices``, the index in X_target of the row that it was merged into.
    """
    transform, table = calibration.transforms[0], target.parsed_subsample[target.labelled_subsample_indices]
    table = replace(table, numeric_values=transform.column_map.sentinel_detector(table.numeric_values))
    sample = Sample.from_arrays(table.to_finite_array(), np.nan_to_num(target.y))
    order = np.argsort(sample.expand_from_canonical(np.arange(len(sample))), kind="stable")
    inputs, y = calibration.inputs.take_rows(target.labelled_subsample_indices[order]), target.y[order]
    scaler, duplicate_index = transform.source.feature_scaler, transform.source.duplicate_index
    cache, is_in_source = inputs.to_cache(), np.zeros(len(y), bool)
    source_outputs = [candidate.source_predictions for candidate in calibration.transforms]
    precomputed: dict[Expression, Array] = {}
    for outputs in source_outputs:
        precomputed |= {expression: cache[expression] for expression in outputs if expression is not None}
        duplicates, oof_predictions = duplicate_index.find_duplicates(scaler(precomputed[outputs.encoded]))
        precomputed[outputs.predictions][duplicates], is_in_source[duplicates] = oof_predictions, True

    Z = np.hstack([cache[transform.features], cache[transform.target_only_values]])
    Z_source = scaler(precomputed[transform.source_predictions.encoded])
    user_groups = None if target.groups is None else target.groups[order]
    replicates = find_replicates(Z.__getitem__, y, user_groups)
    if duplicate_index.is_consistent_with_chance(replicates, Z_source, require_equal_labels=True):
        replicates = np.arange(len(y))
    retained, codes = np.unique(replicates, return_inverse=True)
    if user_groups is not None:
        groups = merge_groupings(replicates, user_groups)[retained]
    elif duplicate_index.is_consistent_with_chance(groups := find_tight_clusters(Z[retained]), Z_source[retained]):
        groups = np.arange(len(retained))

    row_indices = target.labelled_indices[order]
    weight = target.sample_weight[order]
    labelled = LabelledTargetData(inputs, precomputed, y, weight, np.arange(len(y)), row_indices, is_in_source)[
        retained
    ]
    if len(retained) < len(y):
        averaging = make_membership(codes, 1 / np.bincount(codes)[codes])
        for expression in (outputs.predictions for outputs in source_outputs):
            means = averaging @ precomputed[expression].reshape(len(y), -1)
            labelled.precomputed[expression] = means.reshape(labelled.precomputed[expression].shape)
    labelled = replace(labelled, groups=groups, sample_weight=np.bincount(codes, weight) / np.bincount(codes))
    return labelled, labelled.row_indices[codes][np.argsort(order)]
