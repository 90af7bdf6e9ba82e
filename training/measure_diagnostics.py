"""Measure the diagnostics on numbered tasks: ``python -m training.measure_diagnostics``.

A model is adapted to half of each target, with 20 labels, and checks batches of the other half. The script prints how
often each test fires without a fault, how often it fires with one, and how well ``expected_error`` predicts the RMSE.
"""

import argparse
import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skda import AutoTransferRegressor

from .evaluate import add_task_options
from .faults import change_shared_unit, inject_batch_faults
from .sampling import get_family, sample_task
from .task import Task

N_LABELS = 20
BATCH_SIZES = (1, 10, 30, 200)
LABEL_SENTINEL = -200.0
ERROR_PATTERNS = {"label column": "holds the labels", "zeros for NaN": "Use NaN for unlabelled rows"}

type Record = tuple[str, str, float]  # the table, the row in it, and a value to average


def _run_input_tests(source_model: AutoTransferRegressor, X: pd.DataFrame, y: np.ndarray) -> dict[str, bool]:
    """Return whether each test for a mistake in the input fires when `source_model` is adapted to `X` and `y`."""
    findings, message = [], ""
    try:
        findings = source_model.adapt(X, y).report().findings
    except ValueError as error:
        message = str(error)
    return {name: pattern in message for name, pattern in ERROR_PATTERNS.items()} | {
        "target label sentinel": any(item.text.startswith("y_target contains") for item in findings),
        "shared unit": any("rescaled" in item.text and len(item.columns) > 1 for item in findings),
    }


def _measure_input_tests(
    source_model: AutoTransferRegressor, task: Task, rows: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> Iterator[Record]:
    """Yield the false positives of the tests for mistakes on the target's `rows`, and their detections."""
    X, is_labelled = task.X_target.iloc[rows], ~np.isnan(labels)
    for name, fires in _run_input_tests(source_model, X, labels).items():
        yield "false positives", name, fires
    yield "false positives", "shared unit, no labels", _run_input_tests(source_model, X, np.nan * labels)["shared unit"]
    findings = source_model.report().findings
    yield "false positives", "source label sentinel", any(item.text.startswith("y contains") for item in findings)
    is_sentinel = is_labelled & (np.cumsum(is_labelled) % 4 == 0)
    mistakes = {
        "label column": (X.assign(label=labels), labels),
        "zeros for NaN": (X, np.nan_to_num(labels)),
        "target label sentinel": (X, np.where(is_sentinel, LABEL_SENTINEL, labels)),
    }
    if changed := change_shared_unit(task, rng):
        mistakes["shared unit"] = changed.X_target.iloc[rows], labels
        fired = _run_input_tests(source_model, mistakes["shared unit"][0], np.nan * labels)
        yield "detections", "shared unit, no labels", fired["shared unit"]
    for name, arguments in mistakes.items():
        yield "detections", name, _run_input_tests(source_model, *arguments)[name]


def measure_task(source_model: AutoTransferRegressor, task: Task, rng: np.random.Generator) -> Iterator[Record]:
    """Yield the records of `task`, whose source `source_model` was fitted on."""
    order = np.arange(len(task.y_target)) if task.is_chronological else rng.permutation(len(task.y_target))
    seen, unseen = np.array_split(order, 2)
    X, X_new, y_new = task.X_target.iloc[seen], task.X_target.iloc[unseen], task.y_target[unseen]
    labels = np.where(rng.permutation(len(seen)) < N_LABELS, task.y_target[seen], np.nan)
    yield from _measure_input_tests(source_model, task, seen, labels, rng)

    model = source_model.adapt(X, labels, standards=task.standards)
    for size in BATCH_SIZES:
        yield "false positives", f"check, {size} rows", not model.check(X_new[:size]).holds
        yield "false positives", f"check, {size} labelled rows", not model.check(X_new[:size], y_new[:size]).holds
    yield "false positives", "outlier rows", model.check(X_new).unfamiliar.mean()
    if task.standards is not None:
        result = source_model.adapt(standards=task.standards).check(X_new)
        yield "false positives", "outlier rows, standards alone", result.unfamiliar.mean()
        yield "false positives", "check, standards alone", not result.holds
    for name, batch in inject_batch_faults(X_new, rng).items():
        yield "detections", f"check, {name}", not model.check(batch).holds

    for count in 5, N_LABELS:
        model = source_model.adapt(X, np.where(np.cumsum(~np.isnan(labels)) <= count, labels, np.nan))
        report, rmse = model.report(), np.sqrt(np.mean((model.predict(X_new) - y_new) ** 2)) + 1e-300
        low, high = report.expected_error_range
        yield "expected error", f"log of its ratio to the RMSE, {count} labels", np.log(report.expected_error / rmse)
        yield "expected error", f"coverage of its interval, {count} labels", low < rmse < high


def list_records(split: str, index: int) -> list[tuple]:
    """Return `measure_task` with `index` and the family in each record, up to any rejection of the task."""
    task, records = sample_task(split, index), []
    with warnings.catch_warnings(action="ignore"):
        try:
            source_model = AutoTransferRegressor(domain_column=task.domain_column).fit(task.X, task.y)
            for record in measure_task(source_model, task, np.random.default_rng(index)):
                records.append((index, get_family(index), *record))
        except ValueError:
            pass
    return records


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_task_options(parser)
    parser.set_defaults(tasks=300)
    options = parser.parse_args()
    jobs = (delayed(list_records)(options.split, index) for index in range(options.tasks))
    records = [record for records in Parallel(options.jobs)(jobs) for record in records]
    results = pd.DataFrame(records, columns=["task", "family", "table", "row", "value"]).astype({"value": float})
    print(results.groupby(["table", "row"])["value"].agg(["mean", "size"]).to_string(float_format="{:.3f}".format))
