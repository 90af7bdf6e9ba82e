"""A linear model whose coefficients are shrunk towards the source's."""

import numpy as np

from .._data.domains import Domains, Sample
from .._data.scaling import Standardizer
from .._numerics.resampling import draw_stratified_indices
from .._numerics.ridge_path import GramSpectrum, fit_ridge_path
from .._utils.arrays import Array, Table, make_block_slices
from .._utils.parameters import NONE, POSITIVE, make_parameter, with_parameters
from .._utils.public import register_public
from ._source_model import SourceModelRegressor

MAX_VALIDATION_ROWS = 4000  # target rows whose leave-one-out errors select the penalty


@register_public("skda")
@with_parameters
class RegularTransferRegressor(SourceModelRegressor):
    """Ridge regression on the target, with its coefficients shrunk towards the source's instead of towards zero.

    It minimises Σ_target (y - a - x·β)² + ``alpha`` ‖β - β_source‖², which is the source's model plus a ridge
    regression on its residuals. So ``estimator``, the source's model, need not be linear; the change always is.
    The default ``estimator`` is `~skda.base.AutoRidge`. To reuse a fitted model, wrap it in ``FrozenEstimator``.

    Attributes
    ----------
    estimator_ : regressor
        The clone fitted on the source.
    coef_change_ : ndarray of shape (n_outputs, n_features)
        β - β_source, in raw units. β_source includes ``label_gain_``.
    intercept_change_ : ndarray of shape (n_outputs,)
        The change of the intercept a, which is not penalised.

    References
    ----------
    Chelba and Acero, "Adaptation of Maximum Entropy Capitalizer: Little Data Can Help a Lot", 2004.

    Examples
    --------
    >>> from skda import RegularTransferRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = RegularTransferRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.score(X_target[20:], y_target[20:]) > 0.5
    True
    """

    alpha: float | None = make_parameter(
        POSITIVE | NONE,
        "The penalty, on features standardised over both domains. None minimises the leave-one-out error.",
        default=None,
    )

    _max_features = 10_000

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit ``estimator_`` on the source, then a ridge regression on its residuals at the labelled target rows."""
        self.estimator_ = self._fit_source_model(self._get_base_estimator(), domains, rng)
        if not len(domains.target):
            return
        pooled, target = domains.pool_labelled().drop_zero_weight_rows(), domains.target.to_canonical()
        residuals = target.y - self._predict_in_target_units(self.estimator_, target.X)
        target_scaler = Standardizer.fit(target.X, target.weight)
        pooled_std = Standardizer.fit(pooled.X, pooled.weight).scale
        feature_scaler = Standardizer(target_scaler.mean, pooled_std, target_scaler.columns)
        mean_residual = np.average(residuals, axis=0, weights=target.weight)
        centred_sample = Sample.from_arrays(target.X, residuals - mean_residual, target.weight)
        coefficients = self._fit_ridge_coefficients(feature_scaler, centred_sample, rng)
        self.coef_change_ = coefficients.T * feature_scaler.inverse_scale
        self.intercept_change_ = mean_residual - self.coef_change_ @ feature_scaler.mean

    def _fit_ridge_coefficients(self, feature_scaler: Standardizer, sample: Sample, rng: np.random.Generator) -> Array:
        """Return the ridge coefficients of the centred ``sample.y`` on ``feature_scaler(sample.X)``.

        Their shape is (n_features, n_outputs). The penalty is ``alpha``; if None, leave-one-out error selects it.
        """

        def get_scaled_rows(index: Array | slice) -> Array:
            return feature_scaler(sample.X[index])

        y, weight, n_features = sample.y, sample.weight, sample.X.shape[1]
        if self.alpha is None:
            validation_indices = draw_stratified_indices(len(y), MAX_VALIDATION_ROWS, rng)
            return fit_ridge_path(get_scaled_rows, y, weight, n_features, validation_indices)[0]
        spectrum = GramSpectrum.from_rows(get_scaled_rows, weight, n_features)
        blocks = make_block_slices(len(y), n_features)
        cross_moments = np.sum([(weight[rows, None] * y[rows]).T @ get_scaled_rows(rows) for rows in blocks], axis=0)
        return np.column_stack([spectrum.solve_ridge(moment, self.alpha) for moment in cross_moments])

    def _predict(self, X: Table) -> Array:
        """Return the source model's predictions for `X` plus the linear correction, of shape (n_rows, n_outputs)."""
        predictions = self._predict_in_target_units(self.estimator_, X)
        if hasattr(self, "coef_change_"):
            predictions = predictions + self.intercept_change_ + X @ self.coef_change_.T
        return predictions
