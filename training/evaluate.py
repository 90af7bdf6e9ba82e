"""Score the installed AutoTransferRegressor on numbered tasks: ``python -m training.evaluate OUTPUT.csv``.

It uses only the public API, so that training.compare can run it on any revision from 0.3.0.
"""

import argparse
import warnings
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from skda import AutoTransferRegressor

from .faults import inject_faults
from .sampling import REAL_FAMILY, SPLITS, get_family, sample_task
from .tables import read_table_list
from .task import LabelDraw, Task

N_DRAWS = 2
FAULT_LABEL_COUNT = 20
COVERAGE = 0.9
DATA_MODIFYING_KINDS = {"units", "gap code", "wrong label", "replicates", "broken sensor"}


def score_draw(source_model: AutoTransferRegressor, task: Task, draw: LabelDraw) -> dict[str, Any]:
    """Adapt `source_model` to the labels of `draw`, and return its scores on the test rows.

    "error" is the MSE over the variance of the target's labels, and "interval_score" is in their standard deviations.
    """
    labels = np.where(np.isin(draw.visible, draw.labelled), task.y_target[draw.visible], np.nan)
    model = source_model.adapt(task.X_target.iloc[draw.visible], labels, standards=task.standards)
    X_test, y_test = task.X_target.iloc[draw.test], task.y_target[draw.test]
    low, high = model.predict_interval(X_test, COVERAGE).T
    excess = np.maximum(np.maximum(low - y_test, y_test - high), 0)
    return {
        "error": np.mean((model.predict(X_test) - y_test) ** 2) / task.y_target.var(),
        "interval_score": np.mean(high - low + 2 / (1 - COVERAGE) * excess) / task.y_target.std(),
        "coverage": np.mean(excess == 0),
        "modifies_data": any(finding.kind in DATA_MODIFYING_KINDS for finding in model.report().findings),
    }


def evaluate_task(split: str, index: int) -> list[dict[str, Any]]:
    """Return one record per condition, label count and draw of a task; or one with "rejection" if it raises."""
    task, family = sample_task(split, index), get_family(index)
    identity = {
        "task": index,
        "family": family,
        "cluster": read_table_list()["group"][task.table] if task.table else f"{family} {index}",
        "description": task.description,
    }
    runs = [("clean", task, count) for count in task.label_counts]
    if family == REAL_FAMILY:
        faulty_tasks = inject_faults(task, np.random.default_rng(index))
        runs += [(condition, faulty, FAULT_LABEL_COUNT) for condition, faulty in faulty_tasks.items()]
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        try:
            start = process_time()
            source_model = AutoTransferRegressor(domain_column=task.domain_column).fit(task.X, task.y)
            identity["fit_seconds"] = process_time() - start
            return [
                identity
                | {"condition": condition, "label_count": count}
                | score_draw(source_model, variant, variant.draw_labels(count, seed))
                for condition, variant, count in runs
                for seed in range(N_DRAWS)
            ]
        except ValueError as error:
            return [identity | {"rejection": str(error)}]


def add_task_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that select the tasks and the number of processes to `parser`."""
    parser.add_argument("--split", choices=SPLITS, default="validation")
    parser.add_argument("--tasks", type=int, default=600, help="the number of tasks (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=-1, help="the number of processes (default: one per core)")


if __name__ == "__main__":
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("output", help="the CSV file to write")
    add_task_options(argument_parser)
    options = argument_parser.parse_args()
    results = Parallel(options.jobs)(delayed(evaluate_task)(options.split, index) for index in range(options.tasks))
    pd.DataFrame([record for records in results for record in records]).to_csv(options.output, index=False)
