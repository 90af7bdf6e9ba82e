"""Blend the mixture with models that are fitted outside it: the user's candidates, and an ensemble of the target."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ..._data.domains import Sample
from ..._utils.arrays import Array
from .._calibration.transform import TargetTransform
from .._graph.expression import Expression, compare_equal
from .._graph.inputs import INPUTS
from .._graph.operations import expand_dims, select_columns, stack_columns
from .._source.ensemble import SourceEnsemble
from .._source.labels import BoxCox
from .labelled_data import LabelledTargetData

MAX_INDICATORS = 50  # per column of sites or of target-only categories; the most frequent values get one
MIN_WEIGHT = 0.01  # a model with less is dropped, which saves its time in predict
# Equally probable values under the arcsine distribution, which is Jeffreys' prior for a fraction.
PRIOR_WEIGHTS = np.sin(np.linspace(0, np.pi / 2, 101)) ** 2


class Candidate(NamedTuple):
    """A model of one output, with its out-of-sample prediction for each labelled row."""

    name: str
    mean: Expression
    held_out: Array


def compute_blend_weights(residuals: Array, row_weights: Array) -> Array:
    """Return convex weights for the models whose out-of-sample `residuals` have shape (n_models, n_rows).

    Starting from the first model, the others enter in order of their error. Each gets the posterior mean of its
    fraction of the blend, whose errors are normal with unknown variance. `row_weights` sum to the sample size.
    """
    weights, squares = np.eye(len(residuals))[0], residuals**2 @ row_weights
    for index in 1 + np.argsort(squares[1:], kind="stable"):
        blends = np.outer(1 - PRIOR_WEIGHTS, weights @ residuals) + np.outer(PRIOR_WEIGHTS, residuals[index])
        errors = blends**2 @ row_weights + 1e-12 * squares.min() + 1e-300
        fraction = softmax(-row_weights.sum() / 2 * np.log(errors)) @ PRIOR_WEIGHTS
        weights *= 1 - fraction
        weights[index] = fraction
    weights *= weights >= min(MIN_WEIGHT, weights.max())
    return weights / weights.sum()


def _build_indicators(values: Expression, labelled: LabelledTargetData) -> Expression:
    """Return one 0/1 column for each of the most frequent `values` among the rows `labelled`."""
    names, counts = np.unique(labelled.cache[values], return_counts=True)
    return compare_equal(expand_dims(values), names[np.argsort(-counts, kind="stable")[:MAX_INDICATORS]]) * 1.0


def fit_target_ensemble(
    transform: TargetTransform, labelled: LabelledTargetData, y: Array, rng: np.random.Generator
) -> Candidate:
    """Fit the source stage's learners to the labels `y` alone, with the columns that only the target has too."""
    new_columns = range(len(transform.source.known_categories), labelled.inputs.categories.shape[1])
    categorical = [select_columns(INPUTS.categories, index) for index in new_columns]
    if transform.column_map.site_column is not None:
        categorical.append(INPUTS.sites)
    indicators = [_build_indicators(values, labelled) for values in categorical]
    features = stack_columns(transform.source_predictions.encoded, transform.target_only_values, *indicators)
    sample = Sample.from_arrays(labelled.cache[features], y[:, None], labelled.sample_weight)
    ensemble, held_out = SourceEnsemble.fit(sample, [BoxCox()], np.arange(len(y)), rng)
    weights = ensemble.weights[:, 0]
    mean = select_columns(ensemble.build_prediction_graph(features)["predictions"], 0) @ weights
    return Candidate("target only", mean, held_out[:, :, 0] @ weights)
