"""Ridge regression with an automatically selected penalty, in time linear in the number of rows."""

from dataclasses import replace

import numpy as np

from .._data.domains import Domains
from .._data.scaling import Standardizer
from .._numerics.resampling import draw_stratified_indices
from .._numerics.ridge_path import fit_ridge_path
from .._utils.arrays import Array, Table, map_blocks
from .._utils.parameters import BOOLEAN, make_parameter, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ._estimator import TransferRegressor


@register_public("skda.base")
@with_parameters
class AutoRidge(TransferRegressor):
    """Ridge regression on standardised features, with the penalty that minimises the leave-one-out error.

    It is fitted on the pooled source rows and labelled target rows. It is the default base estimator of the methods
    that need a fast or a linear one.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_features)
        The coefficients, in the original units of the features.
    """

    standardize: bool = make_parameter(BOOLEAN, "Whether to scale the features, or only to centre them.", default=True)

    _max_features = 10_000

    _feature_scaler: Standardizer = store_as("feature_scaler", init=False)
    _label_mean: Array = store_as("label_mean", init=False)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit on all labelled rows of `domains`, selecting the penalty on at most 4000 of them."""
        sample = domains.to_canonical().pool_labelled()
        self._feature_scaler = Standardizer.fit(sample.X, sample.weight)
        if not self.standardize:
            self._feature_scaler = replace(self._feature_scaler, scale=np.sign(self._feature_scaler.scale))
        self._label_mean = np.average(sample.y, axis=0, weights=sample.weight)
        coefficients, _ = fit_ridge_path(
            lambda rows: self._feature_scaler(sample.X[rows]),
            sample.y - self._label_mean,
            sample.weight,
            sample.X.shape[1],
            draw_stratified_indices(len(sample), 4000, rng),
        )
        self.coef_ = coefficients.T * self._feature_scaler.inverse_scale

    def _predict(self, X: Table) -> Array:
        """Return the linear predictions for `X`, of shape (n_rows, n_outputs)."""
        return self._label_mean + map_blocks(
            lambda block: self._feature_scaler(block) @ (self.coef_ * self._feature_scaler.scale).T, X
        )
