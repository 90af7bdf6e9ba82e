"""A structural time-series model of one output along one date column.

The labels are a sum of a level, cycles, transient disturbances, linear and quadratic effects of the other features,
and noise. The level is a sum of a linear trend, a random walk and steps. Marginal likelihood decides between those
terms, so that a step or a random walk is seldom mistaken for a trend or a season.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import orth
from scipy.special import expit

from ..._data.scaling import Standardizer
from ..._numerics.grouped_ridge import GroupedRidge, GroupedRidgeFit
from ..._numerics.resampling import assign_folds, draw_stratified_indices
from ..._utils.arrays import Array
from .._graph.expression import Expression
from .._graph.operations import clip_values, interpolate_values

MIN_ROWS, MAX_ROWS = 20, 5000
N_INTERVALS = 32  # of the random walk and of the transient disturbances
N_HARMONICS = 3
MAX_COVARIATES, MIN_ROWS_PER_COVARIATE = 20, 20
MAX_STEPS, MIN_SEGMENT_ROWS = 3, 5
MAX_Z_SCORE = 4  # standardised features and residuals are clipped to this
MIN_LOG_BAYES_FACTOR = 2.0  # the prior log-odds against a term
N_FOLDS = 10
END_FRACTIONS = np.array([1 / 2, 1 / 4, 1 / 8])  # of the period; a trend must persist over each, to be extrapolated


@dataclass(frozen=True, eq=False)
class TimeSeriesModel:
    """The regression problem. Its first columns are the level's: ramps that rise from 0 at a start to a height."""

    problem: GroupedRidge
    ramps: Array  # of shape (3, n_ramps): the start, the stop and the height; the first ramp is the linear trend
    rejected_steps: list[str]  # the names of the groups of the steps that are not significant

    @classmethod
    def from_rows(cls, times: Array, periods: Sequence[float], X: Array, y: Array, weight: Array) -> Self:
        """Return the model of the labels `y`, of shape (n_rows,), with the covariates `X` and cycles of `periods`."""
        harmonics = np.arange(1, N_HARMONICS + 1)
        phases = {str(period): np.exp(2j * np.pi * np.outer(times % period / period, harmonics)) for period in periods}
        blocks = {name: np.hstack([phase.real / harmonics, phase.imag / harmonics]) for name, phase in phases.items()}
        Z = _select_covariates(X, y, weight)
        blocks |= {"linear": Z, "quadratic": Z**2}
        regressors = np.column_stack([np.ones(len(y)), (times - times.min()) / np.ptp(times), *blocks.values()])
        steps, residuals = _find_steps(times, regressors, y, weight)
        limit = MAX_Z_SCORE * 1.25 * abs(residuals).mean()
        y = y - residuals + residuals.clip(-limit, limit)

        knots = np.unique(np.quantile(np.unique(times), np.linspace(0, 1, N_INTERVALS + 1), method="nearest"))
        ramps = {
            "trend": np.c_[[knots[0], knots[-1], 1]],
            "walk": np.array([knots[:-1], knots[1:], np.sqrt(np.diff(knots) / np.ptp(knots))]),
        } | {f"step {index}": np.c_[[*step, 1]] for index, step in enumerate(steps)}
        blocks["transient"] = np.eye(len(knots))[knots.searchsorted(times)]
        blocks = {name: _evaluate_ramps(times, group) for name, group in ramps.items()} | blocks
        problem = GroupedRidge.from_blocks(blocks, y, weight)
        fit, min_z_score = problem.fit(), np.sqrt(2 * (np.log(len(y)) + MIN_LOG_BAYES_FACTOR))
        weak_groups = problem.column_groups[abs(fit.coefficients) < min_z_score * fit.coefficient_std]
        return cls(problem, np.hstack(list(ramps.values())), [name for name in weak_groups if name.startswith("step")])

    def fit_excluding_groups(self, *groups: str) -> GroupedRidgeFit:
        """Return the fit without the rejected steps and without the named `groups`."""
        return self.problem.fit([*self.rejected_steps, *groups])

    def compute_level(self, times: Array, coefficients: Array) -> Array:
        """Return the level at `times` for the `coefficients` of all columns."""
        return _evaluate_ramps(times, self.ramps) @ coefficients[: self.ramps.shape[1]]

    def compute_persistent_slopes(self, coefficients: Array) -> Array:
        """Return the trend's slope at both ends of the period, each times the square of the fraction that persists.

        That fraction is the least slope of the level without its steps, over END_FRACTIONS, relative to the trend's.
        """
        (start, stop), is_step = self.ramps[:2, 0], np.char.startswith(self.problem.column_groups, "step")
        ends, lengths = np.array([[start], [stop]]), np.outer([1, -1], END_FRACTIONS) * (stop - start)
        levels = self.compute_level(np.hstack([ends, ends + lengths]).ravel(), coefficients * ~is_step).reshape(2, -1)
        slope = coefficients[0] / (stop - start)
        fractions = (levels[:, 1:] - levels[:, :1]) / lengths / (slope or np.inf)
        return slope * fractions.min(axis=1).clip(0, 1) ** 2


def select_periods(times: Array, periods: Sequence[float], X: Array, y: Array, weight: Array) -> tuple[float, ...]:
    """Return those `periods` that have a significant cycle in any output of `y`, given the covariates `X`."""
    rows, selected = _is_within_period(times), set[float]()
    if rows.sum() < MIN_ROWS or not np.ptp(times[rows]):
        return ()
    for label in y[rows].T:
        if selected == set(periods):
            break
        model = TimeSeriesModel.from_rows(times[rows], periods, X[rows], label, weight[rows])
        max_log_evidence = model.fit_excluding_groups().log_evidence - MIN_LOG_BAYES_FACTOR
        selected |= {
            period for period in periods if model.fit_excluding_groups(str(period)).log_evidence < max_log_evidence
        }
    return tuple(sorted(selected))


