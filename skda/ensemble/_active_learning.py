"""Select the rows to label, by greedy reduction of the posterior variance."""

import numpy as np
from scipy.linalg.blas import dger

from .._data.scalar_parsing import MISSING_CATEGORY
from .._data.tables import take_rows
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, Table
from ._calibration.transform import TargetTransform
from ._graph.inputs import GraphInputs
from ._graph.model import TargetModel
from ._target.prior_covariance import compute_prior_covariance

MAX_POOL_ROWS = 1500  # a larger pool is subsampled to this many rows, or to twice n_rows if that is more
MAX_SELECTED_ROWS = 2000
NOISE_FRACTION = 0.5  # of the noise variance that is used; the rest is structure that nearby rows share


def select_rows_to_label(
    model: TargetModel, transform: TargetTransform, X_pool: Table, n_rows: int, rng: np.random.Generator
) -> Array:
    """Return the indices of the `n_rows` rows of `X_pool` whose labels most reduce the summed posterior variance."""
    pool = _draw_non_empty_rows(model, X_pool, max(MAX_POOL_ROWS, 2 * n_rows), rng)
    if len(pool) < n_rows:
        raise ValueError(
            f"n_rows={n_rows} exceeds the {len(pool)} rows of X_pool that have a non-missing feature. "
            f"Set n_rows <= {len(pool)}."
        )
    inputs = model.column_map(take_rows(X_pool, pool))
    moments = [_compute_covariance(model, transform, output, inputs) for output in range(model.n_outputs)]
    covariances, noise_variances = map(np.array, zip(*moments))
    scales = np.mean(np.einsum("kii->ki", covariances) + noise_variances, axis=1, keepdims=True)  # equalises outputs
    return pool[select_greedily(covariances / scales[..., None], NOISE_FRACTION * noise_variances / scales, n_rows)]


def _draw_non_empty_rows(model: TargetModel, X: Table, max_rows: int, rng: np.random.Generator) -> Array:
    """Return the indices of at most `max_rows` rows of `X` that have a non-missing feature other than a date."""
    schema = model.column_map.schema
    date_columns = schema.date_indices if len(schema.date_indices) < len(schema.names) else []

    def is_non_empty(inputs: GraphInputs) -> Array:
        values = np.delete(model.column_map.sentinel_detector(inputs.raw_values), date_columns, axis=1)
        return ~np.isnan(values).all(axis=1) | (inputs.categories != MISSING_CATEGORY).any(axis=1)

    rows = draw_stratified_indices(X.shape[0], 10 * max_rows, rng)
    rows = rows[model.map_table(is_non_empty, take_rows(X, rows))]
    return rows[draw_stratified_indices(len(rows), max_rows, rng)]


def select_greedily(covariances: Array, noise_variances: Array, n_rows: int) -> list[int]:
    """Return `n_rows` row indices, each the one whose observation most reduces the trace of `covariances`.

    `covariances` has shape (n_outputs, n_pool, n_pool) and is overwritten. `noise_variances` is (n_outputs, n_pool).
    """
    selected: list[int] = []
    for _ in range(n_rows):
        variances = np.einsum("kii->ki", covariances) + noise_variances
        reductions = (np.einsum("kij,kij->ki", covariances, covariances) / variances).sum(axis=0)
        reductions[selected] = -np.inf
        selected.append(row := int(reductions.argmax()))
        for covariance, variance in zip(covariances, variances):
            column = covariance[row].copy()
            dger(-1 / variance[row], column, column, a=covariance.T, overwrite_a=True)
    return selected


def _compute_covariance(
    model: TargetModel, transform: TargetTransform, output: int, inputs: GraphInputs
) -> tuple[Array, Array]:
    """Return the covariance of `output` between the rows `inputs`, and their noise; the prior's without labels."""
    if f"covariance {output}" in model.graph["outputs"]:
        covariance, noise_variance = model.evaluate_outputs(inputs, f"covariance {output}", f"noise_variance {output}")
        return covariance, noise_variance
    return compute_prior_covariance(transform, output, inputs)
