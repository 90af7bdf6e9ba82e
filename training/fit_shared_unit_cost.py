"""Fit SHARED_UNIT_COST: ``python -m training.fit_shared_unit_cost``.

For each cost it prints how often, without labels, a fault of several columns is found in real tables as they are, and
after two or three columns have changed their unit. It selects the least cost within MAX_FALSE_POSITIVE_RATE.
"""

import argparse
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from skda._data.outliers import mask_outliers
from skda.ensemble._calibration import shared_units
from skda.ensemble._source.stats import ColumnStats

from .evaluate import add_task_options
from .faults import change_shared_unit
from .sampling import REAL_FAMILY, get_family, sample_task

COSTS = np.arange(3, 7.1, 0.5)
MAX_FALSE_POSITIVE_RATE = 0.005


def detect_shared_units(split: str, index: int) -> list[tuple[str, float, bool]]:
    """Return (condition, cost, whether a fault of several columns is found) for the task numbered `index`."""
    task, records = sample_task(split, index), []
    names = task.X.select_dtypes("number").columns.intersection(task.X_target.select_dtypes("number").columns)
    changed = change_shared_unit(task, np.random.default_rng(index))
    for condition, variant in ({"clean": task} | ({"changed": changed} if changed else {})).items():
        stats = [ColumnStats.from_array(mask_outliers(X[names].to_numpy(float))) for X in (task.X, variant.X_target)]
        for cost in COSTS:
            with patch.object(shared_units, "SHARED_UNIT_COST", cost):
                faults = shared_units.add_shared_unit_faults([], *stats)
            records.append((condition, cost, any(fault.log_odds > 0 for fault in faults)))
    return records


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_task_options(parser)
    parser.set_defaults(split="training", tasks=800)
    options = parser.parse_args()
    indices = [index for index in range(options.tasks) if get_family(index) == REAL_FAMILY]
    results = Parallel(options.jobs)(delayed(detect_shared_units)(options.split, index) for index in indices)
    table = pd.DataFrame([record for records in results for record in records], columns=["condition", "cost", "rate"])
    rates = table.groupby(["cost", "condition"])["rate"].mean().unstack()
    print(rates.to_string(float_format="{:.3f}".format))
    print("SHARED_UNIT_COST =", rates.index[rates["clean"] <= MAX_FALSE_POSITIVE_RATE].min())
