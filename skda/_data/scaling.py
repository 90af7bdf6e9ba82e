"""Column standardisation, which converts a sparse matrix to dense form only one block of rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, Table, make_block_slices, map_blocks
from .._utils.public import register_public
from .._utils.serialization import make_stored_record, store_as
from .tables import compute_column_extremes

# With up to this many columns a model can learn a scale for each, so they are not whitened or adjusted for kurtosis.
MAX_UNADJUSTED_COLUMNS = 16
KURTOSIS_THRESHOLD = 6  # twice the kurtosis of the normal distribution


def is_non_constant(low: Array, high: Array) -> Array:
    """Return whether each column's maximum `high` exceeds its minimum `low` by more than rounding error."""
    return high - low > 4 * np.spacing(np.maximum(abs(low), abs(high)))


@register_public("skda.base")
@make_stored_record
class Standardizer:
    """The map ``(X[:, columns] - mean) / scale``. A constant column has scale 0, and maps to 0."""

    mean: Array = store_as("mean")
    scale: Array = store_as("scale")
    columns: Array = store_as("columns")

    @classmethod
    def fit(
        cls, X: Table, weight: Array | None = None, *, drop_constant: bool = False, column_extremes: Array | None = None
    ) -> Self:
        """Return the standardizer with the weighted mean and standard deviation of each column of `X`.

        `drop_constant` omits constant columns. `column_extremes` is ``compute_column_extremes(X)``, if precomputed.
        """
        probabilities = np.full(X.shape[0], 1 / X.shape[0]) if weight is None else weight / weight.sum()
        column_extremes = np.array(compute_column_extremes(X)) if column_extremes is None else column_extremes
        if sparse.issparse(X):
            mean, variance = mean_variance_axis(X.astype(float, copy=False), axis=0, weights=probabilities)
        else:
            mean, variance = _compute_dense_moments(X, probabilities, column_extremes[0])
        return cls.from_moments(mean, variance, column_extremes, drop_constant=drop_constant)

    @classmethod
    def from_moments(cls, mean: Array, variance: Array, column_extremes: Array, *, drop_constant: bool = False) -> Self:
        """Return the standardizer for columns with this `mean`, `variance` and (minimum, maximum) `column_extremes`.

        `drop_constant` omits constant columns, but keeps the first if all are constant.
        """
        scale = np.where(is_non_constant(*column_extremes), np.sqrt(np.maximum(variance, 0)), 0.0)
        if not np.isfinite(scale).all():
            raise ValueError(
                f"X or y contains values of magnitude {np.nanmax(np.abs(column_extremes)):.3g}, whose squares "
                "overflow. Rescale them to below 1e150."
            )
        columns = np.arange(len(mean))
        if drop_constant:
            columns = columns[scale > 0] if scale.any() else columns[:1]
        return cls(mean[columns], scale[columns], columns)

    @classmethod
    def fit_kurtosis_adjusted(cls, X: Table, weight: Array) -> Self:
        """Return a standardizer of the non-constant columns, with scale std * sqrt(max(kurtosis / threshold, 1)).

        The standard deviation of a mostly zero column, such as a rare word's count, is far below its non-zero values,
        which would then dominate all other columns. Up to MAX_UNADJUSTED_COLUMNS columns are scaled by std alone.
        """
        scaler = cls.fit(X, weight, drop_constant=True)
        if len(scaler.columns) <= MAX_UNADJUSTED_COLUMNS:
            return scaler
        kurtosis = scaler._compute_kurtosis(X, weight / weight.sum())
        return replace(scaler, scale=scaler.scale * np.sqrt(np.maximum(kurtosis / KURTOSIS_THRESHOLD, 1)))

    def _compute_kurtosis(self, X: Table, probabilities: Array) -> Array:
        """Return the mean fourth power of each standardised column of `X`, under the row `probabilities`."""
        if not sparse.issparse(X):
            blocks = make_block_slices(*X.shape)
            return np.sum([probabilities[rows] @ np.square(self(X[rows]) ** 2) for rows in blocks], axis=0)
        X, zero_powers = X[:, self.columns].tocoo(), (self.mean * self.inverse_scale) ** 4
        stored_powers = ((X.data - self.mean[X.col]) * self.inverse_scale[X.col]) ** 4
        corrections = probabilities[X.row] * (stored_powers - zero_powers[X.col])
        return zero_powers + np.bincount(X.col, corrections, len(self.columns))

    @classmethod
    def make_identity(cls, n_features: int) -> Self:
        """Return the standardizer with mean 0 and scale 1 for `n_features` columns."""
        return cls(np.zeros(n_features), np.ones(n_features), np.arange(n_features))

    @property
    def inverse_scale(self) -> Array:
        """1 / scale, and 0 for constant columns."""
        return 1 / np.where(self.scale > 0, self.scale, np.inf)

    def __call__(self, X: Table, dtype: DTypeLike = float) -> Array:
        X = X if X.shape[1] == len(self.columns) else X[:, self.columns]
        Z, inverse_scale = np.empty(X.shape, dtype), self.inverse_scale
        if not sparse.issparse(X):
            return np.multiply(np.subtract(X, self.mean, out=Z if Z.dtype == float else None), inverse_scale, out=Z)
        X = X.tocoo()
        Z[:] = -self.mean * inverse_scale
        Z[X.row, X.col] = (X.data - self.mean[X.col]) * inverse_scale[X.col]
        return Z

    def inverse_transform(self, Z: Array) -> Array:
        """Return the standardised values `Z` in their original units: ``Z * scale + mean``."""
        return Z * self.scale + self.mean


