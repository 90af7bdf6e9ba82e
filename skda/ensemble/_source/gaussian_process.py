"""The Gaussian process of the source ensemble."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..._data.domains import Sample
from ..._data.scaling import Standardizer
from ..._data.whitening import Whitener
from ..._numerics.resampling import draw_stratified_indices
from ..._numerics.spline_kernel import SplineExpansion, SplineKernel
from ..._utils.arrays import Array
from ...gaussian_process._posterior import Posterior
from ...gaussian_process._tuning import MIN_WHITENED_VARIANCE, estimate_column_std, subsample_rows
from .._graph.expression import Expression
from .._graph.kernels import evaluate_splines
from .._graph.operations import apply_standardizer
from .kernel_tuning import TuningProblem, tune_spline_kernel
from .learners import Learner, TrainingData
from .screening import screen_columns

MAX_EXACT_ROWS = 2000
N_INDUCING_POINTS = 1000
MAX_ROWS = 30_000
MAX_TUNING_ROWS = 2000
UNIFORM_RELEVANCE = 0.1  # a column without effect in the source may have one in a target
MIN_SCREENING_ROWS, MAX_SCREENING_ROWS, MAX_SCREENING_ELEMENTS = 500, 10_000, 10**6


@dataclass(frozen=True, eq=False)
class GaussianProcessLearner(Learner):
    """A Gaussian process with the spline kernel, a fitted smoothness and one length scale per feature."""

    feature_scaler: Standardizer
    input_scales: Array  # the inverse length scales
    mean: SplineExpansion
    relevance: Array  # see `TrainingData.relevance`

    @classmethod
    def fit(cls, data: TrainingData, rng: np.random.Generator) -> tuple[Self, Array]:
        """Return the posterior mean, and its leave-one-out predictions for the validation rows."""
        rows = np.union1d(data.validation_indices, draw_stratified_indices(len(data.y), MAX_ROWS, rng))
        sample = Sample.from_arrays(data.rows.X, data.y, data.rows.weight)
        sample = sample if len(rows) == len(sample) else sample[rows]
        scaler = Whitener.from_standardizer(data.rows.standardizer, sample.X, MIN_WHITENED_VARIANCE)
        is_rejected = _find_rejected_columns(sample, scaler, rng)
        subset = subsample_rows(sample, MAX_TUNING_ROWS, rng)
        Z = scaler(subset.X)
        column_std = estimate_column_std(Z, scaler)
        tuned = tune_spline_kernel(TuningProblem(replace(subset, X=Z / column_std), is_rejected), rng)
        kernel, scales, noise_variance = SplineKernel(), tuned.scales / column_std, tuned.noise_ratio / sample.weight

        def get_kernel_inputs(index: Any) -> Array:
            inputs = scaler(sample.X[index]) * scales
            return np.column_stack([inputs, np.full(len(inputs), tuned.smoothness)])

        inducing = draw_stratified_indices(len(sample), N_INDUCING_POINTS, rng) if len(rows) > MAX_EXACT_ROWS else None
        posterior = Posterior.fit(kernel, get_kernel_inputs, sample.y, noise_variance, inducing)
        validation = np.searchsorted(rows, data.validation_indices)
        residuals, _ = posterior.leave_one_out(validation, get_kernel_inputs, sample.y, noise_variance)
        mean = kernel.expand_mean(posterior.support, posterior.coefficients)
        model = cls(scaler, scales, mean, np.where(is_rejected, tuned.rejected_scale, 1))
        return model, data.y[data.validation_indices] - residuals

    def build_prediction_graph[T: (Expression, Array)](self, X: T, Z: T) -> tuple[T, dict[str, T]]:
        """Return the posterior mean for the encoded rows `X`, and those rows scaled by the columns' relevance."""
        Z = apply_standardizer(X, self.feature_scaler) if isinstance(self.feature_scaler, Whitener) else Z
        inputs, mean = Z * self.input_scales, self.mean
        splines = evaluate_splines(inputs, mean.smoothness, mean.centres, mean.weights)
        relevance_scales = np.sqrt(self.input_scales**2 + UNIFORM_RELEVANCE * np.mean(self.input_scales**2))
        return inputs @ mean.slopes + mean.intercept + splines, {"relevance_scaled_features": Z * relevance_scales}


def _find_rejected_columns(sample: Sample, scaler: Standardizer, rng: np.random.Generator) -> Array:
    """Return the mask of the columns of `scaler` without a detectable effect. Collinear columns are not screened."""
    if isinstance(scaler, Whitener):
        return np.zeros(len(scaler.columns), bool)
    max_rows = int(np.clip(MAX_SCREENING_ELEMENTS / len(scaler.columns), MIN_SCREENING_ROWS, MAX_SCREENING_ROWS))
    subset = subsample_rows(sample, max_rows, rng)
    return ~screen_columns(scaler(subset.X), subset.y, subset.weight)
