"""Choose the columns that the hypernetwork gives a state: source outputs, time, steps and features."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array
from .._graph.expression import EvaluationCache, Expression, compare_equal
from .._graph.operations import interpolate_values, make_ones, select_columns
from .screening import Projection, Step, find_step, select_columns_forward
from .source_view import SourceRows, SourceSummary

MAX_COLUMNS = 32
N_SCREENED_COLUMNS, N_COMPONENT_COLUMNS = 4, 4  # of a table with more columns than that
MAX_PRINCIPAL_COMPONENTS = 24
N_STEP_FEATURES = 8
COLUMN_TYPES = (
    "prediction",
    "ridge",
    "gaussian process",
    "trees",
    "recalibration",
    "trend",
    "time",
    "step",
    "gain step",
    "feature",
    "screened feature",
    "principal component",
)
SOURCE_COLUMN_TYPES = (*COLUMN_TYPES[:6], "gain step")


class ColumnBlock(NamedTuple):
    """Columns whose typical spread is about 1."""

    values: Expression
    types: list[str]  # one of COLUMN_TYPES for each
    feature_indices: Array | None = None  # in ``SourceRows.features``
    n_candidates: int = 1  # from which the labels selected each


def build_source_blocks(summary: SourceSummary, rows: SourceRows, noise_std: float) -> list[ColumnBlock]:
    """Return the source's prediction, then its differences from other predictions in units of `noise_std`."""
    prediction = select_columns(rows.predictions, 0)
    blocks = [ColumnBlock(prediction / np.sqrt(max(summary.r2, 0.05)), ["prediction"])]
    if rows.learner_deviations is not None:
        blocks.append(ColumnBlock(rows.learner_deviations * (3 / noise_std), ["ridge", "gaussian process", "trees"]))
    if summary.has_second_calibration:
        blocks.append(ColumnBlock((select_columns(rows.predictions, 1) - prediction) / noise_std, ["recalibration"]))
    if rows.trend is not None:
        blocks.append(ColumnBlock(rows.trend / noise_std, ["trend"]))
    return blocks


def _make_projection(prediction: Array, site_codes: Array) -> Projection:
    """Return the projection that removes each site's mean and a multiple of the source's `prediction`."""
    projection = Projection(site_codes)
    projection.add_direction(prediction - prediction.mean())
    return projection


def build_time_blocks(
    times: Expression, sites: Expression | None, prediction: Expression, y: Array, cache: EvaluationCache
) -> tuple[list[ColumnBlock], list[Step], Array]:
    """Return the time and the most probable steps: one in the gain, and two in the offset.

    Also return the steps in the offset, and N_STEP_FEATURES measures of the evidence for the first of them.
    """
    site_codes = np.zeros(len(y), int) if sites is None else cache[sites]
    projection, blocks, steps = _make_projection(cache[prediction], site_codes), [ColumnBlock(3 * times, ["time"])], []
    trend_log_likelihood = projection.compute_log_likelihoods(cache[times][:, None], y)[0]
    constant, centred = make_ones(times), (prediction - cache[prediction].mean()) / (cache[prediction].std() + 0.01)
    for column_type, factor in ("gain step", centred), ("step", constant), ("step", constant):
        if step := find_step(cache[times], site_codes, y, cache[factor], projection):
            ramp = interpolate_values(times, step.times, 2 * step.cumulative_probability)
            ramp = ramp if sites is None or step.site_code is None else ramp * compare_equal(sites, step.site_code)
            blocks.append(
                ColumnBlock((ramp - cache[ramp].mean()) * factor, [column_type], n_candidates=step.n_candidates)
            )
            steps.append(step)
            if column_type == "step":
                projection.add_direction(step.values)
    if not steps:
        return blocks, [], np.zeros(N_STEP_FEATURES)
    log_likelihoods = np.array([step.log_likelihood for step in steps] + [trend_log_likelihood])
    n_after = steps[1].values.sum()
    features = [
        *np.arcsinh(log_likelihoods / 2),
        *np.arcsinh((log_likelihoods[1] - log_likelihoods[[0, 3]]) / 2),
        2 * np.diff(steps[1].cumulative_probability).max(),
        np.log(min(n_after, len(y) - n_after) + 0.1),
    ]
    return blocks, steps[1:], np.clip(features, -4, 4)


def build_feature_blocks(
    summary: SourceSummary, rows: SourceRows, site_codes: Array, y: Array, cache: EvaluationCache, max_columns: int
) -> tuple[list[ColumnBlock], Expression | None]:
    """Return at most `max_columns` columns of the features, and their principal components if they are more.

    Of a wide table these are the target-only and the most relevant features, those of the others that explain most
    of the residuals, and the leading principal components.
    """
    values, prediction = cache[rows.features], cache[rows.predictions][:, 0]
    if (n_features := values.shape[1]) <= max_columns:
        return [ColumnBlock(rows.features, ["feature"] * n_features, np.arange(n_features))], None
    mean = values.mean(axis=0)
    centred, n_kept = values - mean, max_columns - N_SCREENED_COLUMNS - N_COMPONENT_COLUMNS
    is_target_only = summary.column_stds == 0
    priority = np.where(is_target_only & (is_target_only.cumsum() <= n_kept // 2), 2, summary.relevance.round(6))
    explained = Projection(np.zeros(len(y))).compute_explained_fractions(centred, prediction)
    kept, others = np.split(np.lexsort([-explained.round(9), -priority]), [n_kept])
    projection = _make_projection(prediction, site_codes)
    screened = others[select_columns_forward(centred[:, others], y, projection, N_SCREENED_COLUMNS)]
    blocks = [
        ColumnBlock(select_columns(rows.features, kept), ["feature"] * n_kept, kept),
        ColumnBlock(
            select_columns(rows.features, screened), ["screened feature"] * len(screened), screened, len(others)
        ),
    ]
    _, singular_values, axes = np.linalg.svd(centred, full_matrices=False)
    if not (rank := min(np.sum(singular_values > 1e-6 * singular_values[0] + 1e-12), MAX_PRINCIPAL_COMPONENTS)):
        return blocks, None
    components = (rows.features - mean) @ (axes[:rank].T * np.sqrt(len(y)) / np.linalg.norm(singular_values))
    leading = np.arange(min(rank, N_COMPONENT_COLUMNS))
    leading_block = ColumnBlock(3 * select_columns(components, leading), ["principal component"] * len(leading))
    return [*blocks, leading_block], components
