"""Label calibration: the offset and gain of an affine map from the source's label units to the target's."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri, softmax

from .._data.domains import Domains, Sample
from .._data.scaling import Standardizer, is_non_constant
from .._utils.arrays import Array
from .._utils.parameters import BOOLEAN, make_parameter, with_parameters
from ._estimator import TransferRegressor

SAME_UNITS_PROBABILITY = 0.9  # the prior probability that the gain is about 1
SAME_UNITS_STD = 0.2  # the prior standard deviation of the gain in that case
# The floor on the predictions' standard deviation in the prior of the gain, as a fraction of the source labels'.
MIN_PREDICTION_STD_FRACTION = 0.2
NORMAL_QUANTILES = ndtri((np.arange(2000) + 0.5) / 2000)  # equally weighted quadrature nodes for N(0, 1)


def fit_gain(predicted: Array, observed: Array, weight: Array, source_std: float) -> float:
    """Return the posterior mean of the gain b in observed = a + b · predicted + noise, for rows weighted by `weight`.

    The prior is a mixture: either the units are equal and b is near 1, or b is normal with mean 0 and standard
    deviation std(observed) / std(predicted). The priors of a and of the log noise scale are flat, so the marginal
    likelihood is a power of the residual variance. `source_std` is the standard deviation of the source labels.
    Return 1 for fewer than 3 rows, or if `predicted` or `observed` is constant.
    """
    if len(observed) < 3 or not all(is_non_constant(values.min(), values.max()) for values in (predicted, observed)):
        return 1.0
    (predicted_variance, covariance), (_, observed_variance) = np.cov(predicted, observed, aweights=weight)
    observed_std = np.sqrt(observed_variance)
    std_ratio = observed_std / max(np.sqrt(predicted_variance), MIN_PREDICTION_STD_FRACTION * source_std)
    gains = np.array([1 + SAME_UNITS_STD * NORMAL_QUANTILES, std_ratio * NORMAL_QUANTILES])
    residual_variances = np.maximum(
        observed_variance - 2 * gains * covariance + gains**2 * predicted_variance, 1e-6 * observed_variance
    )
    log_prior = np.log([[SAME_UNITS_PROBABILITY], [1 - SAME_UNITS_PROBABILITY]])
    log_posterior = log_prior - (len(observed) - 1) / 2 * np.log(residual_variances)
    # In equal units, the target labels rarely have a much larger standard deviation than the source labels.
    log_posterior[0] -= np.log(max(observed_std / source_std, 1)) ** 2
    return float(np.sum(softmax(log_posterior) * gains))


@with_parameters
class CalibratingRegressor(TransferRegressor):
    """The base class of estimators that first map the source labels to the target's units."""

    calibrate: bool = make_parameter(
        BOOLEAN,
        """Whether to transform the source labels by the affine map that is fitted from a source model's predictions
        to the target labels. Its coefficients become ``label_offset_`` and ``label_gain_``.""",
        default=True,
    )

    def _should_calibrate(self, domains: Domains) -> bool:
        """Return whether `calibrate` is set and `domains` has labelled target rows."""
        return bool(self.calibrate) and len(domains.target) > 0

    def _fit_label_calibration(self, source_scaler: Standardizer, target: Sample, predicted: Array) -> Standardizer:
        """Fit ``label_offset_`` and ``label_gain_`` from a source model's `predicted` labels of `target` to its labels.

        Return the source's label scaler `source_scaler` mapped to the target's units. Its scale is at least the
        standard deviation of the calibration residuals.
        """
        outputs = zip(predicted.T, target.y.T, source_scaler.scale + 1e-150)
        self.label_gain_ = np.array(
            [fit_gain(predictions, labels, target.weight, source_std) for predictions, labels, source_std in outputs]
        )
        residual_scaler = Standardizer.fit(target.y - self.label_gain_ * predicted, target.weight)
        self.label_offset_ = residual_scaler.mean
        scale = np.maximum(abs(self.label_gain_) * source_scaler.scale, residual_scaler.scale)
        return replace(source_scaler, mean=self._to_target_units(source_scaler.mean), scale=scale)

    def _to_target_units(self, y: Array) -> Array:
        """Return ``label_offset_ + label_gain_ * y``, or `y` if no calibration was fitted."""
        return self.label_offset_ + self.label_gain_ * y if hasattr(self, "label_gain_") else y
