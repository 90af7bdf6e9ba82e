"""Build the `SourceRows` and the `SourceSummary` of one output from the calibration stage's result."""

from typing import Any

import numpy as np

from ..._utils.arrays import Array
from .._calibration.prior_mean import PriorMean
from .._calibration.transform import TargetTransform
from .._graph.expression import EvaluationCache
from .._graph.inputs import INPUTS, GraphInputs
from .._graph.operations import (
    average_trees,
    encode_categories,
    expand_dims,
    select_columns,
    select_where,
    stack_columns,
    sum_row_squares,
    sum_rows,
)
from .._source.output import SourceOutput
from .source_view import LabelScale, SourceRows, SourceSummary
from .uncorrected import estimate_residual_quantiles

MAX_TREES = 16  # that the leaf kernels compare
MAX_QUANTITY_MEAN = 50  # in label standard deviations
MIN_NOISE_STD = 1e-7  # in label standard deviations


def get_label_scale(source: SourceOutput) -> LabelScale:
    """Return the source's standard deviation as the unit, and as the origin 0 for a quantity or else the mean.

    Labels are a quantity if they are non-negative and not nearly constant. For others, 0 has no special meaning.
    """
    mean, std = source.label_model.label_mean, source.label_model.label_std
    is_quantity = source.label_min[0] >= 0 and mean <= MAX_QUANTITY_MEAN * std
    return LabelScale(0.0 if is_quantity else mean, std or abs(mean) or 1.0)


def build_source_rows(prior_means: list[PriorMean], cache: EvaluationCache) -> SourceRows:
    """Return the expressions for the one or two calibrations in `prior_means`. `cache` holds the labelled rows."""
    prior_mean, transform = prior_means[0], prior_means[0].transform
    scale, source_outputs = get_label_scale(prior_mean.source), transform.source_predictions
    unit = scale.unit
    n_source_columns = len(transform.source.feature_scaler.columns)
    fields: dict[str, Any] = {
        "predictions": scale.standardize(stack_columns(prior_mean.mean, prior_means[-1].mean)),
        "noise_std": prior_mean.std / unit + MIN_NOISE_STD,
        "features": transform.features,
        "source_distance": np.log(sum_row_squares(transform.source_scaled_features) / n_source_columns + 0.3),
    }
    if len(transform.column_map.target_only_indices):
        fields["features"] = stack_columns(transform.features, transform.target_only_values)
    if source_outputs.leaf_indices is not None and source_outputs.tree_predictions is not None:
        learners = select_columns(prior_mean.predictions, np.arange(3) % len(prior_mean.source.learner_weights))
        fields["learner_deviations"] = (learners - expand_dims(prior_mean.average_site_mean)) / unit
        trees = select_columns(source_outputs.tree_predictions, prior_mean.output)
        n_trees = cache[trees].shape[1]
        fields["tree_spread"] = np.log(sum_row_squares(trees - expand_dims(average_trees(trees))) / n_trees + 4e-4) / 2
        # Nodes are numbered depth first, so the leaves of one branch have close indices.
        leaves = select_columns(source_outputs.leaf_indices, np.arange(min(n_trees, MAX_TREES)))
        fields["leaves"] = leaves / transform.source.mean_tree_nodes
    if source_outputs.trend_extrapolation is not None:
        fields["trend"] = select_columns(source_outputs.trend_extrapolation, prior_mean.output) / unit
    if len(columns := transform.find_new_missing_columns(cache)):
        values = select_columns(stack_columns(INPUTS.numeric_values, INPUTS.target_only_values), columns)
        fields["has_missing_value"] = (sum_rows(np.isnan(values) * 1.0) > 0) * 1.0
    if cache[INPUTS.timestamps].shape[1]:
        fields["timestamps"] = select_columns(transform.timestamps, 0)
    return SourceRows(**fields, **_build_new_categories(transform, cache), **_build_site_fields(prior_mean, unit))


