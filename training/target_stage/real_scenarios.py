"""Scenarios from a real table. A scenario is a list of tasks that share one source, so that one fit serves them all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..families.functions import draw_log_uniform, sample_function, sample_shifted_function
from ..families.real_tables import MAX_MODE_FRACTION, MIN_SOURCE_ROWS, MIN_TARGET_ROWS, draw_label_column
from ..tables import load_table
from ..task import Task

MAX_TARGETS = 3
MAX_TARGET_ROWS = 224
SITE_COLUMN, DATE_COLUMN = "site name", "row date"


class Partition(NamedTuple):
    """Row indices of a source and of its targets, and the features of all rows."""

    X: pd.DataFrame
    source: np.ndarray
    targets: list[np.ndarray]


def _draw_discrete_column(X: pd.DataFrame, min_rows: int, min_values: int, rng: np.random.Generator) -> str | None:
    """Return a column in which at least `min_values` values occur in `min_rows` rows each, or None."""
    names = [name for name in X if (X[name].value_counts() >= min_rows).sum() >= min_values and X[name].nunique() <= 90]
    return names[rng.integers(len(names))] if names else None


def partition_by_category(X: pd.DataFrame, rng: np.random.Generator) -> Partition | None:
    """Return values of a discrete column as the targets, and one or all of its other values as the source."""
    if (name := _draw_discrete_column(X, MIN_TARGET_ROWS, 2, rng)) is None:
        return None
    codes = X[name].factorize(use_na_sentinel=False)[0]
    first, *others = rng.permutation(np.flatnonzero(np.bincount(codes) >= MIN_TARGET_ROWS))
    is_source = codes == first if rng.random() < 0.45 else ~np.isin(codes, others[:MAX_TARGETS])
    targets = [np.flatnonzero(codes == code) for code in others[:MAX_TARGETS]]
    return Partition(X.drop(columns=name), np.flatnonzero(is_source), targets)


def partition_by_threshold(X: pd.DataFrame, rng: np.random.Generator) -> Partition | None:
    """Return one end of a numeric column as the source, and two bands beyond it. The column may stay a feature."""
    if not (names := [name for name in X.select_dtypes("number") if X[name].nunique() >= 5]):
        return None
    name = names[rng.integers(len(names))]
    ranks, end = X[name].rank(pct=True, ascending=rng.random() < 0.5).to_numpy(), rng.uniform(0.35, 0.65)
    middle = end + (1 - end) * rng.uniform(0, 0.6)
    targets = [np.flatnonzero(ranks > middle), np.flatnonzero((ranks > end) & (ranks <= middle))]
    return Partition(X if rng.random() < 0.25 else X.drop(columns=name), np.flatnonzero(ranks <= end), targets)


def partition_by_order(X: pd.DataFrame, rng: np.random.Generator) -> Partition:
    """Return the first rows as the source and consecutive later blocks as targets. The row index may become a date."""
    source, later = np.split(np.arange(len(X)), [int(rng.uniform(0.35, 0.65) * len(X))])
    if rng.random() < 0.7:
        days = np.linspace(0, draw_log_uniform(rng, 60, 2500), len(X))
        X = X.assign(**{DATE_COLUMN: pd.Timestamp("2015") + pd.to_timedelta(np.round(24 * days), "h")})
    return Partition(X, source, np.array_split(later, np.clip(len(later) // MAX_TARGET_ROWS, 1, 2)))


def partition_by_site(X: pd.DataFrame, rng: np.random.Generator) -> Partition | None:
    """Return a discrete column as the sites. The targets are one new site, several new sites, and known sites."""
    if (name := _draw_discrete_column(X, 15, 5, rng)) is None:
        return None
    codes = X[name].factorize(use_na_sentinel=False)[0]
    new = rng.permutation(np.flatnonzero(np.bincount(codes) >= 15))
    new = new[: max(len(new) // 3, 2)]
    is_new, is_held_out = np.isin(codes, new), rng.random(len(X)) < 0.2
    masks = [codes == new[np.bincount(codes)[new].argmax()], np.isin(codes, new[:12]), ~is_new & is_held_out]
    X = X.drop(columns=name).assign(**{SITE_COLUMN: codes.astype(str)})
    return Partition(X, np.flatnonzero(~is_new & ~is_held_out), list(map(np.flatnonzero, masks)))


PARTITIONERS = {
    "category": partition_by_category,
    "threshold": partition_by_threshold,
    "order": partition_by_order,
    "site": partition_by_site,
}


def _generate_labels(partition: Partition, rng: np.random.Generator) -> np.ndarray:
    """Return labels with little noise that are a random function of the real features, shifted in each target."""
    numeric = partition.X.select_dtypes("number").assign(constant=0.0)
    values = ((numeric - numeric.mean()) / numeric.std()).fillna(0).clip(-4, 4).to_numpy(float)
    function = sample_function(values, rng)
    y = function(values)
    for rows in partition.targets:
        y[rows] = sample_shifted_function(function, values, rng)(values[rows])
    y += rng.normal(0, draw_log_uniform(rng, 0.01, 0.5), len(y))
    return np.exp(y.clip(-4, 4) / 2) if rng.random() < 0.3 else y + rng.uniform(0, 8)


def perturb_features(task: Task, rng: np.random.Generator) -> Task:
    """Return `task`, sometimes with miscalibrated sensors, missing values or an absent column in its target."""
    X = task.X_target
    sensors = [name for name in X.select_dtypes("number") if task.X[name].nunique() >= 20 and name in task.X]
    if sensors and rng.random() < 0.12:
        size, mean, std = draw_log_uniform(rng, 0.15, 0.8), X[sensors].mean(), X[sensors].std()
        gains, offsets = np.exp(rng.normal(0, size / 2, len(sensors))), rng.normal(0, size, len(sensors))
        X = X.assign(**((X[sensors] - mean) * gains + mean + offsets * std))
    if sensors and rng.random() < 0.08:
        name = sensors[rng.integers(len(sensors))]
        X = X.assign(**{name: X[name].mask(rng.random(len(X)) < rng.choice([0.1, 0.3, 1]))})
    return replace(task, X_target=X)


def _is_usable(y: np.ndarray, min_rows: int) -> bool:
    """Return whether the labels `y` are finite, at least `min_rows`, and not nearly all equal."""
    if len(y) < min_rows or not np.isfinite(y).all():
        return False
    return bool(np.unique_counts(y).counts.max() < MAX_MODE_FRACTION * len(y))


def try_sample_scenario(table: str, kind: str, rng: np.random.Generator) -> list[Task]:
    """Return the tasks of one partition of `table`; none if the drawn label and partition leave too few rows."""
    frame = load_table(table)
    if (label := draw_label_column(frame, rng)) is None:
        return []
    frame = frame.dropna(subset=label)
    X, y = frame.drop(columns=label), frame[label].to_numpy(float)
    if (partition := PARTITIONERS[kind](X, rng)) is None or partition.X.shape[1] < 2:
        return []
    if kind in ("category", "threshold") and rng.random() < 0.15:
        y = _generate_labels(partition, rng)
    elif y.min() > 0 and y.std() > y.mean() / 2 and rng.random() < 0.2:
        y = np.log(y)
    source, unused = np.split(rng.permutation(partition.source), [rng.choice([300, 600, 1200])])
    targets = [*partition.targets, unused] if kind != "order" and rng.random() < 0.3 else partition.targets
    targets = [np.sort(rng.permutation(rows)[:MAX_TARGET_ROWS]) for rows in targets]
    if not _is_usable(y[source], MIN_SOURCE_ROWS):
        return []
    X, is_ordered = partition.X, kind == "order"
    tasks = [
        Task(X.iloc[source], y[source], X.iloc[rows], y[rows], f"{table}: {label}, {kind}", table)
        for rows in targets
        if _is_usable(y[rows], MIN_TARGET_ROWS)
    ]
    has_target_only_column = X.shape[1] > 3 and rng.random() < 0.12
    X_source = X.iloc[source].drop(columns=X.columns[rng.integers(X.shape[1] - 1)] if has_target_only_column else [])
    options = {"domain_column": SITE_COLUMN if kind == "site" else None, "is_chronological": is_ordered}
    return [replace(perturb_features(task, rng), X=X_source, **options) for task in tasks]  # type: ignore[arg-type]


def sample_scenario(kind: str, tables: Sequence[str], rng: np.random.Generator) -> list[Task]:
    """Return a scenario from one of the named `tables`. `kind` is a key of PARTITIONERS."""
    while not (tasks := try_sample_scenario(tables[int(rng.integers(len(tables)))], kind, rng)):
        pass
    return tasks
