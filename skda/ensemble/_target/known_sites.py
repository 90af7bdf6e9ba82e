"""Keep the source's predictions at those of its sites about which the target says nothing."""

import numpy as np

from ..._utils.arrays import Array, group_indices
from .._calibration.transform import TargetTransform
from .._graph.inputs import INPUTS, GraphInputs
from .._graph.model import OutputExpressions
from .._graph.operations import encode_categories, expand_dims, select_where

MAX_Z_SCORE = 5  # a missing value counts as this far from the source's mean


def find_uncorrected_sites(known_sites: Array, target_sites: Array, labelled_sites: Array) -> Array:
    """Return those of the source's `known_sites` to which the target's correction does not apply.

    It applies to the sites that have labels, and to the other sites of the target if several known sites have labels.
    """
    is_shared = len(np.intersect1d(known_sites, labelled_sites)) > 1
    return np.setdiff1d(known_sites, target_sites if is_shared else labelled_sites)


def find_uncalibrated_sites(sites: Array, transform: TargetTransform, inputs: GraphInputs) -> Array:
    """Return those of `sites` whose rows among `inputs`, if any, are as close to the source without the calibration."""
    columns, stats = transform.calibration.changed_columns, transform.source.column_stats
    values = np.array([inputs.numeric_values, transform.calibration(inputs.numeric_values)])[..., columns]
    squares = np.square(((values - stats.mean[columns]) / (stats.std[columns] + 1e-150)).clip(-1e6, 1e6))
    names, site_rows = group_indices(inputs.sites)
    mean_squares = np.array([np.nan_to_num(squares[:, rows], nan=MAX_Z_SCORE**2).mean(axis=1) for rows in site_rows])
    raw, calibrated = abs(np.log(mean_squares + 1e-12)).sum(axis=2).T  # 0 for values that are spread as in the source
    return np.setdiff1d(sites, names[raw >= calibrated])


def select_at_sites(sites: Array, at_sites: OutputExpressions, elsewhere: OutputExpressions) -> OutputExpressions:
    """Return `elsewhere`, but with the predictive distribution of `at_sites` for the rows of the sorted `sites`."""
    if not len(sites):
        return elsewhere
    is_selected = encode_categories(INPUTS.sites, sites) > -1
    return elsewhere._replace(
        mean=select_where(is_selected, at_sites.mean, elsewhere.mean),
        quantile_offsets=select_where(expand_dims(is_selected), at_sites.quantile_offsets, elsewhere.quantile_offsets),
    )
