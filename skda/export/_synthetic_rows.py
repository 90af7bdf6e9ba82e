"""Sample synthetic rows near those of X_pool. The teacher's predictions for them are the student's training set."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.neighbors import NearestNeighbors

from .._data.columns import factorize_column
from .._data.schema import Schema
from .._data.sentinels import SentinelDetector
from .._data.tables import as_frame, is_frame
from .._utils.arrays import Array, Table

N_NEIGHBORS = 8
MAX_DISCRETE_VALUES = 12  # an integer column with at most this many distinct values is sampled like a categorical one
RANDOM_ROW_FRACTION = 0.1  # of the discrete values are copied from a random row, so that all combinations occur
NEIGHBOR_FRACTION = 0.3  # of the discrete values are copied from the neighbour
MAX_OVERSAMPLED_FRACTION = 0.05  # of a column's values are drawn uniformly from its categories, or set to missing
MIN_NOISE_SCALE = 0.02  # the noise scale is log-uniform between this and 1, relative to the difference to the neighbour
N_RANDOM_STEPS, MAX_STEP_SCALE = 4, 0.3  # Gaussian steps along the difference to a random row, relative to it
CROSSOVER_FRACTION = 0.5  # of the rows take their mostly zero columns from two parent rows


@dataclass(frozen=True, eq=False)
class SyntheticRowSampler:
    """A generator of rows that are distributed like those of `table`."""

    table: Table  # a DataFrame or a dense array
    schema: Schema
    raw_values: Array  # the numeric columns of table, including sentinels
    sentinel_detector: SentinelDetector

    @classmethod
    def from_table(cls, table: Table, schema: Schema) -> Self:
        """Parse `table` with `schema`, and detect the missing-value sentinels of its numeric columns."""
        raw_values = schema.parse_table(table).to_dense().numeric_values
        return cls(table, schema, raw_values, SentinelDetector.fit(raw_values))

    @cached_property
    def numeric_values(self) -> Array:
        """``raw_values`` with each sentinel replaced by NaN."""
        return self.sentinel_detector(self.raw_values)

    def sample_rows(self, n_rows: int, n_test: int, rng: np.random.Generator) -> Table:
        """Return `n_rows` rows in the format of ``table``: base rows, perturbed towards a neighbour and at random.

        The first `n_test` rows of ``table`` are never base rows. They only contribute their categories and their
        representations of a missing value.
        """
        train_values = self.numeric_values[n_test:]
        base_rows, neighbors = rng.permutation(n_rows) % len(train_values), _find_neighbors(train_values)
        neighbor_rows = neighbors[base_rows, rng.integers(neighbors.shape[1], size=n_rows)]
        continuous = np.flatnonzero(list(map(_is_continuous, self.numeric_values.T)))
        numeric_index_by_column = {self.schema.numeric_indices[k]: k for k in continuous}
        perturbed = dict(zip(continuous, _perturb_rows(train_values[:, continuous], base_rows, neighbor_rows, rng).T))
        oversampled_fraction = min(MAX_OVERSAMPLED_FRACTION, 1 / len(self.schema.names))

        def sample_column(column_index: int, values: Any) -> Any:
            uniform, is_oversampled = rng.random(n_rows), rng.random(n_rows) < oversampled_fraction
            if (k := numeric_index_by_column.get(column_index)) is not None:
                missing_markers = self.raw_values[np.isnan(self.numeric_values[:, k]), k]  # NaN or a sentinel
                if not len(missing_markers):
                    return perturbed[k]
                is_missing = is_oversampled | np.isnan(perturbed[k])
                return np.where(is_missing, rng.choice(missing_markers, n_rows), perturbed[k])
            donor_rows = np.select(
                [uniform < RANDOM_ROW_FRACTION, uniform > 1 - NEIGHBOR_FRACTION],
                [rng.permutation(base_rows), neighbor_rows],
                base_rows,
            )
            first_occurrences = np.unique(factorize_column(values)[1], return_index=True)[1]
            return values[np.where(is_oversampled, rng.choice(first_occurrences, n_rows), n_test + donor_rows)]

        if not is_frame(self.table):
            columns = [sample_column(index, values) for index, values in enumerate(self.table.T)]
            return np.array(columns, float if self.table.dtype.kind in "fiub" else object).T
        frame = as_frame(self.table)
        columns = [sample_column(index, values) for index, values in enumerate(frame.iter_columns())]
        columns = [nw.maybe_reset_index(column) if isinstance(column, nw.Series) else column for column in columns]
        return nw.from_dict(dict(zip(frame.columns, columns)), backend=frame.implementation).to_native()


def _find_neighbors(X: Array) -> Array:
    """Return the indices of the N_NEIGHBORS nearest other rows of each row of `X`, standardised and mean-imputed."""
    values = np.ma.masked_invalid(np.column_stack([X, np.zeros(len(X))]))
    Z = ((values - values.mean(axis=0)) / values.std(axis=0)).filled(0)
    return NearestNeighbors(n_neighbors=N_NEIGHBORS, algorithm="brute").fit(Z).kneighbors(return_distance=False)


def _is_continuous(column: Array) -> bool:
    """Return whether `column` has a non-integer value or over MAX_DISCRETE_VALUES distinct values, ignoring NaN."""
    values = np.unique(column[~np.isnan(column)])
    return len(values) > MAX_DISCRETE_VALUES or bool((values % 1).any())


def _perturb_rows(X: Array, base_rows: Array, neighbor_rows: Array, rng: np.random.Generator) -> Array:
    """Return X[base_rows] plus random multiples of its differences to X[neighbor_rows] and to random rows.

    Differences between rows make the perturbation scale-equivariant, and preserve a zero that the rows share.
    """
    n_rows, base = len(base_rows), X[base_rows]
    noise = MIN_NOISE_SCALE ** rng.random((n_rows, 1)) * rng.standard_normal(base.shape, np.float32)
    perturbed = base + (rng.uniform(-0.5, 1, (n_rows, 1)) + noise) * np.nan_to_num(X[neighbor_rows] - base)
    step_scale = MAX_STEP_SCALE * rng.integers(3, size=(n_rows, 1)) / 2  # 0 for a third of the rows
    for _ in range(N_RANDOM_STEPS):
        perturbed += step_scale * rng.normal(size=(n_rows, 1)) * np.nan_to_num(X[rng.permutation(base_rows)] - base)
    # In sparse columns, such as mixture components or word counts, the non-zero values of a new row have the usual
    # magnitude, whereas the steps above produce small ones. Uniform crossover of two rows preserves the magnitude.
    crossover_rows = np.flatnonzero(rng.random(n_rows) < CROSSOVER_FRACTION)
    sparse_columns = np.flatnonzero(np.mean(X == 0, axis=0) > 0.5)
    shape = len(crossover_rows), len(sparse_columns)
    parents = np.where(
        rng.random(shape) < 0.5, base_rows[crossover_rows, None], rng.permutation(base_rows)[crossover_rows, None]
    )
    jitter = rng.lognormal(0, MAX_STEP_SCALE, shape)
    perturbed[np.ix_(crossover_rows, sparse_columns)] = X[parents, sparse_columns] * jitter
    # Clip each column to its range extended by its width on both sides. A non-negative column stays non-negative, and
    # an integer column is rounded.
    low, high = np.fmin.reduce(X), np.fmax.reduce(X)
    lower_bound = np.where(low >= 0, np.maximum(2 * low - high, low / 2), 2 * low - high)
    is_integer = ~np.nan_to_num(X % 1).any(axis=0)
    perturbed = np.clip(perturbed, np.where(is_integer, np.ceil(lower_bound), lower_bound), 2 * high - low)
    return np.where(is_integer, perturbed.round(), perturbed)
