"""Encode a parsed table as the finite features that the source's learners take."""

from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Self

import numpy as np
from scipy import sparse

from ..._data.schema import ParsedTable
from ..._numerics.resampling import assign_folds
from ..._utils.arrays import Array, Table, make_block_slices
from .._graph.expression import Expression
from .._graph.imputer import GaussianImputer
from .._graph.operations import (
    apply_asinh,
    clip_values,
    encode_categories,
    expand_dims,
    look_up_rows,
    select_columns,
    stack_columns,
)

DAY = 86_400  # seconds
YEAR = 365.25 * DAY
PERIODS = (DAY, 7 * DAY, YEAR)
MIN_CYCLES = 1.5  # in a shorter time span, a cycle cannot be distinguished from a trend
MAX_ONE_HOT_CATEGORIES = 16  # a column with more gets a random effect, and indicators only for frequent categories
MIN_INDICATOR_FREQUENCY = 1 / 32
N_FOLDS = 10  # of target encoding
HEAVY_TAIL_Z_SCORE = 6  # a column is heavy-tailed if a value is this many robust standard deviations from its median


@dataclass(frozen=True)
class CyclicalDateEncoder:
    """Encodes one date column as its time, clipped to the source's range, and a sine and cosine per period."""

    column: int
    min_time: float
    max_time: float
    periods: tuple[float, ...]

    @classmethod
    def fit(cls, column: int, seconds: Array) -> Self:
        """Select the PERIODS that `seconds` span MIN_CYCLES times, in at least 3 of 24 phase bins."""

        def is_observable(period: float) -> bool:
            spans_cycles = np.ptp(seconds) >= MIN_CYCLES * period
            return spans_cycles and len(np.unique(np.floor(24 * (seconds % period) / period))) >= 3

        return cls(column, seconds.min(), seconds.max(), tuple(filter(is_observable, PERIODS)))

    def __call__[T: (Expression, Array)](self, seconds: T) -> list[T]:
        """Return the clipped time of shape (n_rows,), and the sines and the cosines of shape (n_rows, n_periods)."""
        periods = np.array(self.periods)
        angles = 2 * np.pi * (expand_dims(seconds) % periods / periods)
        return [clip_values(seconds, self.min_time, self.max_time), np.sin(angles), np.cos(angles)]


def make_membership(codes: Array, weight: Array) -> sparse.csr_array:
    """Return the matrix of shape (n_categories, n_rows) that has each row's `weight` at its category index."""
    return sparse.csr_array((weight, (codes, np.arange(len(codes)))))


@dataclass(frozen=True, eq=False)
class CategoryEncoder:
    """Maps each category of one column to a row of `encodings`. The last row is for unseen categories."""

    categories: Array  # sorted
    encodings: Array

    @classmethod
    def fit_one_hot(cls, values: Array, weight: Array, min_frequency: float = 0.0) -> Self:
        """Return indicators of the categories of at least `min_frequency`. An unseen one gets their frequencies."""
        categories, codes = np.unique(values, return_inverse=True)
        frequencies = np.bincount(codes, weight) / weight.sum()
        frequent = np.flatnonzero(frequencies >= min_frequency)
        return cls(categories, np.vstack([np.arange(len(categories))[:, None] == frequent, frequencies[frequent]]))

    @classmethod
    def fit_random_effects(cls, values: Array, residuals: Array, weight: Array) -> Self:
        """Return a target encoder: each category's weighted mean of `residuals`, shrunk to 0 as a random effect."""
        categories, codes = np.unique(values, return_inverse=True)
        membership = make_membership(codes, weight)
        category_weight = membership.sum(axis=1)[:, None]
        means, total_variance = membership @ residuals / category_weight, weight @ residuals**2 / weight.sum()
        within = (weight @ (residuals - means[codes]) ** 2 + total_variance) / (len(codes) - len(categories) + 1)
        between = np.maximum(total_variance - within, total_variance / 100)
        effects = means * between / (between + within / category_weight + 1e-300)
        return cls(categories, np.pad(effects, [(0, 1), (0, 0)]))

    def __call__[T: (Expression, Array)](self, values: T) -> T:
        """Return the encoding of each of the strings `values`, of shape (n_rows, encodings.shape[1])."""
        return look_up_rows(self.encodings, encode_categories(values, self.categories))


def encode_out_of_fold(values: Array, residuals: Array, weight: Array) -> Array:
    """Return the random-effect encoding of each of `values`, fitted on the other folds so that no label leaks."""
    encoded, folds = np.zeros(residuals.shape), assign_folds(len(values), N_FOLDS)
    for fold in range(N_FOLDS):
        is_test = folds == fold
        encoder = CategoryEncoder.fit_random_effects(values[~is_test], residuals[~is_test], weight[~is_test])
        encoded[is_test] = encoder(values[is_test])
    return encoded


