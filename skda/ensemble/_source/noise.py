"""Heteroscedastic noise: the dependence of the source's residual scale on the features."""

from typing import Self

import numpy as np

from ..._numerics.ridge_path import fit_ridge_path
from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as
from .._graph.expression import Expression
from .._graph.operations import clip_values, make_ones, stack_columns

MIN_ROWS = 50
MAX_RELATIVE_RESIDUAL = 8  # absolute residuals are capped at this multiple of their mean
MIN_RELATIVE_SCALE = 0.3  # predicted scales are floored at this multiple of the mean


def _append_absolute_values[T: (Expression, Array)](Z: T) -> T:
    """Return the columns of `Z` followed by their absolute values."""
    return stack_columns(Z, abs(Z))


@make_stored_record
class FeatureNoiseModel:
    """A ridge regression of absolute residuals on [Z, |Z|], normalised so that its predictions have mean square 1."""

    coefficients: Array = store_as("coefficients")  # empty for homoscedastic noise
    intercept: float = store_as("intercept", default=1.0)
    min_scale: float = store_as("min_scale", default=1.0)
    max_scale: float = store_as("max_scale", default=1.0)

    @classmethod
    def fit(cls, Z: Array, residuals: Array) -> Self:
        """Fit on the standardised rows `Z`. The model is constant unless its leave-one-out gain is 2 std errors."""
        if len(residuals) < MIN_ROWS or not residuals.any() or not Z.size:
            return cls(np.zeros(0))
        Z = _append_absolute_values(Z)
        targets, mean = np.minimum(abs(residuals) / abs(residuals).mean(), MAX_RELATIVE_RESIDUAL), Z.mean(axis=0)
        targets = targets / targets.mean() - 1
        coefficients, loo_predictions = fit_ridge_path(
            (Z - mean).__getitem__, targets[:, None], np.ones(len(Z)), Z.shape[1], np.arange(len(Z))
        )
        gains = targets**2 - (targets - loo_predictions[:, 0]) ** 2
        if gains.mean() <= 2 * gains.std() / np.sqrt(len(gains)):
            return cls(np.zeros(0))
        scales = np.maximum(1 + loo_predictions[:, 0], MIN_RELATIVE_SCALE)
        rms = np.sqrt(np.mean(scales**2))
        min_scale, max_scale = np.quantile(scales, [0.01, 0.99]) / rms
        return cls(coefficients[:, 0] / rms, (1 - mean @ coefficients[:, 0]) / rms, min_scale, max_scale)

    def predict_scale[T: (Expression, Array)](self, Z: T) -> T:
        """Return the relative noise std of each of the standardised rows `Z`, of shape (n_rows,)."""
        if not len(self.coefficients):
            return make_ones(Z)
        scale = _append_absolute_values(Z) @ self.coefficients + self.intercept
        return clip_values(scale, self.min_scale, self.max_scale)
