"""Random slopes: the interaction of one categorical column with other features, for any number of categories."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from ..._numerics.resampling import assign_folds
from ..._utils.arrays import Array
from .._graph.expression import Expression
from .._graph.operations import encode_categories, look_up_rows, make_ones, select_columns, stack_columns, sum_rows
from .encoder import make_membership

MAX_SLOPES = 8
SIGNIFICANCE_LEVEL = 0.02  # of the test that any slope varies between the categories
MIN_GAIN_Z_SCORE = 2.0  # of the decrease in the out-of-fold squared error
N_FOLDS = 10


@dataclass(frozen=True, eq=False)
class SlopeVarianceTest:
    """A score test that a slope varies between categories. It sums z r z' r' over pairs of rows in one category."""

    codes: Array  # the category index of each row
    membership: sparse.csr_array
    Z: Array  # the basis, centred within each category, with 0 in the columns that are not tested
    pair_weights: Array  # per column, the sum of z² z'² over those pairs

    @classmethod
    def from_rows(cls, values: Array, basis: Array, columns: Array, weight: Array) -> Self:
        """Return the test of the `columns` of `basis`, for rows with the category strings `values`."""
        codes = np.unique(values, return_inverse=True)[1]
        membership = make_membership(codes, weight)
        Z = (basis - _average_by_category(membership, basis)[codes]) * np.isin(np.arange(basis.shape[1]), columns)
        return cls(
            codes, membership, Z, np.sum((membership @ Z**2) ** 2 - membership.power(2) @ np.square(Z**2), axis=0)
        )

    def estimate_variances(self, residuals: Array) -> Array:
        """Return moment estimates of the slopes' variances in up to MAX_SLOPES significant columns, and 0 elsewhere."""
        products = self.Z * (residuals - _average_by_category(self.membership, residuals)[self.codes])[:, None]
        null_variances = self.membership.power(2) @ products**2
        observed, expected = np.sum((self.membership @ products) ** 2, axis=0), null_variances.sum(axis=0) + 1e-100
        degrees_of_freedom = expected**2 / (np.sum(null_variances**2, axis=0) + 1e-200)  # Satterthwaite's approximation
        p_values = np.where(
            self.pair_weights > 1e-9, chdtrc(degrees_of_freedom, degrees_of_freedom * observed / expected), 1
        )
        variances = (observed - expected) / np.maximum(self.pair_weights, 1e-9)
        variances[p_values > SIGNIFICANCE_LEVEL / len(p_values)] = 0
        variances[np.argsort(-variances, kind="stable")[MAX_SLOPES:]] = 0
        return variances


@dataclass(frozen=True, eq=False)
class CategorySlopes:
    """One linear function of the basis `columns` per category, shrunk to 0."""

    categories: Array  # sorted
    columns: Array
    coefficients: Array  # of shape (n_categories + 1, 1 + n_columns): intercept first; the last row is for unseen ones

    @classmethod
    def fit(
        cls, values: Array, basis: Array, variances: Array, residuals: Array, weight: Array
    ) -> tuple[Self, Array] | None:
        """Fit to `residuals`, for the category strings `values` and the prior `variances` of the slopes in `basis`.

        Also return each row's out-of-fold prediction. The result is None unless the slopes improve those significantly.
        """
        if not len(columns := np.flatnonzero(variances)):
            return None
        categories, codes = np.unique(values, return_inverse=True)
        membership = make_membership(codes, weight)
        mean_residuals, mean_basis = (
            _average_by_category(membership, array) for array in (residuals, basis[:, columns])
        )
        # The second term is the intercept that cancels the slopes' effect on a category's mean residual.
        intercept_variance = np.mean(mean_residuals**2 + mean_basis**2 @ variances[columns])
        within_variance = np.average((residuals - mean_residuals[codes]) ** 2, weights=weight)
        slope_variance = np.mean((basis[:, columns] - mean_basis[codes]) ** 2, axis=0) @ variances[columns]
        noise_variance = max(within_variance - slope_variance, within_variance / 20)
        penalties = noise_variance / np.r_[max(intercept_variance, noise_variance / 1e6), variances[columns]]
        Z = np.column_stack([np.ones(len(codes)), basis[:, columns]])
        coefficients, oof_predictions = _fit_ridge_per_category(membership, codes, Z, residuals, penalties)
        _, oof_intercepts = _fit_ridge_per_category(membership, codes, Z[:, :1], residuals, penalties[:1])
        gains = weight * ((residuals - oof_intercepts) ** 2 - (residuals - oof_predictions) ** 2)
        if gains.mean() <= MIN_GAIN_Z_SCORE * gains.std() / np.sqrt(len(gains)):
            return None
        return cls(categories, columns, np.pad(coefficients, [(0, 1), (0, 0)])), oof_predictions

    def predict_effects[T: (Expression, Array)](self, values: T, basis: T) -> T:
        """Return the function of each row's category in `values`, at that row of `basis`; 0 for an unseen category."""
        coefficients = look_up_rows(self.coefficients, encode_categories(values, self.categories))
        return sum_rows(coefficients * stack_columns(make_ones(basis), select_columns(basis, self.columns)))


def _fit_ridge_per_category(
    membership: sparse.csr_array, codes: Array, Z: Array, y: Array, penalties: Array
) -> tuple[Array, Array]:
    """Return each category's ridge coefficients of `y` on `Z`, and each row's out-of-fold prediction."""
    products, moments = np.einsum("ij,ik->ijk", Z, Z).reshape(len(Z), -1), Z * y[:, None]

    def fit_coefficients(is_training: Array) -> Array:
        training_membership = membership.multiply(is_training)
        precisions = (training_membership @ products).reshape(-1, Z.shape[1], Z.shape[1]) + np.diag(penalties)
        return np.linalg.solve(precisions, (training_membership @ moments)[:, :, None])[:, :, 0]

    folds, oof_predictions = assign_folds(len(y), N_FOLDS), np.zeros(len(y))
    for is_test in folds == np.arange(N_FOLDS)[:, None]:
        oof_predictions[is_test] = sum_rows(fit_coefficients(~is_test)[codes[is_test]] * Z[is_test])
    return fit_coefficients(np.ones(len(y), bool)), oof_predictions


def _average_by_category(membership: sparse.csr_array, values: Array) -> Array:
    """Return each category's weighted mean of `values`, whose first axis is the rows."""
    return ((membership @ values).T / membership.sum(axis=1)).T
