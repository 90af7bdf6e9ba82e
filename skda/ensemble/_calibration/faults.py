"""Decide for each target column whether it is unchanged, in other units, or from a faulty sensor.

Each hypothesis has a cost: its negative log-probability, from its prior and the unlabelled rows. Where a fault's cost
is close to that of a real covariate shift, the likelihood of the labels decides.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax, stdtrit

from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array
from .._graph.imputer import GaussianImputer
from .._source.stats import ColumnStats
from .column_calibration import ColumnCalibration

# Costs are negative prior log-odds. These constants are fitted by training/fit_constants.py.
UNIT_COST = 9.0  # a column is in other units
NOISE_COST = 8.0  # a sensor gives only noise
LOG_ODDS_THRESHOLD = 5.0  # a fault with log-odds above minus this is tested on the labels
LIKELIHOOD_POWER = 0.75  # tempers the labels' likelihood, which comes from an affine model
SCALE_STD_FACTOR = 0.333  # the prior std of a corrected column's real shift, over the typical shift

OFFSET_COST = 3.0  # other units have an offset too; or an unobserved std agrees with them
REVERSED_COST = 4.0  # units with an offset have a negative scale
STUCK_COST = 4.0  # a constant continuous column is stuck at a non-zero value
SIGN_COST = 9.0  # a non-negative column really turns negative
GROWTH_COST = 3.0  # a column really changes by a factor f; 2 |log f| is added
REFINEMENT_COST = 1.0  # a column in other units has a real shift too
REFERENCE_COLUMN_COUNT = 30  # with more columns, the prior odds of each fault shrink in proportion
SCALE_QUANTILES = np.array([0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])  # the grid of `_refine_scale`
MAX_REFINED_FAULTS = 3
MIN_ROWS = 5  # target values that are needed to estimate a column's std
MAX_TESTED_FAULTS = 6
MAX_CORRELATION_ROWS = 400

type CalibrationScorer = Callable[[Sequence[ColumnCalibration]], Array]  # the labels' log-likelihood under each


class Fault(NamedTuple):
    """The hypothesis that the target's `columns` hold scale · (the source's value) + offset."""

    columns: tuple[int, ...]  # several only without an offset
    scale: float  # NaN for a faulty sensor
    offset: float
    log_odds: float  # against an unchanged column, before the labels are used
    log_scale_std: float = 0.0  # the uncertainty of `scale`, which a real shift of the column confounds


def _compute_student_cost(values: Array) -> Array:
    """Return log p(0) - log p(values), where p is the density of Student's t with 3 degrees of freedom."""
    return 2 * np.log1p(values**2 / 3)


def compute_growth_cost[T: (float, Array)](scale: T) -> T:
    """Return the cost that a column has really changed by the factor `scale`."""
    return GROWTH_COST + 2 * abs(np.log(scale))


