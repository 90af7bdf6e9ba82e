"""Episodes. An episode is one draw of labelled and test rows from an augmented task, padded to fixed shapes."""

from typing import Any, NamedTuple

import numpy as np

from skda.ensemble._graph.expression import EvaluationCache, make_input
from skda.ensemble._target.columns import MAX_COLUMNS, MAX_PRINCIPAL_COMPONENTS
from skda.ensemble._target.design import Observations, build_labels, evaluate_rows, fit_design
from skda.ensemble._target.hypernetwork.records import Labels, Rows, TaskFeatures
from skda.ensemble._target.source_view import SourceRows

from .augmentations import augment_task
from .cached_task import SITE_TERM_WIDTHS, CachedTask
from .label_draws import corrupt_labels, draw_rows

N_QUERIES = 40
N_DRAWS = 2  # per augmented task
MIN_TEST_ROWS = 20
NOISE_FREE_FAMILIES = ("simulations", "physical laws", "exact line")
ROW_WIDTHS = {
    "predictions": 2,
    "columns": MAX_COLUMNS,
    "clipped_columns": MAX_COLUMNS,
    "extrapolation": MAX_COLUMNS,
    "leaves": 16,
    "principal_components": MAX_PRINCIPAL_COMPONENTS,
    "new_categories": 2,
    "times": 1,
    "sites": 1,
    **SITE_TERM_WIDTHS,
}
INPUT_ROWS = SourceRows(*map(make_input, SourceRows._fields))


class Bucket(NamedTuple):
    """A range of label counts, whose episodes are padded to the largest, so that they share one compiled function."""

    min_labels: int
    max_labels: int


class Episode(NamedTuple):
    """The inputs of the hypernetwork, and the expected outputs."""

    task: TaskFeatures
    labelled: Rows
    labels: Labels
    queries: Rows
    y_queries: Any
    bounds: Any  # that the labels do not violate
    is_wrong_label: Any
    has_step: Any  # between the first and the last label: 0 or 1, and -1 if unknown
    label_variance: Any  # over all the task's rows
    label_mean: Any  # likewise; 0 unless the labels are bounded by 0
    is_noise_free: Any


def _pad_array(values: np.ndarray, shape: tuple[int, ...], fill_value: float = 0.0, dtype: type = float) -> np.ndarray:
    """Return `values` in the leading corner of an array of `shape`, without any columns that do not fit."""
    padded: np.ndarray = np.full(shape, fill_value, dtype)
    corner = tuple(map(slice, np.minimum(values.shape, shape)))
    padded[corner] = values[corner]
    return padded


def _pad_rows(rows: Rows, n_rows: int) -> Rows:
    """Return `rows` with `n_rows` rows and every field at its full width, in float32 except for the predictions."""
    fields = {}
    for name, values in rows._asdict().items():
        values = np.zeros((0, 0)) if values is None else values
        shape = (n_rows, ROW_WIDTHS.get(name, values.shape[1]))
        fields[name] = _pad_array(values, shape, dtype=float if name == "predictions" else np.float32)
    return Rows(**fields)


def pad_inputs(task: TaskFeatures, rows: Rows, labels: Labels, n_padded: int) -> tuple[TaskFeatures, Rows, Labels]:
    """Return the inputs of the hypernetwork with `n_padded` labels, MAX_COLUMNS columns and no absent field."""
    column_fields = {
        name: _pad_array(values := getattr(task, name), (MAX_COLUMNS, *values.shape[1:]))
        for name in ("column_features", "column_mask", "is_source_column")
    }
    label_fields = {
        name: _pad_array(values, (n_padded, *values.shape[1:]), name == "sample_weight")
        for name, values in zip(Labels._fields[:-1], labels)
    }
    groups = -1 - np.arange(n_padded)
    if labels.groups is not None:
        groups[: len(labels.y)] = labels.groups
    return task._replace(**column_fields), _pad_rows(rows, n_padded), Labels(**label_fields, groups=groups)


def make_cache(rows: SourceRows, indices: np.ndarray) -> EvaluationCache:
    """Return the cache in which INPUT_ROWS have the values of the rows `indices` of `rows`."""
    return EvaluationCache({key: values[indices] for key, values in zip(INPUT_ROWS, rows) if values is not None})


def _rescale_to_visible_rows(task: CachedTask, visible: np.ndarray) -> CachedTask:
    """Return `task` with its features standardised as if ``adapt`` had received only the rows `visible`."""
    summary, features = task.summary, task.rows.features
    mean, scale = features[visible].mean(axis=0), np.hypot(features[visible].std(axis=0), summary.column_stds)
    scale = np.where(scale > 1e-6, scale, np.inf)
    means = (summary.column_means - mean) / scale * (summary.column_stds > 0)
    summary = summary._replace(column_means=means, column_stds=summary.column_stds / scale)
    return task.replace_rows(features=(features - mean) / scale)._replace(summary=summary)


