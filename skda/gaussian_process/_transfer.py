"""The base class of AT-GP and DINO-INIT."""

from dataclasses import replace

import numpy as np

from .._data.domains import Domains
from .._numerics.resampling import make_stride_slice
from .._utils.parameters import with_parameters
from ..base._calibration import CalibratingRegressor
from ._estimator import NeuralKernelEstimator
from ._posterior import Posterior

MAX_CALIBRATION_ROWS = 1000  # target rows used to fit the label calibration


@with_parameters
class TransferGaussianProcess(CalibratingRegressor, NeuralKernelEstimator):
    """Base class of the Gaussian processes that are tuned on the source, and then fit its relation to the target."""

    def _calibrate_source_labels(self, domains: Domains, source_posterior: Posterior, domain_code: int) -> Domains:
        """Fit the label calibration, and return `domains` with the source labels converted to the target's units.

        The calibration maps the predictions of `source_posterior` for the target rows, embedded as rows of the domain
        `domain_code`, to their labels. `_label_scaler` is replaced such that the standardised source labels are
        unchanged, so `source_posterior` remains valid. If ``calibrate`` is False, return `domains` unchanged.
        """
        if not self.calibrate:
            return domains
        source_scaler, source = self._label_scaler, domains.source
        target = domains.target[make_stride_slice(len(domains.target), MAX_CALIBRATION_ROWS)]
        kernel_inputs = self._build_kernel_inputs(target.X, np.full(len(target), domain_code))
        predictions = source_scaler.inverse_transform(source_posterior.mean(kernel_inputs))
        self._label_scaler = self._fit_label_calibration(source_scaler, target, predictions)
        calibrated_labels = self._label_scaler.inverse_transform(source_scaler(source.y))
        return replace(domains, source=replace(source, y=calibrated_labels))
