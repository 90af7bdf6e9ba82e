"""The base class of the methods that fit a model on the source, and correct its predictions on the target."""

from typing import Any

import numpy as np

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import Domains
from .._data.scaling import Standardizer
from .._utils.arrays import Array, Table
from .._utils.parameters import with_parameters
from ..base._calibration import CalibratingRegressor
from ..base._meta import MetaRegressor
from ..base._ridge import AutoRidge


@with_parameters
class SourceModelRegressor(CalibratingRegressor, MetaRegressor):
    """Base class of the meta-estimators that use a source model's predictions, calibrated to the target's units."""

    _requires_numeric_input = True
    _needs_target_labels = True

    def _make_default_estimator(self) -> Any:
        """Return the regressor that is used when ``estimator`` is None."""
        return AutoRidge()

    def _fit_source_model(self, estimator: Any, domains: Domains, rng: np.random.Generator) -> Any:
        """Return a clone of `estimator` fitted on ``domains.source``.

        If ``calibrate`` is True, set ``label_offset_`` and ``label_gain_`` from its predictions of the target labels.
        """
        source, model = domains.source, fit_weighted_clone(estimator, domains.source, rng)
        if self._should_calibrate(domains):
            target = domains.target.to_canonical()
            self._fit_label_calibration(Standardizer.fit(source.y, source.weight), target, predict_2d(model, target.X))
        return model

    def _predict_in_target_units(self, model: Any, X: Table) -> Array:
        """Return the predictions of the source `model` for `X`, calibrated to the target's label units."""
        return self._to_target_units(predict_2d(model, X))
