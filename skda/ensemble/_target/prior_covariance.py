"""The covariance of the correction before any label is seen, from which the first rows to label are chosen."""

import numpy as np

from ..._utils.arrays import Array
from .._calibration.prior_mean import PriorMean
from .._calibration.transform import TargetTransform
from .._graph.inputs import GraphInputs
from .design import Observations, build_labels, evaluate_rows, fit_design
from .hypernetwork.fitting import make_initial_hyperparameters
from .hypernetwork.kernels import compute_noise_variances
from .hypernetwork.mixture import compute_covariances
from .source_view_builder import build_source_rows, summarize_source


def compute_prior_covariance(transform: TargetTransform, output: int, inputs: GraphInputs) -> tuple[Array, Array]:
    """Return the covariance of `output` between the rows `inputs`, and their noise variances, up to a common factor."""
    cache, count = inputs.to_cache(), len(inputs.sites)
    source = build_source_rows([PriorMean.from_transform(transform, output)], cache)
    summary = summarize_source([transform], output, cache, inputs, has_standards=False)
    predictions = Observations(cache[source.predictions][:, 0], np.ones(count), np.arange(count))
    design = fit_design(summary, source, build_labels(summary, source, predictions, cache), cache)
    rows, hyper = evaluate_rows(design.rows, cache), make_initial_hyperparameters(design.task)
    scales = cache[source.noise_std] / design.task.source_noise_std
    covariance = compute_covariances(np, hyper, rows, rows)[0] * np.outer(scales, scales)
    return covariance, compute_noise_variances(np, hyper, rows)[0]
