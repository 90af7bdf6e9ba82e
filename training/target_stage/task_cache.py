"""Fit each scenario's source once, and keep what the target stage reads of its target rows."""

import warnings

import numpy as np

from skda import AutoTransferRegressor
from skda.ensemble._arguments import TargetData
from skda.ensemble._calibration.calibrate import calibrate_columns
from skda.ensemble._calibration.label_likelihood import score_labels
from skda.ensemble._calibration.prior_mean import PriorMean
from skda.ensemble._target.source_view import SourceRows
from skda.ensemble._target.source_view_builder import build_source_rows, summarize_source

from ..task import Task
from .cached_task import SITE_TERM_WIDTHS, CachedTask
from .scenarios import get_scenario_family, sample_numbered_scenario

N_CALIBRATION_LABELS = 20
MAX_ROWS = 300
MAX_FEATURE_VALUE = 6e4  # of float16
FULL_PRECISION_FIELDS = ("predictions", "noise_std", "timestamps")


def _compress_rows(rows: SourceRows) -> SourceRows:
    """Return `rows` in float16 where that is precise enough, with the site features reduced to their leading axes."""
    fields = {name: values for name, values in rows._asdict().items() if values is not None}
    for name in fields.keys() & SITE_TERM_WIDTHS.keys():
        fields[name] = fields[name] @ np.linalg.svd(fields[name], full_matrices=False).Vh[: SITE_TERM_WIDTHS[name]].T
    for name, values in fields.items():
        if values.dtype.kind == "f" and name not in FULL_PRECISION_FIELDS:
            fields[name] = values.clip(-MAX_FEATURE_VALUE, MAX_FEATURE_VALUE).astype(np.float16)
    return SourceRows(**fields)


def extract_task(model: AutoTransferRegressor, task: Task, family: str) -> CachedTask:
    """Calibrate the target of `task` with a few of its labels, and evaluate the source `model` on all its rows."""
    source, X, y = model._load_source_model(), task.X_target[:MAX_ROWS], task.y_target[:MAX_ROWS]
    labelled = np.linspace(0, len(y) - 1, N_CALIBRATION_LABELS).astype(int)
    labels = np.where(np.isin(np.arange(len(y)), labelled), y, np.nan)
    target = TargetData.from_arguments(
        source.schema,
        1,
        X,
        labels,
        standards=task.standards,
        domain_column=task.domain_column,
        source_sites=source.site_names,
    )
    calibration = calibrate_columns(source, target, score_labels)
    inputs = calibration.inputs.take_rows(labelled)
    cache, all_rows = inputs.to_cache(), calibration.inputs.to_cache()
    expressions = build_source_rows(
        [PriorMean.from_transform(item, 0, cache) for item in calibration.transforms], cache
    )
    rows = SourceRows(*(None if expression is None else all_rows[expression] for expression in expressions))
    summary = summarize_source(calibration.transforms, 0, cache, inputs, task.standards is not None)
    label_model = source.outputs[0].label_model
    bounds = summary.label_scale.standardize(np.array([label_model.lower_bound, label_model.upper_bound]))
    return CachedTask(
        family, summary, _compress_rows(rows), summary.label_scale.standardize(y), bounds, task.is_chronological
    )


def extract_scenario(split: str, index: int) -> list[CachedTask]:
    """Return the tasks of the scenario numbered `index` of `split`; none if the default rejects its table."""
    tasks = sample_numbered_scenario(split, index)
    with warnings.catch_warnings(action="ignore"):
        try:
            model = AutoTransferRegressor(domain_column=tasks[0].domain_column, random_state=0).fit(
                tasks[0].X, tasks[0].y
            )
            return [extract_task(model, task, get_scenario_family(index)) for task in tasks]
        except ValueError:  # such as a text column that may hold dates
            return []
