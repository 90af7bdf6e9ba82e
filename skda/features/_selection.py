"""Feature selection by MMD."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import Domains
from .._data.scaling import Standardizer, is_non_constant
from .._utils.arrays import Array, Table
from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ..base._meta import MetaRegressor
from ..gaussian_process._neural_kernel import NeuralKernelRegressor


@register_public("skda")
@with_parameters
class FeatureSelectionRegressor(MetaRegressor):
    """Drop the features that account for the distance between the domains, then fit ``estimator``.

    It finds the non-negative feature weights of unit norm under which the MMD is greatest. With the linear kernel,
    each is proportional to the square of its feature's shift. It needs no target label. The default ``estimator`` is
    `NeuralKernelRegressor`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        The mask of selected features. At least one non-constant feature is selected.
    shifts_ : ndarray of shape (n_features,)
        Each feature's absolute difference of domain means, divided by its pooled within-domain standard deviation.
    estimator_ : regressor
        The clone fitted on the selected features of all labelled rows.

    References
    ----------
    Uguroglu and Carbonell, "Feature Selection for Transfer Learning", 2011.

    Examples
    --------
    >>> from skda import FeatureSelectionRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, _, _ = make_shift(n_features=3)
    >>> FeatureSelectionRegressor().fit(X, y, X_target=X + [0, 0, 9]).support_
    array([ True,  True, False])
    """

    threshold: float = make_parameter(
        require_float(0, 1, "[]"),
        "A feature is dropped only if its weight exceeds this value. 1 selects all features.",
        default=0.1,
    )
    min_shift: float = make_parameter(
        require_float(0),
        """A feature is dropped only if its shift also exceeds this many standard deviations plus three standard errors.
        The paper has no such condition, and drops a feature even if the domains are almost identical.""",
        default=2.0,
    )

    _requires_numeric_input = True

    def _make_default_estimator(self) -> Any:
        """Return the regressor that is used when ``estimator`` is None."""
        return NeuralKernelRegressor()

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Select the features if there is a target, then fit ``estimator_`` on those columns of the labelled rows."""
        self.support_, sample = np.ones(self.n_features_in_, bool), domains.pool_labelled()
        if domains.has_target:
            self._select_features(domains)
        self.estimator_ = fit_weighted_clone(
            self._get_base_estimator(), replace(sample, X=self._take_selected_columns(sample.X)), rng
        )

    def _select_features(self, domains: Domains) -> None:
        """Set ``shifts_`` and ``support_`` from each feature's mean and standard deviation in the two `domains`."""
        source, X_target = domains.source.drop_zero_weight_rows(), domains.X_target
        source_scaler, target_scaler = Standardizer.fit(source.X, source.weight), Standardizer.fit(X_target)
        lower_mean, upper_mean = np.sort([source_scaler.mean, target_scaler.mean], axis=0)
        mean_differences = np.where(is_non_constant(lower_mean, upper_mean), upper_mean - lower_mean, 0)
        pooled_stds = np.hypot(source_scaler.scale, target_scaler.scale) / np.sqrt(2)
        self.shifts_ = mean_differences / np.maximum(pooled_stds, 1e-6 * mean_differences + 1e-300)
        # The weights are the squared shifts of features standardised over both domains, which are at most 4.
        weights = self.shifts_**2 / (1 + self.shifts_**2 / 4)
        shift_threshold = self.min_shift and self.min_shift + 3 / np.sqrt(X_target.shape[0])
        self.support_ = (weights <= self.threshold * np.linalg.norm(weights)) | (self.shifts_ < shift_threshold)
        if not (self.support_ & (source_scaler.scale > 0)).any():
            self.support_[np.where(source_scaler.scale > 0, self.shifts_, np.inf).argmin()] = True

    def _take_selected_columns(self, X: Table) -> Table:
        """Return the columns of `X` where ``support_`` is True."""
        return X if self.support_.all() else X[:, self.support_]

    def _predict(self, X: Table) -> Array:
        """Return the predictions of ``estimator_`` from the selected columns of `X`, of shape (n_rows, n_outputs)."""
        return predict_2d(self.estimator_, self._take_selected_columns(X))
