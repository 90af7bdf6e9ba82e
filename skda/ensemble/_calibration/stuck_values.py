"""Detect stuck-at faults: continuous columns that end in a long run of one value."""

import numpy as np

from ..._utils.arrays import Array
from .._source.stats import ColumnStats

SIGNIFICANCE_LEVEL = 1e-9  # nominal, for independent ties; real ties cluster, so the false-positive rate is higher
MIN_RUN_LENGTH = 8
MAX_TIE_PROBABILITY = 0.1  # a column with more ties is a set point or a batch property


def find_stuck_values(X: Array, timestamps: Array, source: ColumnStats) -> list[tuple[int, float]]:
    """Return (column, value) for each column of `X` that is stuck at its end, by `timestamps` or else by row order."""
    X = X[np.argsort(timestamps[:, 0], kind="stable")] if timestamps.shape[1] else X
    stuck = []
    for column in np.flatnonzero(source.is_continuous & (X[-MIN_RUN_LENGTH:] == X[-1]).all(axis=0)):
        value = X[-1, column]
        earlier = X[: np.flatnonzero(X[:, column] != value).max(initial=-1) + 1, column]
        if len(earlier) < MIN_RUN_LENGTH:  # find_candidate_faults handles columns that are constant throughout
            continue
        tie_probability = max(
            np.mean(earlier[1:] == earlier[:-1]),
            np.mean(earlier == value),
            source.fraction_at_min[column] if value == source.minimum[column] else 0,
        )
        run_probability = max(tie_probability, 0.02) ** (len(X) - len(earlier) - 1)
        if tie_probability < MAX_TIE_PROBABILITY and run_probability < SIGNIFICANCE_LEVEL:
            stuck.append((int(column), float(value)))
    return stuck
