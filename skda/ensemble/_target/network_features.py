"""The features that the hypernetwork reads of each row, of each column and of the whole task."""

import numpy as np

from ..._utils.arrays import Array
from .._graph.expression import EvaluationCache, Expression
from .._graph.operations import (
    clip_values,
    make_ones,
    select_columns,
    stack_columns,
    sum_row_squares,
    sum_rows,
)
from .columns import (
    COLUMN_TYPES,
    ColumnBlock,
)
from .hypernetwork.records import Labels, Rows
from .source_view import SourceRows, SourceSummary

SECONDS_PER_YEAR = 365.25 * 86400


def build_row_features(source: SourceRows, rows: Rows, is_temporal: Array, cache: EvaluationCache) -> Expression:
    """Return the N_ROW_FEATURES features of each row. Those of an absent structure are 0."""
    zero, prediction = 0 * make_ones(source.predictions), select_columns(source.predictions, 0)
    level = np.sqrt(np.mean(cache[prediction] ** 2)) + 1e-12
    z, weights = select_columns(rows.columns, 0), ~is_temporal * 1.0
    relative = [
        np.arcsinh(z),
        np.log(source.noise_std),
        np.log(np.square(prediction / level) + 0.01) / 2,
        zero if source.tree_spread is None else source.tree_spread,
        source.source_distance / 2,
        np.arcsinh(abs(z)),
        zero if source.has_missing_value is None else source.has_missing_value,
        np.log(np.square(rows.columns) @ (weights / weights.sum()) + 0.3),
    ]
    extrapolation = np.log(1 + sum_row_squares(rows.extrapolation * weights)) / 2
    recency = lead_time = has_new_category = is_unlabelled_site = zero
    if rows.times is not None:
        times = select_columns(rows.times, 0)
        recency, lead_time = clip_values(2 * times, -1, 1), np.log(clip_values(2 * abs(times), 1, np.inf))
    if rows.new_categories is not None:
        has_new_category = (sum_rows((rows.new_categories > cache[rows.new_categories].max()) * 1.0) > 0) * 1.0
    if rows.sites is not None:
        is_unlabelled_site = (select_columns(rows.sites, 0) > cache[rows.sites].max()) * 1.0
    features = stack_columns(*relative, extrapolation, recency, lead_time, has_new_category, is_unlabelled_site)
    centre = cache[features].mean(axis=0) * (np.arange(cache[features].shape[1]) < len(relative))
    return clip_values(features - centre, -4, 4)


def describe_columns(
    summary: SourceSummary, blocks: list[ColumnBlock], types: Array, mean: Array, values: Array, spread: Array
) -> Array:
    """Return the features of each column. `values` are those of the labelled rows, as (raw - `mean`) / `spread`."""
    indices = np.concatenate(
        [np.full(len(block.types), -1) if block.feature_indices is None else block.feature_indices for block in blocks]
    )
    is_feature, squares = indices >= 0, values * values
    norms = np.sqrt(squares.sum(axis=0)) + 1e-6
    features = [
        is_feature * (summary.column_stds[indices] == 0),
        is_feature * np.log(summary.relevance[indices] + 0.03) / 2,
        is_feature * summary.column_stds[indices],
        is_feature * np.arcsinh(abs(summary.column_means[indices])),
        is_feature * np.arcsinh(2 * abs(mean)),
        np.log(spread).clip(-3, 3),
        norms / np.sqrt(len(values)),
        2 * squares.max(axis=0) / norms**2,
        np.mean(abs(np.diff(np.sort(values, axis=0), axis=0, prepend=np.inf)) < 1e-6, axis=0),  # the fraction of ties
        2 * abs(values[:, 0] @ values) / (norms[0] * norms),
        np.concatenate([[np.log(block.n_candidates) / 3] * len(block.types) for block in blocks]),
    ]
    return np.column_stack([types[:, None] == COLUMN_TYPES, *features])


def describe_task(
    summary: SourceSummary,
    source: SourceRows,
    labels: Labels,
    cache: EvaluationCache,
    label_span: float | None,
    site_codes: Array,
    component_mask: Array,
) -> Array:
    """Return the context features, each of order 1. `label_span` is the time that the labels cover, in seconds."""

    def average_field(expression: Expression | None) -> float:
        return 0.0 if expression is None else cache[expression].mean()

    y, (prediction, second_prediction), n_labels = labels.y, cache[source.predictions].T, len(labels.y)
    noise_std, (low, high) = np.sqrt(np.mean(cache[source.noise_std] ** 2)), summary.label_range
    shifts, is_shared = summary.column_means**2, summary.column_stds > 0
    features = [
        np.log(min(n_labels, 160)) - 3,
        3 / n_labels,
        max(summary.r2, -0.5) * 2 - 1,
        np.log(noise_std) / 2,
        np.log(prediction.std() / noise_std + 0.03) / 2,
        np.log(prediction.std() + 0.02) / 2,
        2 * np.arcsinh((prediction.mean() - low) / (high - low + 1e-9) - 0.3),
        np.arcsinh(np.mean(second_prediction - prediction) / noise_std) / 2,
        np.log(len(shifts) / 10) / 2,
        np.log(shifts.sum() / max(is_shared.sum(), 1) + 0.02) / 2 + 1,
        np.log(shifts @ summary.relevance**2 / (summary.relevance @ summary.relevance + 1e-9) + 0.02) / 2 + 1,
        average_field(source.source_distance) / 2,
        average_field(source.tree_spread) / 2,
        average_field(source.site_variance_fraction),
        np.log(min(site_codes.max() + 1, 25)) / 2,
        0 if labels.groups is None else np.log(n_labels / len(np.unique(labels.groups))),
        np.log(labels.sample_weight).std() / 2,
        2 - 2 * len(np.unique(y)) / n_labels,
        2 * np.mean(y == 0),
        y.min() < 0 <= low,
        summary.has_standards,
    ]
    spans = [0, 0] if label_span is None else np.log(label_span / np.array([summary.time_span, SECONDS_PER_YEAR])) / 2
    structures = [
        getattr(source, name) is not None for name in SourceRows._fields[SourceRows._fields.index("leaves") :]
    ]
    return np.clip([*features, *spans, *structures, *component_mask[1:4], *summary.statistics], -5, 5)
