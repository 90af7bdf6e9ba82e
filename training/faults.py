"""Faults in the columns of a task's target, to measure what column calibration recovers and what ``check`` detects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .task import Task

MIN_DISTINCT_VALUES = 20  # of a column that counts as a sensor
# The condition that each fault is compared with. The values of a sensor that gives only noise are lost.
REFERENCE_CONDITIONS = {"unit change": "clean", "noise sensor": "absent sensor"}


def _list_sensors(X: pd.DataFrame) -> list[str]:
    """Return the names of the numeric columns of `X` that have at least MIN_DISTINCT_VALUES values."""
    return [name for name in X.select_dtypes("number") if X[name].nunique() >= MIN_DISTINCT_VALUES]


def _replace_columns(X: pd.DataFrame, columns: Any) -> pd.DataFrame:
    """Return a copy of `X` with the `columns` of a mapping, whose names need not be strings."""
    X = X.copy()
    for name, values in columns.items():
        X[name] = values
    return X


def change_shared_unit(task: Task, rng: np.random.Generator) -> Task | None:
    """Return `task` with two or three target columns times one factor of 3 to 30, or divided by it; or None."""
    if len(sensors := _list_sensors(task.X_target.filter(_list_sensors(task.X)))) < 2:
        return None
    names = rng.permutation(sensors)[: rng.integers(2, 4)].tolist()
    factor = np.exp(rng.choice([-1, 1]) * rng.uniform(np.log(3), np.log(30)))
    return replace(task, X_target=_replace_columns(task.X_target, task.X_target[names] * factor))


def inject_batch_faults(X: pd.DataFrame, rng: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Return the batch `X` under each fault that its columns allow, by the name of the fault."""
    sensors, position, batches = rng.permutation(_list_sensors(X)).tolist(), np.linspace(0, 1, len(X)), {}
    for name in sensors[:1]:
        batches["last tenth of a column times 1000"] = _replace_columns(
            X, {name: X[name] * np.where(position > 0.9, 1000, 1)}
        )
        batches["a quarter of a column 0"] = _replace_columns(X, {name: X[name].mask(rng.random(len(X)) < 0.25, 0)})
    if len(sensors) > 1:
        batches["two columns swapped"] = _replace_columns(X, {sensors[0]: X[sensors[1]], sensors[1]: X[sensors[0]]})
        correlations = (X[sensors].corr().abs() - np.eye(len(sensors))).max()
        if correlations.max() > 0.9:
            name = correlations.idxmax()
            batches["a correlated column plus 2 std"] = _replace_columns(X, {name: X[name] + 2 * X[name].std()})
    for name in [name for name in X.select_dtypes(exclude=["number", "datetime"]) if X[name].nunique() > 1][:1]:
        batches["a stuck category"] = _replace_columns(X, {name: X[name].mode()[0]})
    return batches


def draw_sensor_column(task: Task, rng: np.random.Generator) -> str | None:
    """Return a continuous column, with odds that grow with its rank correlation to the labels; or None."""
    numeric = task.X.select_dtypes("number").reset_index(drop=True)
    numeric = numeric.loc[
        :, (numeric.nunique() >= MIN_DISTINCT_VALUES) & (task.X_target[numeric.columns].nunique() > 1)
    ]
    if not numeric.shape[1]:
        return None
    weights = numeric.rank().corrwith(pd.Series(task.y).rank()).fillna(0).to_numpy() ** 2 + 1e-3
    return numeric.columns[rng.choice(len(weights), p=weights / weights.sum())]


def inject_faults(task: Task, rng: np.random.Generator) -> dict[str, Task]:
    """Return `task` under each fault of one random column, by the name of the condition; empty without a sensor."""
    if (name := draw_sensor_column(task, rng)) is None:
        return {}
    values = task.X_target[name]
    scale = np.exp(rng.choice([-1, 1]) * rng.uniform(np.log(2), np.log(1000)))
    faulty_values = {
        "unit change": values * scale,
        "noise sensor": rng.normal(values.mean(), values.std(), len(values)),
        "absent sensor": np.nan,
    }
    return {
        condition: replace(task, X_target=task.X_target.assign(**{name: column}))
        for condition, column in faulty_values.items()
    }
