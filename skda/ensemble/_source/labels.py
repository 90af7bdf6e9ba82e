"""The distribution of one output: its Box-Cox transform, its bounds, and the variance function of its noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import boxcox, ndtr

from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as
from .._graph.expression import Expression
from .._graph.operations import clip_values, invert_box_cox, make_ones

MIN_ROWS = 30  # with fewer labels, no transform, bound or variance function is inferred
MIN_EXPECTED_VIOLATIONS = 5  # a bound is accepted if this many labels were expected beyond it, and none is
NOISE_POWERS = np.linspace(0, 1, 9)
FRACTION_BOUNDS = (1.0, 100.0)  # the upper bounds of fractions and of percentages


@dataclass(frozen=True)
class BoxCox:
    """The transform ((y + shift)^power - 1) / power of one output. For power 1 it is the identity."""

    power: float = 1.0
    shift: float = 0.0
    max_label: float = np.inf  # above it the inverse is linear, which limits extrapolation

    @classmethod
    def list_candidates(cls, y: Array) -> list[Self]:
        """Return the identity and, if `y` is non-negative and right-skewed with few ties, the root and logarithm."""
        is_skewed = y.min() >= 0 and y.mean() > np.median(y) and y.std() >= y.mean() / 2
        if len(y) < MIN_ROWS or not is_skewed or np.unique(y, return_counts=True)[1].max() > 0.3 * len(y):
            return [cls()]
        shift = max(0.0, np.median(y) / 20 - y.min())
        return [cls(), cls(0.5, shift, y.max()), cls(0.0, shift, y.max())]

    def __call__(self, y: Array) -> Array:
        return y if self.power == 1 else boxcox(y + self.shift, self.power)

    def inverse_transform[T: (Expression, Array)](self, values: T) -> T:
        """Return the labels whose transforms are `values`."""
        return values if self.power == 1 else invert_box_cox(values, self.power, self.shift, self.max_label)

    def compute_inverse_derivative[T: (Expression, Array)](self, y: T) -> T:
        """Return (y + shift)^(1 - power), the derivative of the inverse transform, at the labels `y`."""
        return (clip_values(y, 0, self.max_label) + self.shift) ** (1 - self.power)


def transform_labels(label_transforms: list[BoxCox], y: Array) -> Array:
    """Return `y`, of shape (n_rows, n_outputs), with each output mapped by its entry of `label_transforms`."""
    return np.column_stack([transform(label) for transform, label in zip(label_transforms, y.T)])


@make_stored_record
class LabelNoiseModel:
    """The bounds of one output, and its noise std at a prediction p: residual_std · (d(p) + noise_floor)^noise_power.

    d(p) = p (1 - p / upper_bound) is the distance to the bounds.
    """

    lower_bound: float = store_as("lower_bound")  # 0 or -inf
    upper_bound: float = store_as("upper_bound")
    noise_power: float = store_as("noise_power")
    noise_floor: float = store_as("noise_floor")
    residual_std: float = store_as("residual_std")
    label_mean: float = store_as("label_mean")
    label_std: float = store_as("label_std")
    r2: float = store_as("r2")  # of the source model, out of sample

    @classmethod
    def fit(cls, y: Array, oof_predictions: Array) -> Self:
        """Fit to the labels `y` and their out-of-sample predictions, both of shape (n_rows,)."""
        residuals = y - oof_predictions
        lower_bound, upper_bound = _infer_bounds(y, oof_predictions, np.sqrt(np.mean(residuals**2)))
        distance = _compute_distance_to_bounds(oof_predictions, upper_bound)
        floor = max(np.median(distance), y.mean() / 4) / 10
        can_fit_power = len(y) >= MIN_ROWS and y.min() >= 0 and y.std() > y.mean() / 10
        power = _select_noise_power(residuals, distance + floor) if can_fit_power else 0.0
        residual_std = np.sqrt(np.mean((residuals / (distance + floor) ** power) ** 2))
        r2 = 1 - np.mean(residuals**2) / (y.var() or np.inf)
        return cls(lower_bound, upper_bound, power, floor, residual_std, y.mean(), y.std(), r2)

    def get_target_bounds(self, y: Array, label_scale: float) -> tuple[float, float]:
        """Return the bounds for a target with labels `y`, in units `label_scale` times the source's.

        A bound that `y` violates is dropped. An upper bound is kept only if it is one of FRACTION_BOUNDS.
        """
        upper_bounds = [
            bound
            for bound in (FRACTION_BOUNDS if self.upper_bound in FRACTION_BOUNDS else ())
            if 0.5 < bound / (label_scale * self.upper_bound) < 2 and (y <= bound).all()
        ]
        return self.lower_bound if (y >= self.lower_bound).all() else -np.inf, min(upper_bounds, default=np.inf)

    def compute_noise_scale[T: (Expression, Array)](self, predicted: T) -> T:
        """Return (d(predicted) + noise_floor)^noise_power, to which the residual std is proportional."""
        if not self.noise_power:
            return make_ones(predicted)
        return (_compute_distance_to_bounds(predicted, self.upper_bound) + self.noise_floor) ** self.noise_power

    def compute_residual_std(self, predicted: Array) -> Array:
        """Return the standard deviation of source labels around each of the predictions `predicted`."""
        return self.residual_std * self.compute_noise_scale(predicted)


def _select_noise_power(residuals: Array, distance: Array) -> float:
    """Return the power p of maximum likelihood for Laplace noise of scale ∝ distance^p, or 0 if it gains ≤ 4 nats."""
    scales = np.mean(abs(residuals) / distance ** NOISE_POWERS[:, None], axis=1)
    costs = len(distance) * np.log(scales + 1e-300) + NOISE_POWERS * np.log(distance).sum()
    return NOISE_POWERS[costs.argmin()] if costs[0] - costs.min() > 4 else 0.0


def _compute_distance_to_bounds[T: (Expression, Array)](predicted: T, upper_bound: float) -> T:
    """Return p (1 - p / upper_bound), where p is `predicted` clipped to [0, upper_bound]."""
    predicted = clip_values(predicted, 0, upper_bound)
    return predicted * (1 - predicted / upper_bound) if upper_bound < np.inf else predicted


def _infer_bounds(y: Array, oof_predictions: Array, rmse: float) -> tuple[float, float]:
    """Return the lower and upper bound of the non-negative labels `y`, or ∓inf where there is no evidence of one.

    The evidence is a concentration of labels at the bound, or the absence of labels that Gaussian noise of std `rmse`
    around `oof_predictions` would have put beyond it.
    """
    if y.min() < 0 or len(y) < MIN_ROWS or not rmse:
        return -np.inf, np.inf

    def is_supported(bound: float) -> bool:
        is_concentrated = np.sum(abs(y - bound) < np.ptp(y) / 50) >= max(2 * len(y) / 50, MIN_EXPECTED_VIOLATIONS)
        return is_concentrated or ndtr(-abs(oof_predictions - bound) / rmse).sum() >= MIN_EXPECTED_VIOLATIONS

    upper_bound = next((bound for bound in FRACTION_BOUNDS if y.max() <= bound), np.inf)
    if np.sum(y == y.max()) >= max(len(y) / 25, MIN_EXPECTED_VIOLATIONS):  # as for binary labels, in any coding
        upper_bound = y.max()
    return 0.0 if is_supported(0.0) else -np.inf, upper_bound if is_supported(upper_bound) else np.inf
