"""PRED: the source model's prediction as an additional feature."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import Domains
from .._utils.arrays import Array, Table
from .._utils.parameters import BOOLEAN, NONE, REGRESSOR, make_parameter, with_parameters
from .._utils.public import register_public
from ._source_model import SourceModelRegressor


def append_columns(X: Table, columns: Array) -> Table:
    """Return `X` with `columns` appended on the right, in CSR format if `X` is sparse."""
    return sparse.hstack([X, columns], format="csr") if sparse.issparse(X) else np.hstack([X, columns])


@register_public("skda")
@with_parameters
class PREDRegressor(SourceModelRegressor):
    """PRED: fit a model to the source, add its prediction to the target's features, and fit ``estimator`` to those.

    The default ``estimator`` is `~skda.base.AutoRidge`.

    Attributes
    ----------
    source_estimator_ : regressor
        The clone fitted on the source.
    estimator_ : regressor
        The clone fitted on the labelled target rows: their features, then the source's prediction of each output.
        Absent without a target.

    References
    ----------
    Daumé III, "Frustratingly Easy Domain Adaptation", 2007, which describes it as a baseline.

    Examples
    --------
    >>> from skda import PREDRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = PREDRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.estimator_.n_features_in_ == X.shape[1] + 1
    True
    """

    source_estimator: Any = make_parameter(
        REGRESSOR | NONE,
        "The source model. None uses ``estimator``. To reuse a fitted model, wrap it in ``FrozenEstimator``.",
        default=None,
    )
    residual: bool = make_parameter(
        BOOLEAN,
        """Whether ``estimator`` is fitted on the residuals of the source model, so that with few labels the prediction
        shrinks towards the source model's and not towards a constant. False is the paper's method.""",
        default=True,
    )

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit ``source_estimator_``, then ``estimator_`` on the labelled target rows if there are any."""
        estimator = self._get_base_estimator() if self.source_estimator is None else self.source_estimator
        self.source_estimator_ = self._fit_source_model(estimator, domains, rng)
        if len(target := domains.target):
            source_predictions = self._predict_in_target_units(self.source_estimator_, target.X)
            y = target.y - source_predictions if self.residual else target.y
            self.estimator_ = fit_weighted_clone(
                self._get_base_estimator(), replace(target, X=append_columns(target.X, source_predictions), y=y), rng
            )

    def _predict(self, X: Table) -> Array:
        """Return the predictions for `X`, of shape (n_rows, n_outputs); without ``estimator_``, the source model's."""
        source_predictions = self._predict_in_target_units(self.source_estimator_, X)
        if not hasattr(self, "estimator_"):
            return source_predictions
        target_predictions = predict_2d(self.estimator_, append_columns(X, source_predictions))
        return source_predictions + target_predictions if self.residual else target_predictions
