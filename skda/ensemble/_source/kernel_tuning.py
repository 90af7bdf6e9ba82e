"""Fit the hyperparameters of the source's Gaussian process by maximising their posterior density.

The parameter vector holds logarithms: the three `GlobalLogParameters`, the relative smoothness, the factor by which
the scales of the columns that screening rejected are smaller, and each column's relative scale.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from ..._data.domains import Sample
from ..._numerics.resampling import make_stride_slice
from ..._numerics.spline_kernel import SplineKernel
from ..._utils.arrays import Array
from ..._utils.threads import limit_blas_threads
from ...gaussian_process._evidence import (
    INITIAL_POINTS,
    PRIOR_MEAN,
    PRIOR_STD,
    KernelHyperparameters,
    Objective,
    find_map_estimate,
    make_kernel_objective,
)

SMOOTHNESS_PRIOR = -1.5, 1.5  # the mean and the std
REJECTION_PRIOR = 0.0, 2.0
N_SHARED_PARAMETERS = 5
MAX_FULL_BATCH_ROWS = 800  # with more rows, the optimiser is mini-batch Adam instead of L-BFGS-B
BATCH_SIZES = np.geomspace(120, 460, 33).astype(int)  # rows in each Adam step
LEARNING_RATE = 0.4
BATCH_LIKELIHOOD_WEIGHT = 4  # multiplies the log likelihood of a mini-batch, relative to the log prior


class SplineHyperparameters(NamedTuple):
    """The parameters of the model y ~ N(0, K(scales * z, smoothness) + noise_ratio / weight), up to a factor."""

    scales: Array
    smoothness: float
    noise_ratio: float
    rejected_scale: float  # the typical scale of a rejected column, over that of a selected one; at most 1


@dataclass(frozen=True, eq=False)
class TuningProblem:
    """A standardised `sample`, and the mask `is_rejected` of its columns that screening did not select."""

    sample: Sample
    is_rejected: Array

    def make_prior(self) -> tuple[Array, Array]:
        """Return the mean and std of the normal prior. A column's std shrinks as more columns compete with it."""
        group_sizes = np.where(self.is_rejected, len(self.is_rejected), np.sum(~self.is_rejected))
        mean = np.r_[PRIOR_MEAN, SMOOTHNESS_PRIOR[0], REJECTION_PRIOR[0], np.zeros(len(group_sizes))]
        return mean, np.r_[PRIOR_STD, SMOOTHNESS_PRIOR[1], REJECTION_PRIOR[1], np.minimum(1, 5 / np.sqrt(group_sizes))]

    def expand_parameters(self, parameters: Array) -> Array:
        """Return the argument of `make_kernel_objective`. The groups' squared scales sum to 2 over all columns."""
        group_scales = -parameters[4] * self.is_rejected
        group_scales += (np.log(2) - logsumexp(2 * group_scales)) / 2
        return np.r_[parameters[:3], group_scales + parameters[N_SHARED_PARAMETERS:], parameters[3]]

    def make_objective(self, rows: Array | slice) -> Objective:
        """Return the function from the parameters to the log marginal likelihood of `rows` and its gradient."""
        batch = self.sample[rows]
        inputs = np.column_stack([batch.X, np.ones(len(batch))])
        kernel_objective = make_kernel_objective(SplineKernel(), inputs, batch.y, batch.weight)

        def evaluate_objective(parameters: Array) -> tuple[float, Array]:
            value, gradient = kernel_objective(self.expand_parameters(parameters))
            rejected_share = softmax(-2 * parameters[4] * self.is_rejected) @ self.is_rejected
            d_rejection = gradient[3:-1] @ (rejected_share - self.is_rejected)
            return value, np.r_[gradient[:3], gradient[-1], d_rejection, gradient[3:-1]]

        return evaluate_objective

    def make_subset_objective(self, max_rows: int) -> Objective:
        """Return `make_objective` for at most `max_rows` evenly spaced rows."""
        return self.make_objective(make_stride_slice(len(self.sample), max_rows))


def tune_spline_kernel(problem: TuningProblem, rng: np.random.Generator) -> SplineHyperparameters:
    """Return the MAP hyperparameters. The shared ones are fitted first, on few rows and from several initial points."""
    prior_mean, prior_std = problem.make_prior()
    n_rows, n_columns = problem.sample.X.shape
    log_rejection_factor = np.log1p(problem.is_rejected.sum() / max(np.sum(~problem.is_rejected), 1)) / 2
    initial_points = [
        np.r_[point, SMOOTHNESS_PRIOR[0], log_rejection_factor, np.zeros(n_columns)] for point in INITIAL_POINTS
    ]
    shared_std = np.where(np.arange(len(prior_std)) < N_SHARED_PARAMETERS, prior_std, 1e-9)
    parameters = find_map_estimate(problem.make_subset_objective(200), prior_mean, shared_std, initial_points, 12)
    if n_rows > MAX_FULL_BATCH_ROWS:
        parameters = _run_adam(problem, parameters, rng)
    else:
        for max_rows, max_iter in [(300, 20), (n_rows, 10)] if n_rows > 300 else [(n_rows, 40)]:
            objective = problem.make_subset_objective(max_rows)
            parameters = find_map_estimate(objective, prior_mean, prior_std, [parameters], max_iter)
    scales, amplitude, noise_variance = KernelHyperparameters.from_log_parameters(problem.expand_parameters(parameters))
    rejected_scale = 1.0 if problem.is_rejected.all() else min(np.exp(-parameters[4]), 1.0)
    return SplineHyperparameters(scales[:-1], scales[-1], noise_variance / amplitude**2, rejected_scale)


def _run_adam(problem: TuningProblem, parameters: Array, rng: np.random.Generator) -> Array:
    """Return `parameters` after one Adam step on the log posterior for each of BATCH_SIZES."""
    prior_mean, prior_std = problem.make_prior()
    first_moment, second_moment = np.zeros((2, len(parameters)))
    for step, batch_size in enumerate(BATCH_SIZES, 1):
        with limit_blas_threads():
            _, gradient = problem.make_objective(rng.choice(len(problem.sample), batch_size, replace=False))(parameters)
        gradient = BATCH_LIKELIHOOD_WEIGHT * gradient - (parameters - prior_mean) / prior_std**2
        first_moment, second_moment = 0.7 * first_moment + 0.3 * gradient, 0.9 * second_moment + 0.1 * gradient**2
        direction = first_moment / (1 - 0.7**step) / np.sqrt(second_moment / (1 - 0.9**step) + 1 / prior_std**2)
        learning_rate = LEARNING_RATE * min(1, 2 * (1 - step / (len(BATCH_SIZES) + 1)))
        parameters = parameters + learning_rate * np.minimum(prior_std, 1) * direction
        parameters = np.clip(parameters, prior_mean - 5 * prior_std, prior_mean + 5 * prior_std)
    return parameters
