"""Standardise the source rows and the target rows with one shared mean and scale."""

from typing import Any

import numpy as np

from .._utils.arrays import Array, Table
from .domains import Sample
from .encoding import OneHotTableEncoder
from .scaling import ScaledRows, Standardizer
from .tables import get_column_names, stack_rows
from .validation import as_table, check_weights, reorder_columns


def standardize_jointly(source: Sample, target: Sample) -> tuple[ScaledRows, ScaledRows]:
    """Return the rows of `source` and of `target`, standardised by their pooled moments, without constant columns."""
    X, weight = stack_rows(source.X, target.X), np.concatenate([source.weight, target.weight])
    scaler = Standardizer.fit(X, weight, drop_constant=True)
    return ScaledRows(source.X, source.weight, scaler), ScaledRows(target.X, target.weight, scaler)


def draw_from_both_domains(source: ScaledRows, target: ScaledRows, size: int, rng: np.random.Generator) -> Array:
    """Return at most `size` random standardised rows of `source`, stacked on at most `size` of `target`."""
    return np.vstack([source.draw(size, rng), target.draw(size, rng)])


def scale_table_pair(X: Table, X_target: Table, sample_weight: Any, standardize: bool) -> tuple[ScaledRows, ScaledRows]:
    """Validate the raw tables `X` and `X_target`, and return them encoded by one `OneHotTableEncoder`.

    With `standardize`, both are scaled by their pooled unweighted moments. The rows of `X` get `sample_weight`.
    """
    X, X_target = check_table_pair(X, X_target)
    n_source, pooled = X.shape[0], stack_rows(X, X_target)
    pooled = OneHotTableEncoder.fit(pooled, np.ones(pooled.shape[0]))(pooled)
    scaler = (
        Standardizer.fit(pooled, drop_constant=True) if standardize else Standardizer.make_identity(pooled.shape[1])
    )
    source = ScaledRows(pooled[:n_source], check_weights(sample_weight, n_source), scaler)
    return source, ScaledRows(pooled[n_source:], np.ones(X_target.shape[0]), scaler)


def check_table_pair(X: Table, X_target: Table) -> tuple[Table, Table]:
    """Return `X` and `X_target` as validated raw tables with the same columns, in the order of `X`."""
    X_target = reorder_columns(X_target, get_column_names(X), "X_target")
    X, X_target = as_table(X, "X", numeric=False), as_table(X_target, "X_target", numeric=False)
    if X.shape[1] != X_target.shape[1]:
        raise ValueError(
            f"X has {X.shape[1]} features and X_target has {X_target.shape[1]}. Pass the same columns in both."
        )
    return X, X_target