def _estimate_source_from_labels(task: CachedTask, labelled: np.ndarray) -> CachedTask:
    """Return `task` as a ``FrozenEstimator`` sees it without source rows: the rows `labelled` stand in for those."""
    y, residuals = task.y[labelled], (task.y - task.prediction)[labelled]
    unit, residuals = y.std() or abs(y.mean()) or 1.0, residuals - np.median(residuals)
    noise_std, features = np.sqrt(np.mean(residuals**2)) / unit + 1e-7, task.rows.features[labelled]
    summary = task.summary._replace(
        r2=1 - noise_std**2,
        label_range=np.array([y.min(), y.max()]) / unit,
        column_means=features.mean(axis=0),
        column_stds=features.std(axis=0),
    )
    task = task.replace_rows(predictions=task.rows.predictions / unit, noise_std=np.full(len(task.y), noise_std))
    return task._replace(summary=summary, y=task.y / unit, bounds=task.bounds / unit)


def draw_episode(task: CachedTask, n_labels: int, n_padded: int, rng: np.random.Generator) -> Episode:
    """Return an episode of `task` with `n_labels` labels, padded to `n_padded`."""
    labelled, queries = draw_rows(task, n_labels, N_QUERIES, rng)
    if not task.y[labelled].any():  # labels of 0 cannot reveal another unit
        task = task._replace(y=task.y / task.unit_factor)
    is_frozen = task.rows.leaves is None and task.rows.site_effects is None and rng.random() < 0.35
    if is_frozen:
        task = _estimate_source_from_labels(task, labelled)
    y, is_wrong = corrupt_labels(task, labelled, rng)
    if is_frozen or rng.random() < 0.35:
        task = _rescale_to_visible_rows(task, labelled)
    weight = np.ones(n_labels) if task.sample_weight is None else task.sample_weight[labelled]
    groups = np.arange(n_labels) if task.groups is None else task.groups[labelled]
    source = SourceRows(*(None if values is None else key for key, values in zip(INPUT_ROWS, task.rows)))
    cache = make_cache(task.rows, labelled)
    labels = build_labels(task.summary, source, Observations(y, weight / weight.mean(), groups), cache)
    design = fit_design(
        task.summary, source, labels, cache, is_residual_only=task.rows.leaves is None or rng.random() < 0.03
    )

    has_step = -1.0
    if task.step_time is not None:
        times = task.rows.timestamps[labelled]
        has_step = float(times.min() < task.step_time < times.max())
    return Episode(
        *pad_inputs(design.task, evaluate_rows(design.rows, cache), labels, n_padded),
        queries=_pad_rows(evaluate_rows(design.rows, make_cache(task.rows, queries)), N_QUERIES),
        y_queries=task.y[queries],
        bounds=np.where([y.min() >= task.bounds[0], y.max() <= task.bounds[1]], task.bounds, [-np.inf, np.inf]).clip(
            -1e30, 1e30
        ),
        is_wrong_label=_pad_array(is_wrong, (n_padded,)),
        has_step=has_step,
        label_variance=task.y.var(),
        label_mean=task.y.mean() * (task.bounds[0] == 0 and task.y.min() >= 0),
        is_noise_free=float(task.family in NOISE_FREE_FAMILIES),
    )


def stack_records(records: list[Any]) -> Any:
    """Return one record like the (nested) named tuples `records`, with their arrays stacked on a new first axis."""
    if isinstance(first := records[0], tuple):
        return type(first)(*(stack_records(list(values)) for values in zip(*records)))
    return np.array(records)


def sample_episodes(task: CachedTask, bucket: Bucket, rng: np.random.Generator) -> Episode:
    """Return N_DRAWS episodes of one augmentation of `task`, stacked along a first axis."""
    fields = {name: values for name, values in task.rows._asdict().items() if values is not None}
    task = task.replace_rows(**{name: values.astype(float) for name, values in fields.items() if values.dtype == "f2"})
    with np.errstate(invalid="ignore", divide="ignore"):  # a random function of constant columns is NaN
        task = augment_task(task, rng)
    n_labels = min(int(rng.integers(bucket.min_labels, bucket.max_labels + 1)), len(task.y) - MIN_TEST_ROWS)
    return stack_records([draw_episode(task, n_labels, bucket.max_labels, rng) for _ in range(N_DRAWS)])