@dataclass(frozen=True, eq=False)
class Trend:
    """A piecewise linear level within the source's period, and the slopes that extrapolate it."""

    knots: Array  # sorted times
    levels: Array  # at the knots
    slopes: Array  # per second, before the first knot and after the last

    @classmethod
    def fit(
        cls, times: Array, X: Array, y: Array, weight: Array, rng: np.random.Generator
    ) -> tuple[Self, Array] | None:
        """Return the trend of `y` and each row's out-of-fold level; None if the level has no significant change."""
        rows, folds = draw_stratified_indices(len(y), MAX_ROWS, rng), assign_folds(len(y), N_FOLDS)
        rows = rows[_is_within_period(times[rows])]
        if len(rows) < MIN_ROWS or not np.ptp(times[rows]):
            return None
        model = TimeSeriesModel.from_rows(times[rows], (), X[rows], y[rows], weight[rows])
        fit, constant_fit = (
            model.fit_excluding_groups(),
            model.fit_excluding_groups(*model.problem.column_groups[: model.ramps.shape[1]]),
        )
        if fit.log_evidence - constant_fit.log_evidence < MIN_LOG_BAYES_FACTOR:
            return None
        trend_probability = expit(
            fit.log_evidence - model.fit_excluding_groups("trend").log_evidence - MIN_LOG_BAYES_FACTOR
        )
        knots, oof_levels = np.unique(model.ramps[:2]), np.zeros(len(y))
        mean_ramps = _evaluate_ramps(times[rows], model.ramps).mean(axis=0)

        def compute_centred_levels(coefficients: Array) -> Array:
            return model.compute_level(knots, coefficients) - mean_ramps @ coefficients[: len(mean_ramps)]

        for fold in range(N_FOLDS):
            coefficients = model.problem.solve_without_rows(folds[rows] == fold, fit.penalties)
            oof_levels[folds == fold] = np.interp(times[folds == fold], knots, compute_centred_levels(coefficients))
        slopes = trend_probability * model.compute_persistent_slopes(fit.coefficients)
        return cls(knots, compute_centred_levels(fit.coefficients), slopes), oof_levels

    def predict_level[T: (Expression, Array)](self, times: T) -> T:
        """Return the level at `times`. Outside the source's period it is that at the nearest end."""
        return interpolate_values(times, self.knots, self.levels)

    def predict_extrapolation[T: (Expression, Array)](self, times: T) -> T:
        """Return the change of the level outside the source's period, up to one length of that period from its ends."""
        (start, stop), span = self.knots[[0, -1]], np.ptp(self.knots)
        before, after = clip_values(times - start, -span, 0), clip_values(times - stop, 0, span)
        return self.slopes[0] * before + self.slopes[1] * after


def _is_within_period(times: Array) -> Array:
    """Return the mask of `times` that are no outliers: within one range of their central 96% from that range."""
    low, high = np.quantile(times, [0.02, 0.98])
    return (2 * low - high <= times) & (times <= 2 * high - low)


def _evaluate_ramps(times: Array, ramps: Array) -> Array:
    """Return the value of each of `ramps` at `times`, of shape (n_times, n_ramps)."""
    start, stop, height = ramps
    return ((times[:, None] - start) / (stop - start)).clip(0, 1) * height


def _select_covariates(X: Array, y: Array, weight: Array) -> Array:
    """Return the standardised, clipped columns of `X` that correlate most with `y`; a zero column if there is none."""
    Z = Standardizer.fit(X, weight)(X).clip(-MAX_Z_SCORE, MAX_Z_SCORE) if X.shape[1] else np.zeros((len(y), 1))
    order = np.argsort(-abs((weight * (y - y.mean())) @ Z), kind="stable")
    return Z[:, order[: min(MAX_COVARIATES, len(y) // MIN_ROWS_PER_COVARIATE)]]


def _find_steps(times: Array, regressors: Array, y: Array, weight: Array) -> tuple[list[Array], Array]:
    """Return up to MAX_STEPS steps that, added to `regressors`, most reduce the least-squares error; and the residuals.

    A step is the pair of consecutive distinct `times` between which it occurs.
    """
    order = np.argsort(times, kind="stable")
    times, sqrt_weight, steps = times[order], np.sqrt(weight[order]), []
    basis = orth(regressors[order] * sqrt_weight[:, None], 1e-9)
    residuals = y[order] * sqrt_weight - basis @ (y[order] * sqrt_weight @ basis)
    ends = np.flatnonzero(np.diff(times))
    ends = ends[(ends >= MIN_SEGMENT_ROWS - 1) & (ends < len(times) - MIN_SEGMENT_ROWS)]
    for _ in range(MAX_STEPS):
        projections = np.cumsum(basis * sqrt_weight[:, None], axis=0)[ends]
        squared_norms = np.cumsum(sqrt_weight**2)[ends] - np.sum(projections**2, axis=1)
        gains = np.cumsum(residuals * sqrt_weight)[ends] ** 2 / np.where(squared_norms > 1e-6, squared_norms, np.inf)
        if not gains.any():
            break
        best = gains.argmax()
        direction = (np.arange(len(times)) <= ends[best]) * sqrt_weight - basis @ projections[best]
        direction /= np.linalg.norm(direction)
        basis, residuals = np.column_stack([basis, direction]), residuals - direction * (direction @ residuals)
        steps.append(times[ends[best] : ends[best] + 2])
    return steps, (residuals / sqrt_weight)[np.argsort(order)]
