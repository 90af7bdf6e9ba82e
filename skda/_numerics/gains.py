"""A paired comparison of the squared errors of two models, which one row cannot decide."""

from typing import NamedTuple

import numpy as np

from .._utils.arrays import Array

MIN_ROWS_TO_EXCLUDE = 5


class Gain(NamedTuple):
    """The reduction in MSE as a fraction of the baseline's, with its standard error."""

    mean: float
    standard_error: float
    excluded_index: int | None  # of a row whose difference in squared error exceeds that of all others together

    @property
    def is_significant(self) -> bool:
        """Whether the gain exceeds its standard error."""
        return bool(self.mean > self.standard_error)


def estimate_gain(residuals: Array, baseline_residuals: Array, weights: Array) -> Gain | None:
    """Return the gain of a model over a baseline; None if the baseline's residuals are NaN or under two have weight."""
    rows = np.flatnonzero(weights)
    if len(rows) < 2 or np.isnan(baseline_residuals).any():
        return None
    baseline, model = weights * np.square([baseline_residuals, residuals])
    sizes, excluded = abs(baseline - model), None
    if len(rows) >= MIN_ROWS_TO_EXCLUDE and 2 * sizes.max() > sizes.sum():
        excluded = int(sizes.argmax())
        rows = rows[rows != excluded]
    gains = (baseline - model)[rows] / (baseline[rows].mean() or np.inf)
    return Gain(float(gains.mean()), float(gains.std(ddof=1) / np.sqrt(len(rows))), excluded)