@dataclass(frozen=True, eq=False)
class AsinhTransform:
    """Applies asinh((x - centre) / width) to the skewed or heavy-tailed `columns`."""

    columns: Array
    centre: Array
    width: Array

    @classmethod
    def make_identity(cls) -> Self:
        """Return the transform of no column."""
        return cls(np.zeros(0, int), np.zeros(0), np.zeros(0))

    @classmethod
    def fit(cls, X: Array) -> Self:
        """Select the columns of `X`. Non-negative right-skewed ones are centred on 0, and others on their median."""
        sorted_values = np.sort(X, axis=0)
        median = sorted_values[len(X) // 2]
        std = 1.25 * abs(X - median).mean(axis=0)
        has_three_values = (np.diff(sorted_values, axis=0) > 0).sum(axis=0) >= 2
        is_skewed = (sorted_values[0] >= 0) & (median < 3 * std) & (X.mean(axis=0) > median + std / 10)
        is_heavy_tailed = abs(sorted_values[[0, -1]] - median).max(axis=0) > HEAVY_TAIL_Z_SCORE * std
        columns = np.flatnonzero(has_three_values & (is_skewed | is_heavy_tailed))
        n_zeros, is_skewed = (sorted_values[:, columns] <= 0).sum(axis=0), is_skewed[columns]
        # The 5th percentile of the positive values.
        small_value = sorted_values[np.minimum(n_zeros + (len(X) - n_zeros) // 20, len(X) - 1), columns]
        return cls(columns, np.where(is_skewed, 0, median[columns]), np.where(is_skewed, small_value, 2 * std[columns]))

    def __call__[T: (Expression, Array)](self, X: T) -> T:
        return apply_asinh(X, self.columns, self.centre, self.width) if len(self.columns) else X


@dataclass(frozen=True, eq=False)
class SourceEncoder:
    """Imputes and flags missing values, compresses heavy tails, and encodes dates and categories."""

    imputer: GaussianImputer
    missing_indicator_columns: Array  # the numeric columns that have missing values in the source
    asinh_transform: AsinhTransform
    date_encoders: list[CyclicalDateEncoder]
    category_encoders: list[CategoryEncoder]

    @property
    def time_span(self) -> float:
        """The range in seconds of the varying date column with the latest mean, or one year if there is none."""
        latest_first = sorted(self.date_encoders, key=lambda encoder: -self.imputer.mean[encoder.column])
        return next(filter(None, (encoder.max_time - encoder.min_time for encoder in latest_first)), YEAR)

    @property
    def time_feature_indices(self) -> list[int]:
        """The index among the features of each date column's clipped time."""
        return [indices[0] for indices in self._list_feature_indices()[: len(self.date_encoders)]]

    @property
    def category_feature_indices(self) -> list[Array]:
        """The indices among the features of each categorical column's encoding."""
        return self._list_feature_indices()[len(self.date_encoders) :]

    @property
    def target_encoded_feature_indices(self) -> list[int]:
        """The indices of the features of all categorical columns that have a random effect."""
        blocks = zip(self.category_encoders, self.category_feature_indices)
        return [
            index for encoder, block in blocks if len(encoder.categories) > MAX_ONE_HOT_CATEGORIES for index in block
        ]

    def _list_feature_indices(self) -> list[Array]:
        """Return the indices among the features of each date column's block, then of each categorical column's."""
        widths = [1 + 2 * len(encoder.periods) for encoder in self.date_encoders]
        widths += [encoder.encodings.shape[1] for encoder in self.category_encoders]
        start = len(self.imputer.mean) - len(self.date_encoders) + len(self.missing_indicator_columns)
        return [np.arange(*bounds) for bounds in pairwise(accumulate(widths, initial=start))]

    def encode_values[T: (Expression, Array)](self, numeric_values: T, imputed_values: T, categories: T) -> T:
        """Return the features: non-date numeric columns, missing indicators, encoded dates and encoded categories."""
        transformed = self.asinh_transform(imputed_values)
        if not (self.date_encoders or self.category_encoders or len(self.missing_indicator_columns)):
            return transformed
        date_columns = [encoder.column for encoder in self.date_encoders]
        blocks = [np.isnan(select_columns(numeric_values, self.missing_indicator_columns))]
        for encoder in self.date_encoders:
            blocks += encoder(select_columns(imputed_values, encoder.column))
        blocks += [encoder(select_columns(categories, index)) for index, encoder in enumerate(self.category_encoders)]
        non_date_columns = np.delete(np.arange(len(self.imputer.mean)), date_columns)
        return stack_columns(select_columns(transformed, non_date_columns), *blocks)

    def __call__(self, table: ParsedTable) -> Table:
        """Return the features of `table`, as a sparse matrix if its numeric values are one."""
        if sparse.issparse(table.numeric_values):
            blocks = make_block_slices(len(table), table.numeric_values.shape[1], min_rows=64)
            return sparse.vstack([sparse.csr_array(self(table[block].to_dense())) for block in blocks], format="csr")
        return self.encode_values(table.numeric_values, self.imputer(table.numeric_values), table.categories)