def _compute_dense_moments(X: Array, probabilities: Array, column_minima: Array) -> tuple[Array, Array]:
    """Return each column's mean and variance under the row `probabilities`.

    The sums are taken relative to `column_minima`, for accuracy. They use einsum, because BLAS threads busy-wait after
    a matrix product and slow the training that follows.
    """

    def sum_offsets(rows: slice) -> Array:
        return np.einsum("i,ij", probabilities[rows], X[rows] - column_minima)

    def sum_squared_deviations(rows: slice) -> Array:
        centred = X[rows] - mean
        return np.einsum("i,ij", probabilities[rows], np.square(centred, out=centred))

    mean = column_minima + np.sum([sum_offsets(rows) for rows in make_block_slices(*X.shape)], axis=0)
    return mean, np.sum([sum_squared_deviations(rows) for rows in make_block_slices(*X.shape)], axis=0)


@register_public("skda.reweighting")
@dataclass(frozen=True)
class ScaledRows:
    """Weighted rows that are standardised on access: ``rows[indices]`` returns them as a dense array."""

    X: Table
    weight: Array
    standardizer: Standardizer

    @property
    def share(self) -> Array:
        """The row weights, normalised to sum to 1."""
        return self.weight / self.weight.sum()

    def __len__(self) -> int:
        return len(self.weight)

    def __getitem__(self, rows: Array | slice) -> Array:
        return self.standardizer(self.X[rows])

    def draw(self, size: int, rng: np.random.Generator) -> Array:
        """Return at most ``size`` standardised rows, drawn without replacement and regardless of their weights."""
        return self[draw_stratified_indices(len(self), size, rng)]

    def subset(self, size: int, rng: np.random.Generator) -> ScaledRows:
        """Return at most ``size`` rows, drawn as by `draw`, as `ScaledRows` that keep their weights."""
        indices = draw_stratified_indices(len(self), size, rng)
        return ScaledRows(self.X[indices], self.weight[indices], self.standardizer)

    def map(self, function: Callable[[Array], Array], width: int = 0) -> Array:
        """Return ``function(self[:])``, computed in blocks of rows. ``function`` allocates ``width`` floats per row."""
        return map_blocks(lambda block: function(self.standardizer(block)), self.X, width, min_rows=256)

    def mean(self, function: Callable[[Array], Array], width: int = 0) -> Array:
        """Return the weighted mean of the rows of ``function(self[:])``, computed in blocks as by `map`."""
        probabilities, blocks = self.share, make_block_slices(len(self), max(width, self.X.shape[1]), min_rows=256)
        return np.sum([probabilities[rows] @ function(self[rows]) for rows in blocks], axis=0)

    def second_moment(self, centre: Array | float = 0.0) -> Array:
        """Return the weighted mean of the outer product (z - centre)(z - centre)' over the standardised rows z."""
        n_columns = len(self.standardizer.columns)
        sqrt_weight, result = np.sqrt(self.weight / self.weight.max())[:, None], np.zeros((n_columns, n_columns))
        for rows in make_block_slices(len(self), n_columns, min_rows=2048):
            Z = self[rows]
            if np.any(centre):
                Z -= centre
            if sqrt_weight[rows].min() < 1:
                Z *= sqrt_weight[rows]
            result += Z.T @ Z
        return result / np.sum(sqrt_weight**2)
