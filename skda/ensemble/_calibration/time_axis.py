"""Choose the date column along which a target may drift, if it has several."""

import numpy as np

from ..._numerics.grouped_ridge import GroupedRidge
from ..._utils.arrays import Array

PRIOR_LOG_ODDS = 3.0  # for each of the two properties of an observation time
MIN_LABELS = 8


def select_time_column(dates: Array, source_means: Array, labelled_dates: Array, y: Array, predicted: Array) -> int:
    """Return the index of the column of `dates`, the target's dates in seconds, that is the time of observation.

    A priori, that is the latest date of a row, and later than its mean in the source, `source_means`. The evidence is
    the marginal likelihood of the labels `y`, as a multiple of the source's `predicted` plus a random walk along each
    column of `labelled_dates`.
    """
    is_varying = np.fmax.reduce(dates) > np.fmin.reduce(dates)
    is_latest = dates == np.fmax.reduce(np.where(is_varying, dates, np.nan), axis=1, keepdims=True)
    log_odds = PRIOR_LOG_ODDS * (is_latest.mean(axis=0) + (dates > source_means).mean(axis=0))
    if len(y) >= MIN_LABELS:
        log_odds += [_compute_walk_evidence(times, y, predicted) for times in labelled_dates.T]
    return int(np.where(is_varying, log_odds, -np.inf).argmax())


def _compute_walk_evidence(times: Array, y: Array, predicted: Array) -> float:
    """Return the log marginal likelihood of y = a + b · predicted + a random walk along `times` + noise."""
    knots = np.unique(times[~np.isnan(times)])
    increments = (times[:, None] >= knots[1:]) * np.sqrt(np.diff(knots) / np.diff(knots).sum())
    blocks = {"prediction": predicted[:, None] / (predicted.std() or 1), "walk": increments}
    return GroupedRidge.from_blocks(blocks, y, np.ones(len(y))).fit().log_evidence
