"""Turn the source's view of the target rows into the inputs of the hypernetwork, scaled to the labelled rows."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array
from .._graph.expression import EvaluationCache, Expression
from .._graph.operations import (
    clip_values,
    expand_dims,
    quantize_values,
    select_columns,
    stack_columns,
)
from .._graph.sites import encode_sites
from .columns import (
    MAX_COLUMNS,
    N_STEP_FEATURES,
    SOURCE_COLUMN_TYPES,
    build_feature_blocks,
    build_source_blocks,
    build_time_blocks,
)
from .hypernetwork.records import COMPONENTS, SOURCE_ONLY, TARGET_ONLY, TERMS, Labels, Rows, TaskFeatures
from .label_features import describe_labels
from .network_features import build_row_features, describe_columns, describe_task
from .screening import Step
from .source_view import SourceRows, SourceSummary

MAX_COLUMN_VALUE = 100  # in spreads of the labelled rows
TREND_HORIZON = 2.5  # in spans of the labels from their centre; the time column is constant beyond it
LEAF_RANGE = 0.12  # the fraction of a tree's nodes over which the leaf kernels fall to 0


class Observations(NamedTuple):
    """The labels of one output, standardised by ``SourceSummary.label_scale``."""

    y: Array
    sample_weight: Array
    groups: Array  # codes from 0


class TimeAxis(NamedTuple):
    """time = (timestamp - centre) / span."""

    centre: float
    span: float


class Design(NamedTuple):
    """The inputs of the hypernetwork."""

    task: TaskFeatures
    rows: Rows  # of expressions
    steps: list[Step]  # in the offset, the most probable first
    time_axis: TimeAxis | None
    site_names: Array | None  # of the labelled rows, by code


def evaluate_rows(rows: Rows, cache: EvaluationCache) -> Rows:
    """Return the values of the expressions `rows` on the rows of `cache`."""
    return Rows(*(None if expression is None else cache[expression] for expression in rows))


def build_labels(
    summary: SourceSummary, source: SourceRows, observations: Observations, cache: EvaluationCache
) -> Labels:
    """Return the record of `observations`, whose rows are those of `cache`."""
    y, weight, groups = observations
    robust_residuals, features = describe_labels(y, cache[source.predictions], cache[source.noise_std], summary)
    features = np.column_stack([features, np.log(weight).clip(-8, 8) / 3])
    has_groups = len(np.unique(groups)) < len(y)
    return Labels(y, np.ones(len(y)), weight, robust_residuals, features, groups if has_groups else None)


def fit_design(
    summary: SourceSummary, source: SourceRows, labels: Labels, cache: EvaluationCache, is_residual_only: bool = False
) -> Design:
    """Return the design for `labels`, whose rows are those of `cache`.

    If `is_residual_only`, the components "source only" and "target only" get no weight.
    """
    y = labels.y
    noise_std = np.sqrt(np.mean(cache[source.noise_std] ** 2))
    site_names = None if source.sites is None else np.unique(cache[source.sites])
    sites = None if site_names is None else encode_sites(source.sites, site_names)
    blocks, times, time_axis = build_source_blocks(summary, source, noise_std), None, None
    steps: list[Step] = []
    step_features = np.zeros(N_STEP_FEATURES)
    if source.timestamps is not None:
        first, last = cache[source.timestamps].min(), cache[source.timestamps].max()
        time_axis = TimeAxis((first + last) / 2, (last - first) or summary.time_span / 12)
        times = (source.timestamps - time_axis.centre) / time_axis.span
        time_blocks, steps, step_features = build_time_blocks(
            times, sites, select_columns(source.predictions, 0), y, cache
        )
        blocks += time_blocks
    site_codes = np.zeros(len(y), int) if sites is None else cache[sites]
    max_columns = MAX_COLUMNS - sum(len(block.types) for block in blocks)
    feature_blocks, components = build_feature_blocks(summary, source, site_codes, y, cache, max_columns)
    blocks += feature_blocks

    types = np.concatenate([block.types for block in blocks])
    raw = stack_columns(*(block.values for block in blocks))
    mean = cache[raw].mean(axis=0)
    spread = np.sqrt((np.square(cache[raw] - mean).sum(axis=0) + 1) / (len(y) + 1))
    unclipped = clip_values((raw - mean) / spread, -MAX_COLUMN_VALUE, MAX_COLUMN_VALUE)
    is_time = types == "time"
    margins = np.where(is_time, 3 * (TREND_HORIZON - 0.5) / spread, 0.3 + 2 / len(y))
    clipped = clip_values(unclipped, cache[unclipped].min(axis=0) - margins, cache[unclipped].max(axis=0) + margins)
    extrapolation = unclipped - clipped
    columns = unclipped - extrapolation * is_time if is_time.any() else unclipped
    site_terms, site_effect_std = _normalize_site_terms(source, cache)
    rows = Rows(
        predictions=source.predictions,
        columns=columns,
        clipped_columns=clipped,
        extrapolation=extrapolation,
        clipped_prediction=select_columns(clipped, [0]),
        features=None,
        leaves=None if source.leaves is None else quantize_values(source.leaves / LEAF_RANGE),
        principal_components=components,
        new_categories=_encode_new_categories(source.new_categories, cache),
        times=None if times is None else expand_dims(times),
        sites=None if sites is None else expand_dims(sites),
        **site_terms,
    )
    rows = rows._replace(features=build_row_features(source, rows, np.isin(types, ("time", "trend")), cache))
    component_mask = np.array([name != "recalibrated" or summary.has_second_calibration for name in COMPONENTS], float)
    component_mask[[SOURCE_ONLY, TARGET_ONLY]] = not is_residual_only
    label_span = None if time_axis is None else time_axis.span
    task = TaskFeatures(
        context=np.append(
            describe_task(summary, source, labels, cache, label_span, site_codes, component_mask), step_features
        ),
        column_features=describe_columns(summary, blocks, types, mean, cache[columns], spread),
        column_mask=np.ones(len(types)),
        is_source_column=np.isin(types, SOURCE_COLUMN_TYPES) * 1.0,
        term_mask=_find_terms(rows, labels),
        component_mask=component_mask,
        source_noise_std=noise_std,
        site_effect_std=site_effect_std,
        source_quantiles=summary.residual_quantiles,
    )
    return Design(task, rows, steps, time_axis, site_names)


def _normalize_site_terms(source: SourceRows, cache: EvaluationCache) -> tuple[dict[str, Expression], Array]:
    """Return the features of the two site terms with a mean squared norm of 1, and what each was divided by."""
    terms, stds = {}, np.ones(2)
    for index, name in enumerate(("site_effects", "site_factors")):
        if (features := getattr(source, name)) is not None:
            stds[index] = np.sqrt(np.square(cache[features]).sum(axis=1).mean()) + 1e-9
            terms[name] = features / stds[index]
    return terms, stds


def _encode_new_categories(categories: Expression | None, cache: EvaluationCache) -> Expression | None:
    """Return a code per entry of `categories`: 0 for "", and distinct ones for values that no labelled row has."""
    if categories is None:
        return None
    names = np.union1d(cache[categories], [""])
    columns = range(cache[categories].shape[1])
    return stack_columns(*(encode_sites(select_columns(categories, index), names) for index in columns))


def _find_terms(rows: Rows, labels: Labels) -> Array:
    """Return 1 for each of TERMS whose inputs are present."""
    requirements = {
        "leaves": [rows.leaves],
        "near leaves": [rows.leaves],
        "site effects": [rows.site_effects],
        "site factors": [rows.site_factors],
        "site offset": [rows.sites],
        "site random walk": [rows.sites, rows.times],
        "random walk": [rows.times],
        "autocorrelation": [rows.times],
        "principal components": [rows.principal_components],
        "new categories": [rows.new_categories],
        "groups": [labels.groups],
    }
    return np.array([all(value is not None for value in requirements.get(term, [])) for term in TERMS], float)
