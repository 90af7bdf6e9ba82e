"""Tasks cut from a real table: one column is the label, and another separates the domains."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..tables import load_table
from ..task import MAX_TARGET_ROWS, Task

MIN_SOURCE_ROWS, MAX_SOURCE_ROWS = 100, 2000
MIN_TARGET_ROWS = 60
MIN_LABEL_VALUES = 8
MAX_MODE_FRACTION = 0.9  # of the labels in either domain


class DomainSplit(NamedTuple):
    """Disjoint row masks, and the column that defines them, which is no feature."""

    is_source: np.ndarray
    is_target: np.ndarray
    column: str | None


def split_by_category(frame: pd.DataFrame, rng: np.random.Generator) -> DomainSplit | None:
    """Return one value of a discrete column as the target, against one other value or all others; None if none fits."""
    options = [
        (name, counts.index[counts >= MIN_TARGET_ROWS])
        for name in frame
        if 2 <= len(counts := frame[name].value_counts()) <= 60 and counts.iloc[1] >= MIN_TARGET_ROWS
    ]
    if not options:
        return None
    name, values = options[rng.integers(len(options))]
    is_target, is_other = ((frame[name] == values[index]).to_numpy() for index in rng.permutation(len(values))[:2])
    return DomainSplit(is_other if rng.random() < 0.4 else ~is_target, is_target, name)


def split_by_threshold(frame: pd.DataFrame, rng: np.random.Generator) -> DomainSplit | None:
    """Return the two ends of a numeric column as the domains, with a band between them; None without such a column."""
    names = [name for name in frame.select_dtypes("number") if frame[name].nunique() >= 5]
    if not names:
        return None
    name = names[rng.integers(len(names))]
    ranks = frame[name].rank(pct=True, ascending=rng.random() < 0.5).to_numpy()
    source_end = rng.uniform(0.35, 0.65)
    return DomainSplit(ranks <= source_end, ranks > source_end + rng.uniform(0, 0.2), name)


def split_by_row_order(frame: pd.DataFrame, rng: np.random.Generator) -> DomainSplit:
    """Return the first rows of `frame` as the source, and the others as the target."""
    is_source = np.arange(len(frame)) < rng.uniform(0.5, 0.7) * len(frame)
    return DomainSplit(is_source, ~is_source, None)


def split_at_random(frame: pd.DataFrame, rng: np.random.Generator) -> DomainSplit:
    """Return a random partition of the rows of `frame`, so that the domains do not differ."""
    is_source = rng.random(len(frame)) < 0.65
    return DomainSplit(is_source, ~is_source, None)


SPLITTER_PROBABILITIES: dict[Callable[[pd.DataFrame, np.random.Generator], DomainSplit | None], float] = {
    split_by_category: 0.55,
    split_by_threshold: 0.3,
    split_by_row_order: 0.1,
    split_at_random: 0.05,
}


def draw_label_column(frame: pd.DataFrame, rng: np.random.Generator) -> str | None:
    """Return a numeric column with odds that grow with its rank correlation to another; None if none qualifies."""
    numeric = frame.select_dtypes("number")
    is_eligible = (numeric.nunique() >= MIN_LABEL_VALUES).to_numpy()
    if not is_eligible.any():
        return None
    correlations = numeric.rank().corr().abs().fillna(0).to_numpy()
    # A correlation of 1 is the column itself, or a recoding of it.
    weights = is_eligible * (0.05 + np.where(correlations < 0.995, correlations, 0).max(axis=1) ** 2)
    return numeric.columns[rng.choice(len(weights), p=weights / weights.sum())]


def try_sample_task(table: str, rng: np.random.Generator) -> Task | None:
    """Return a task from the table named `table`, or None if the drawn label and split leave too few rows."""
    frame = load_table(table)
    if (label := draw_label_column(frame, rng)) is None:
        return None
    frame = frame.dropna(subset=label)
    X, y = frame.drop(columns=label), frame[label].to_numpy(float)
    splitter = list(SPLITTER_PROBABILITIES)[
        rng.choice(len(SPLITTER_PROBABILITIES), p=[*SPLITTER_PROBABILITIES.values()])
    ]
    if (split := splitter(X, rng)) is None:
        return None
    source = rng.permutation(np.flatnonzero(split.is_source))[:MAX_SOURCE_ROWS]
    target = rng.permutation(np.flatnonzero(split.is_target))[:MAX_TARGET_ROWS]
    X = X.drop(columns=split.column or [])
    if len(source) < MIN_SOURCE_ROWS or len(target) < MIN_TARGET_ROWS or X.shape[1] < 2:
        return None
    if max(np.unique_counts(y[rows]).counts.max() / len(rows) for rows in (source, target)) > MAX_MODE_FRACTION:
        return None
    description = f"{table}: {label}, {splitter.__name__} {split.column or ''}".strip()
    return Task(X.iloc[source], y[source], X.iloc[target], y[target], description, table)


def sample_task(rng: np.random.Generator, tables: Sequence[str]) -> Task:
    """Return a task from one of the named `tables`."""
    while (task := try_sample_task(tables[int(rng.integers(len(tables)))], rng)) is None:
        pass
    return task
