"""Prevent leakage in error estimates: group the replicates of a raw table, and drop duplicates across the domains."""

from dataclasses import replace

import numpy as np

from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, Table
from .domains import Domains
from .encoding import OneHotTableEncoder
from .replicates import find_duplicate_rows, find_replicates, find_tight_clusters, merge_groupings
from .scaling import ScaledRows, Standardizer
from .tables import stack_rows

MAX_COLUMNS = 2000


def _standardize_table(X: Table) -> ScaledRows:
    """Return the raw table `X` encoded and standardised, on at most MAX_COLUMNS evenly spaced non-constant columns."""
    weight = np.ones(X.shape[0])
    encoded = OneHotTableEncoder.fit(X, weight, strict=False)(X)
    scaler = Standardizer.fit(encoded, drop_constant=True)
    subset = make_stride_slice(len(scaler.columns), MAX_COLUMNS)
    return ScaledRows(encoded, weight, Standardizer(scaler.mean[subset], scaler.scale[subset], scaler.columns[subset]))


def find_cv_groups(X: Table, y: Array, user_groups: Array | None = None) -> Array:
    """Return the cross-validation group of each labelled row of `X`, as the index of the group's first row.

    A group joins replicates with the rows of one of `user_groups` or, if that is None, of one tight cluster.
    """
    if len(y) < 3:
        return np.arange(len(y)) if user_groups is None else merge_groupings(user_groups)
    rows = _standardize_table(X if X.shape[1:] else X[:, None])
    replicate_groups = find_replicates(rows.__getitem__, y.reshape(len(y), -1))
    return merge_groupings(replicate_groups, find_tight_clusters(rows[:]) if user_groups is None else user_groups)


def drop_source_duplicates(domains: Domains) -> Domains:
    """Return `domains` without the source rows that labelled target rows duplicate, which would leak into their errors.

    No row is dropped if the duplicates have half or more of the source's weight.
    """
    source, n_labelled = domains.source, len(domains.target)
    if not n_labelled:
        return domains
    rows = _standardize_table(stack_rows(source.X, domains.target.X))
    sketches = rows.map(lambda Z: Z @ np.random.default_rng(0).normal(size=(Z.shape[1], min(Z.shape[1] + 4, 24))))
    _, duplicate_indices = find_duplicate_rows(sketches[-n_labelled:], sketches[:-n_labelled])
    if not len(duplicate_indices) or source.weight[duplicate_indices].sum() >= source.weight.sum() / 2:
        return domains
    return replace(domains, source=source.drop_rows(duplicate_indices))
