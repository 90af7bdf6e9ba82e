"""Features that are fitted to the source's labels: the level along each date column, and each category's slopes.

The learners are trained on their out-of-fold values.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from ..._data.domains import Sample
from ..._data.scaling import Standardizer
from ..._numerics.resampling import draw_stratified_indices
from ..._utils.arrays import Array
from .._graph.expression import Expression
from .._graph.operations import apply_standardizer, clip_values, make_ones, select_columns, stack_columns
from .category_slopes import CategorySlopes, SlopeVarianceTest
from .encoder import SourceEncoder
from .labels import BoxCox, transform_labels
from .preparation import compute_ridge_residuals
from .trend import Trend

MAX_DATE_CORRELATION = 0.98
MAX_SLOPE_CANDIDATES = 100
MIN_TEST_ROWS, MAX_TEST_ELEMENTS = 2000, 3 * 10**7  # limit the rows on which random slopes are tested for
MAX_Z_SCORE = 4  # standardised features are clipped to this


class DateTrend(NamedTuple):
    """The trend of one output along one numeric column."""

    column: int
    output: int
    trend: Trend


@dataclass(frozen=True, eq=False)
class DerivedFeatures:
    """The fitted trends and random slopes."""

    label_transforms: list[BoxCox]
    trends: list[DateTrend]
    basis_scaler: Standardizer  # selects and scales the encoded columns that may have random slopes
    slopes: list[tuple[int, CategorySlopes]]  # each with its categorical column

    @classmethod
    def fit(
        cls,
        sample: Sample,
        categories: Array,
        encoder: SourceEncoder,
        label_transforms: list[BoxCox],
        rng: np.random.Generator,
    ) -> tuple[Self, list[Array]]:
        """Fit on the rows ``sample.X``, which `encoder` encoded. Also return each feature's out-of-fold values."""
        sample = replace(sample, y=transform_labels(label_transforms, sample.y))
        trends, levels = _fit_trends(sample, encoder, rng)
        scaler, slopes, effects = _fit_slopes(sample, levels, categories, encoder, rng)
        return cls(label_transforms, trends, scaler, slopes), levels + effects

    def build_columns(self, encoded: Expression, values: Expression, categories: Expression) -> Iterator[Expression]:
        """Yield each feature for the `encoded` rows, which have the imputed numeric `values` and the `categories`."""
        for column, _, trend in self.trends:
            yield trend.predict_level(select_columns(values, column))
        basis = clip_values(apply_standardizer(encoded, self.basis_scaler), -MAX_Z_SCORE, MAX_Z_SCORE)
        for column, slopes in self.slopes:
            yield slopes.predict_effects(select_columns(categories, column), basis)

    def build_extrapolation(self, values: Expression, predictions: Expression, weights: Array) -> Expression:
        """Return what the trends add outside the source's period, in label units, of shape (n_rows, n_outputs).

        `predictions` and `weights` are the learners'. The inverse label transform is linearised at their mean.
        """
        changes = [0 * make_ones(values)] * len(self.label_transforms)
        for column, output, trend in self.trends:
            mean = select_columns(predictions, output) @ weights[:, output]
            derivative = self.label_transforms[output].compute_inverse_derivative(mean)
            changes[output] = changes[output] + derivative * trend.predict_extrapolation(select_columns(values, column))
        return stack_columns(*changes)


def _fit_trends(
    sample: Sample, encoder: SourceEncoder, rng: np.random.Generator
) -> tuple[list[DateTrend], list[Array]]:
    """Return the significant trends of `sample` and their out-of-fold levels. Of collinear dates, the first is used."""
    if not encoder.date_encoders:
        return [], []
    indices, trends, levels = np.array(encoder.time_feature_indices), [], []
    times = Standardizer.fit(sample.X[:, indices])(sample.X[:, indices])
    is_redundant = np.tril(abs(times.T @ times) > MAX_DATE_CORRELATION * len(times), -1).any(axis=1)
    for dates, index in compress(zip(encoder.date_encoders, indices), ~is_redundant):
        covariates = np.delete(sample.X, [index, *indices[is_redundant]], axis=1)
        for output, label in enumerate(sample.y.T):
            if fit := Trend.fit(sample.X[:, index], covariates, label, sample.weight, rng):
                trends.append(DateTrend(dates.column, output, fit[0]))
                levels.append(fit[1])
    return trends, levels


def _fit_slopes(
    sample: Sample, levels: list[Array], categories: Array, encoder: SourceEncoder, rng: np.random.Generator
) -> tuple[Standardizer, list[tuple[int, CategorySlopes]], list[Array]]:
    """Return the basis, the significant random slopes and their out-of-fold effects, given the trends' `levels`."""
    if not encoder.category_encoders:
        return Standardizer.make_identity(0), [], []
    # Residuals of the out-of-fold target encodings would leak each row's label into its slopes.
    covariates = np.column_stack([np.delete(sample.X, encoder.target_encoded_feature_indices, axis=1), *levels])
    labels = Standardizer.fit(sample.y, sample.weight)(sample.y)
    residuals = compute_ridge_residuals(covariates, labels, sample.weight)
    scaler, slopes, effects = _select_slope_candidates(sample.X, residuals, sample.weight), [], []
    basis = scaler(sample.X).clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    n_tests = categories.shape[1] * labels.shape[1] * basis.shape[1]
    rows = draw_stratified_indices(len(sample), max(MIN_TEST_ROWS, MAX_TEST_ELEMENTS // n_tests), rng)
    for column, own_features in enumerate(encoder.category_feature_indices):
        values, candidates = categories[:, column], np.flatnonzero(~np.isin(scaler.columns, own_features))
        test = SlopeVarianceTest.from_rows(values[rows], basis[rows], candidates, sample.weight[rows])
        for output_residuals in residuals.T:
            variances = test.estimate_variances(output_residuals[rows])
            if fit := CategorySlopes.fit(values, basis, variances, output_residuals, sample.weight):
                slopes.append((column, fit[0]))
                effects.append(fit[1])
                output_residuals -= fit[1]
    return scaler, slopes, effects


def _select_slope_candidates(X: Array, residuals: Array, weight: Array) -> Standardizer:
    """Return the standardizer of the columns of `X` whose squares covary most with the squared `residuals`."""
    scaler = Standardizer.fit(X, weight, drop_constant=True)
    squares = np.sum(residuals**2 / (np.mean(residuals**2, axis=0) + 1e-300), axis=1)
    covariances = (squares - squares.mean()) @ np.minimum(scaler(X) ** 2, MAX_Z_SCORE**2)
    best = np.sort(np.argsort(-covariances, kind="stable")[:MAX_SLOPE_CANDIDATES])
    return Standardizer(scaler.mean[best], scaler.scale[best], scaler.columns[best])
