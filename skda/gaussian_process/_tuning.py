"""Fit the feature scaling and the hyperparameters of a neural kernel on a sample in raw units."""

from dataclasses import dataclass

import numpy as np

from .._data.domains import Sample
from .._data.scaling import Standardizer
from .._data.whitening import Whitener
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array
from ._evidence import fit_hyperparameters
from ._kernels import NeuralKernel

MAX_TUNING_ROWS = 800  # the maximum number of rows on which the hyperparameters are fitted
# Whitening mixes the features, which per-feature scales cannot undo. So it is applied only if the leading components
# have this fraction of the variance, as in spectra.
MIN_WHITENED_VARIANCE = 0.9


@dataclass(frozen=True)
class TunedKernel:
    """Fitted parameters of the model y ~ N(0, amplitude² K(scales * feature_scaler(x)) + noise / weight)."""

    feature_scaler: Standardizer
    scales: Array  # the inverse length scale of each output column of `feature_scaler`
    standardized_scales: Array  # the inverse length scales for columns of equal standard deviation
    amplitude: float
    noise: float  # the noise variance of a row of weight 1


def tune_kernel(
    kernel: NeuralKernel,
    tuning_sample: Sample,
    pooled_sample: Sample,
    rng: np.random.Generator,
    label_scaler: Standardizer,
    by_domain: bool = False,
) -> TunedKernel:
    """Return a feature scaler fitted on `pooled_sample`, and hyperparameters fitted on a subset of `tuning_sample`.

    The labels are standardised by `label_scaler`. With `by_domain`, different domains have correlation 0.5 instead
    of 1.
    """
    standardizer = Standardizer.fit_kurtosis_adjusted(pooled_sample.X, pooled_sample.weight)
    feature_scaler = Whitener.from_standardizer(standardizer, pooled_sample.X, MIN_WHITENED_VARIANCE)
    subset = subsample_rows(tuning_sample, MAX_TUNING_ROWS, rng)
    Z = feature_scaler(subset.X)
    column_std = estimate_column_std(Z, feature_scaler)
    Z, y = Z / column_std, label_scaler(subset.y)
    domain = subset.domain if by_domain else np.zeros_like(subset.domain)
    scales, amplitude, noise_variance = fit_hyperparameters(kernel, Z, y, subset.weight, domain)
    return TunedKernel(feature_scaler, scales / column_std, scales, amplitude, noise_variance)


def estimate_column_std(Z: Array, feature_scaler: Standardizer) -> Array:
    """Return the std of each column of `Z`, the output of `feature_scaler`, floored at a third of their median.

    It is 1 unless that scaler is a `Whitener`.
    """
    column_std = np.sqrt(np.mean(Z**2, axis=0)) if isinstance(feature_scaler, Whitener) else np.ones(Z.shape[1])
    return np.maximum(column_std, np.median(column_std) / 3 + 1e-12)


def subsample_rows(sample: Sample, max_rows: int, rng: np.random.Generator) -> Sample:
    """Return a stratified draw of up to `max_rows` rows of `sample`, among those with over 1e-6 of the mean weight."""
    candidate_indices = np.flatnonzero(sample.weight > 1e-6 * sample.weight.mean())
    return sample[candidate_indices[draw_stratified_indices(len(candidate_indices), max_rows, rng)]]
