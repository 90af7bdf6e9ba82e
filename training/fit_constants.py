"""Fit constants that ``adapt`` reads: ``python -m training.fit_constants [NAME ...]``.

It changes one constant at a time, and adapts to real tables with and without a fault in one column. The loss is the
expected log error when each fault has the probability FAULT_PROBABILITY. For each constant it prints the value of least
loss, among those that raise the false-positive rate on clean tables by at most MAX_FALSE_POSITIVE_INCREASE. The current
value stays unless the gain exceeds one standard error. So one run moves a constant by at most its factor in CONSTANTS.
"""

import argparse
import warnings
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skda import AutoTransferRegressor
from skda.ensemble._calibration import faults, prior_mean

from .evaluate import FAULT_LABEL_COUNT, add_task_options
from .faults import inject_faults
from .sampling import REAL_FAMILY, get_family, sample_task
from .summary import ERROR_FLOOR

# By name: the module, and the factor by which the value is multiplied and divided.
CONSTANTS = dict.fromkeys(
    ["UNIT_COST", "NOISE_COST", "LOG_ODDS_THRESHOLD", "LIKELIHOOD_POWER", "SCALE_STD_FACTOR"], (faults, 1.5)
) | {"R2_EXPONENT": (prior_mean, 4.0)}
FAULT_PROBABILITY = 0.05
MAX_FALSE_POSITIVE_INCREASE = 0.005
CONDITION_WEIGHTS = pd.Series(
    {"clean": 1 - 2 * FAULT_PROBABILITY, "unit change": FAULT_PROBABILITY, "noise sensor": FAULT_PROBABILITY}
)


def get_current_value(name: str) -> float:
    """Return the value in the installed package of the constant `name`, a key of CONSTANTS."""
    return getattr(CONSTANTS[name][0], name)


def evaluate_settings(split: str, index: int, names: list[str]) -> list[dict[str, Any]]:
    """Return the log error of a task per setting and condition. An odd `index` passes no unlabelled row to adapt."""
    task = sample_task(split, index)
    variants = {"clean": task} | inject_faults(task, np.random.default_rng(index))
    if len(variants) == 1 or FAULT_LABEL_COUNT not in task.label_counts:
        return []
    draw, records = task.draw_labels(FAULT_LABEL_COUNT, 0), []
    rows = draw.labelled if index % 2 else draw.visible
    labels = np.where(np.isin(rows, draw.labelled), task.y_target[rows], np.nan)
    settings = [(names[0], 1.0)] + [(name, CONSTANTS[name][1] ** power) for name in names for power in (-1, 1)]
    with warnings.catch_warnings(action="ignore"):
        source_model = AutoTransferRegressor().fit(task.X, task.y)
        for name, factor in settings:
            for condition in CONDITION_WEIGHTS.index:
                X_target = variants[condition].X_target
                with patch.object(CONSTANTS[name][0], name, factor * get_current_value(name)):
                    model = source_model.adapt(X_target.iloc[rows], labels)
                error = np.mean((model.predict(X_target.iloc[draw.test]) - task.y_target[draw.test]) ** 2)
                records.append(
                    {"task": index, "constant": name, "factor": factor, "condition": condition}
                    | {"log_error": np.log(error / task.y_target.var() + ERROR_FLOOR)}
                    | {"detected": any(item.kind in ("units", "broken sensor") for item in model.report().findings)}
                )
    return records


def evaluate_valid_task(split: str, index: int, names: list[str]) -> list[dict[str, Any]]:
    """Return `evaluate_settings`, or no record if the default rejects the task as invalid input."""
    try:
        return evaluate_settings(split, index, names)
    except ValueError:
        return []


def summarize_settings(results: pd.DataFrame) -> pd.DataFrame:
    """Return, per setting, its changes from the current one in log error, in loss and in the false-positive rate."""
    table = results.pivot(index=["constant", "factor", "task"], columns="condition", values=["log_error", "detected"])
    table = table.astype(float)
    changes = table.sub(table.xs(1.0, level="factor").droplevel("constant"), level="task")
    losses = (changes["log_error"] @ CONDITION_WEIGHTS).groupby(["constant", "factor"])
    means = changes.groupby(["constant", "factor"]).mean()
    return means["log_error"].assign(loss=losses.mean(), std=losses.sem(), false_positives=means["detected", "clean"])


def select_factor(summary: pd.DataFrame) -> float:
    """Return the factor of least loss in `summary`, the rows of one constant; 1 unless it is a significant gain."""
    is_allowed = (summary["loss"] < -summary["std"]) & (summary["false_positives"] <= MAX_FALSE_POSITIVE_INCREASE)
    return float(summary["loss"][is_allowed].idxmin()) if is_allowed.any() else 1.0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=CONSTANTS, help="the constants to fit (default: all)")
    add_task_options(parser)
    parser.set_defaults(split="training", tasks=480)
    options = parser.parse_args()
    constants = options.names or list(CONSTANTS)
    indices = [index for index in range(options.tasks) if get_family(index) == REAL_FAMILY]
    jobs = (delayed(evaluate_valid_task)(options.split, index, constants) for index in indices)
    task_records = Parallel(options.jobs)(jobs)
    settings_summary = summarize_settings(pd.DataFrame([record for records in task_records for record in records]))
    print(settings_summary.to_string(float_format="{:.4f}".format))
    for constant in constants:
        print(f"{constant} = {get_current_value(constant) * select_factor(settings_summary.loc[constant]):.3g}")