def _compute_typical_magnitude(changes: Array) -> float:
    """Return the magnitude that a quarter of `changes`, and at least two, reach; 0 for fewer than two."""
    return np.sort(abs(changes))[-1 - max(1, len(changes) // 4)] if len(changes) > 1 else 0.0


@dataclass(frozen=True)
class ColumnShift:
    """The differences in mean and std between the domains, for the continuous `columns` that have target values."""

    columns: Array
    source_mean: Array
    source_std: Array
    target_mean: Array
    has_target_std: Array
    log_std_ratio: Array  # 0 without a target std
    # The scales of real shifts. They grow when many columns differ, since then the domains really do.
    typical_shift: float  # in source standard deviations
    typical_log_ratio: float

    @classmethod
    def from_stats(cls, source: ColumnStats, target: ColumnStats, suspect_columns: Any = ()) -> Self:
        """Compare the `source` with the `target`. The `suspect_columns` do not count towards the typical shift."""
        columns = np.flatnonzero(source.is_continuous & (target.non_missing_count > 0))
        has_std = (target.non_missing_count[columns] >= MIN_ROWS) & target.is_continuous[columns]
        varying = (source.std > 0) & (target.std > 0) & ~np.isin(np.arange(len(source.std)), suspect_columns)
        shifts = (target.mean - source.mean)[varying] / source.std[varying]
        return cls(
            columns=columns,
            source_mean=source.mean[columns],
            source_std=source.std[columns],
            target_mean=target.mean[columns],
            has_target_std=has_std,
            log_std_ratio=np.log(np.where(has_std, target.std[columns] / source.std[columns], 1)),
            typical_shift=np.clip(_compute_typical_magnitude(shifts), 0.7, 4),
            typical_log_ratio=np.clip(
                _compute_typical_magnitude(np.log(target.std[varying] / source.std[varying])), 0.35, 1
            ),
        )

    @property
    def multiplicity_cost(self) -> float:
        """What each fault costs more because the table has many columns."""
        return np.log(max(len(self.columns) / REFERENCE_COLUMN_COUNT, 1))

    def compute_shift_cost(self, scale: Array | float) -> Array:
        """Return the cost, as a real shift, of the difference that remains after dividing each column by `scale`."""
        log_ratio = (self.log_std_ratio - np.log(np.abs(scale))) / self.typical_log_ratio
        mean_shift = (self.target_mean / scale - self.source_mean) / self.source_std / self.typical_shift
        return _compute_student_cost(mean_shift) + _compute_student_cost(log_ratio) * self.has_target_std

    def estimate_scale(self, expected_mean: Array) -> Array:
        """Return target_mean / expected_mean where `expected_mean` is far from 0, tending to the std ratio near 0."""
        has_same_sign = self.target_mean * expected_mean > 0
        log_mean_ratio = np.log(
            np.where(has_same_sign, self.target_mean, 1) / np.where(has_same_sign, expected_mean, 1)
        )
        total = expected_mean**2 + self.source_std**2 * self.has_target_std + 1e-300
        weight = has_same_sign * expected_mean**2 / total
        return np.exp(weight * log_mean_ratio + (1 - weight) * self.log_std_ratio)

    def estimate_log_scale_std(self, has_offset: Array | np.bool_) -> Array:
        """Return the std of the log of each column's estimated scale. With an offset, the mean does not inform it."""
        mean_precision = (self.source_mean / self.source_std / self.typical_shift) ** 2 * ~has_offset
        return SCALE_STD_FACTOR / np.sqrt(mean_precision + self.typical_log_ratio**-2)

    def fit_unit_change(self, expected_mean: Array, sign: int) -> tuple[Array, Array, Array]:
        """Return each column's best scale of this `sign`, its offset, and the cost of the remaining difference."""
        scale = sign * self.estimate_scale(sign * expected_mean)
        cost = self.compute_shift_cost(scale) + np.where(self.has_target_std, 0, OFFSET_COST)
        has_offset = self.has_target_std & (cost > OFFSET_COST)
        scale = np.where(has_offset, sign * np.exp(self.log_std_ratio), scale)
        offset = np.where(has_offset, self.target_mean - scale * expected_mean, 0)
        return scale, offset, np.where(has_offset, OFFSET_COST, cost)


def _compute_correlation_costs(X: Array, target: ColumnStats, imputer: GaussianImputer) -> tuple[Array, Array, Array]:
    """Return the costs that each column of `X` is intact, sign-reversed, or pure noise.

    The evidence is its correlation with its prediction from the other columns, against that correlation in the source.
    """
    Z = np.nan_to_num((X - target.mean) / np.where(target.std > 0, target.std, np.inf)).clip(-4, 4)
    regularized = replace(imputer, noise_variance=imputer.noise_variance + 0.2)  # limits the effect of a faulty column

    def compute_fisher_z(rows: Array) -> Array:
        predicted = regularized.predict_from_other_columns(rows)
        products = [np.einsum("ij,ij->j", *pair) for pair in ((rows, predicted), (rows, rows), (predicted, predicted))]
        return np.arctanh(np.clip(products[0] / np.sqrt(products[1] * products[2] + 1e-12), -0.99, 0.99))

    source_z, target_z = compute_fisher_z(imputer.loadings.T), compute_fisher_z(Z)
    standard_error = 1 / np.sqrt(np.clip(target.non_missing_count - 3, 0.1, len(Z)))
    signal_scale, noise_scale = np.hypot(standard_error, 0.1 + 0.15 * abs(source_z)), np.hypot(standard_error, 0.05)
    return (
        _compute_student_cost((target_z - source_z) / signal_scale),
        _compute_student_cost((target_z + source_z) / signal_scale),
        _compute_student_cost(target_z / noise_scale) + np.log(noise_scale / signal_scale),
    )


def find_candidate_faults(source: ColumnStats, target: ColumnStats, X: Array, imputer: GaussianImputer) -> list[Fault]:
    """Return the most probable fault of each column of the target rows `X`, if its log-odds pass the threshold."""
    shift = ColumnShift.from_stats(source, target)
    columns, has_std = shift.columns, shift.has_target_std
    correlation_costs = _compute_correlation_costs(X[make_stride_slice(len(X), MAX_CORRELATION_ROWS)], target, imputer)
    intact_cost, reversed_cost, noise_cost = (cost[columns] * has_std for cost in correlation_costs)
    sign_cost = SIGN_COST * ((source.minimum >= 0) & (target.minimum < 0) & (np.fmax.reduce(X) <= 0))[columns]
    shift_cost = shift.compute_shift_cost(1.0) + sign_cost

    # The expected mean of a suspect column is its conditional mean, given the target means of the other columns.
    plausible_means, is_plausible = np.full(len(source.mean), np.nan), shift_cost < LOG_ODDS_THRESHOLD
    plausible_means[columns] = np.where(is_plausible, shift.target_mean, np.nan)
    expected = shift.source_mean + np.where(
        is_plausible, 0, (imputer(plausible_means[None])[0] - imputer.mean)[columns]
    )
    scale, offset, remaining_cost = shift.fit_unit_change(expected, 1)
    negative_scale, negative_offset, negative_remaining_cost = shift.fit_unit_change(expected, -1)

    growth_cost = np.where(offset == 0, remaining_cost + sign_cost + compute_growth_cost(scale), np.inf)
    no_fault_cost = np.minimum(shift_cost, growth_cost) + intact_cost - shift.multiplicity_cost
    # A constant column is no fault if that value is common in the source.
    is_constant = (target.std == 0) & (target.non_missing_count >= MIN_ROWS)
    is_common_value = source.fraction_at_min > np.where(target.mean == source.minimum, 0.05, 0.5)
    sensor_cost = np.where(
        is_constant & ~is_common_value,
        np.where(target.mean == 0, -1, STUCK_COST),
        np.where(target.is_continuous, NOISE_COST, np.inf),
    )[columns]
    negative_cost = UNIT_COST + negative_remaining_cost + reversed_cost + REVERSED_COST * (negative_offset != 0)
    log_odds = no_fault_cost - [
        np.where(is_constant[columns], np.inf, UNIT_COST + remaining_cost + intact_cost),
        np.where(has_std, negative_cost, np.inf),
        sensor_cost + noise_cost + shift_cost * has_std,
    ]
    scales, offsets = np.array([[scale, negative_scale, np.nan * scale], [offset, negative_offset, 0 * offset]])
    best = log_odds.argmax(axis=0), np.arange(len(columns))
    log_scale_std = shift.estimate_log_scale_std(offsets[best] != 0)
    faults = map(Fault, zip(columns.tolist()), scales[best], offsets[best], log_odds[best], log_scale_std)
    return [fault for fault in faults if fault.log_odds > -LOG_ODDS_THRESHOLD]


def invert_faults(faults: Sequence[Fault], target: ColumnStats) -> ColumnCalibration:
    """Return the calibration that corrects `faults` and leaves the other columns of the `target` unchanged."""
    changes = [(column, fault.scale, fault.offset) for fault in faults for column in fault.columns]
    columns, scale, offset = np.reshape(changes, (-1, 3)).T
    return ColumnCalibration.make_identity(target.mean).replace_columns(columns.astype(int), scale, offset)


def select_faults(faults: list[Fault], target: ColumnStats, scorer: CalibrationScorer | None) -> ColumnCalibration:
    """Return the calibration for the most probable subset of `faults`, by greedy search with the labels' `scorer`.

    Without a scorer, the subset is the faults with positive log-odds. With one, the labels also refine each scale.
    """
    selected = frozenset(fault for fault in faults if fault.log_odds > 0)
    undecided = sorted(faults, key=lambda fault: abs(fault.log_odds))[:MAX_TESTED_FAULTS]
    while scorer and undecided:
        subsets = list(dict.fromkeys([selected, frozenset(), *(selected ^ {fault} for fault in undecided)]))
        log_prior = [sum(fault.log_odds for fault in subset) for subset in subsets]
        log_likelihood = scorer([invert_faults(list(subset), target) for subset in subsets])
        best = subsets[np.argmax(log_prior + LIKELIHOOD_POWER * log_likelihood)]
        if best == selected:
            break
        undecided, selected = [fault for fault in undecided if fault not in best ^ selected], best
    if scorer and len(selected) <= MAX_REFINED_FAULTS:
        for fault in sorted(fault for fault in selected if not np.isnan(fault.scale)):
            selected = selected - {fault} | {_refine_scale(fault, list(selected - {fault}), target, scorer)}
    return invert_faults(list(selected), target)


def _refine_scale(fault: Fault, others: list[Fault], target: ColumnStats, scorer: CalibrationScorer) -> Fault:
    """Return `fault` with the posterior mean of its log scale, given the labels and the `others` corrected.

    The prior is Student's t, and `fault` is unchanged unless its log Bayes factor reaches REFINEMENT_COST.
    A fault with an offset keeps its calibrated mean.
    """

    def rescale_fault(log_factor: float) -> Fault:
        factor, mean = np.exp(log_factor), target.mean[fault.columns[0]]
        offset = fault.offset and mean - factor * (mean - fault.offset)
        return fault._replace(scale=fault.scale * factor, offset=offset)

    log_factors = fault.log_scale_std * stdtrit(3, SCALE_QUANTILES)
    log_likelihood = scorer([invert_faults([*others, rescale_fault(value)], target) for value in log_factors])
    log_posterior = np.log(np.gradient(SCALE_QUANTILES)) + LIKELIHOOD_POWER * log_likelihood
    if logsumexp(log_posterior) - LIKELIHOOD_POWER * log_likelihood[len(log_factors) // 2] < REFINEMENT_COST:
        return fault
    return rescale_fault(softmax(log_posterior) @ log_factors)