def _build_new_categories(transform: TargetTransform, cache: EvaluationCache) -> dict[str, Any]:
    """Return the field "new_categories" for the columns where a labelled row has a category that the source lacks."""
    known, columns = transform.source.known_categories, []
    for index in range(cache[INPUTS.categories].shape[1]):
        values = select_columns(INPUTS.categories, index)
        is_new = encode_categories(values, known[index] if index < len(known) else np.zeros(0, str)) < 0
        if cache[is_new].any():
            columns.append(select_where(is_new, values, ""))
    return {"new_categories": stack_columns(*columns)} if columns else {}


def _build_site_fields(prior_mean: PriorMean, unit: float) -> dict[str, Any]:
    """Return the fields on sites: none without sites, and only their names unless the source has several."""
    if not prior_mean.source.site_models:
        return {} if prior_mean.transform.column_map.site_column is None else {"sites": INPUTS.sites}
    (site_model,) = prior_mean.source.site_models
    fraction = site_model.effects.get_variance_fraction(INPUTS.sites)
    basis = prior_mean.site_basis * expand_dims(np.sqrt(fraction) * prior_mean.noise_scale / unit)
    loadings = site_model.prior.factor_loadings
    return {
        "sites": INPUTS.sites,
        "site_variance_fraction": fraction,
        "site_effects": basis * site_model.prior.effect_std,
        "site_factors": basis @ loadings if loadings.size else None,
    }


def _measure_relevance(transform: TargetTransform, inputs: GraphInputs, n_encoded: int) -> Array:
    """Return the inverse length scale of the source's Gaussian process in each of its columns, over the largest."""
    scaler, outputs = transform.source.feature_scaler, transform.source_predictions
    if outputs.relevance_scaled_features is None:
        return np.ones(len(scaler.columns))
    # The expression is affine in the encoded row, so two rows give its factors.
    cache, encoded = inputs.take_rows(np.zeros(2, int)).to_cache(), np.zeros((2, n_encoded))
    encoded[:, scaler.columns] = scaler.mean + np.outer([0, 1], scaler.scale)
    cache[outputs.encoded] = encoded
    factors = abs(np.diff(cache[outputs.relevance_scaled_features], axis=0))[0, : len(scaler.columns)]
    return factors / (factors.max() or 1)


def summarize_source(
    transforms: list[TargetTransform], output: int, cache: EvaluationCache, inputs: GraphInputs, has_standards: bool
) -> SourceSummary:
    """Return the summary of `output`. `cache` holds the labelled rows `inputs`."""
    transform, source = transforms[0], transforms[0].source.outputs[output]
    source_scaler, scaler, model = transform.source.feature_scaler, transform.feature_scaler, source.label_model
    n_encoded, scale = cache[transform.source_predictions.encoded].shape[1], get_label_scale(source)
    relevance, means, stds = np.zeros((3, n_encoded))
    means[scaler.columns] = scaler.mean
    relevance[source_scaler.columns] = _measure_relevance(transform, inputs, n_encoded)
    means[source_scaler.columns], stds[source_scaler.columns] = source_scaler.mean, source_scaler.scale
    columns = [relevance[scaler.columns], scaler(means[None])[0], stds[scaler.columns] * scaler.inverse_scale]
    residuals = np.sort(source.standardized_residuals)
    statistics = [
        np.log1p(source.tail_index) * 2,
        source.linearity,
        model.noise_power,
        model.lower_bound == 0,
        np.isfinite(model.upper_bound),
        np.arcsinh(scale.standardize(model.label_mean)).clip(-4, 4) / 2,
        np.log1p(source.n_sites) / 2,
        *residuals[(np.array([0.05, 0.25, 0.5, 0.75, 0.95]) * len(residuals)).astype(int)].clip(-3, 3),
    ]
    relevance, means, stds = np.hstack([columns, np.zeros((3, len(transform.column_map.target_only_indices)))])
    return SourceSummary(
        label_scale=scale,
        statistics=np.array(statistics),
        residual_quantiles=estimate_residual_quantiles(residuals),
        r2=model.r2,
        label_range=scale.standardize(np.concatenate([source.label_min, source.label_max])),
        time_span=transform.source.time_span,
        relevance=relevance,
        column_means=means,
        column_stds=stds,
        has_second_calibration=len(transforms) > 1,
        has_standards=has_standards,
    )
