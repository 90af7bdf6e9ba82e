"""Recalibrate the mixture on its own held-out residuals, where the labels are unlike those of any training task."""

import numpy as np
from scipy.special import ndtr

from ..._utils.arrays import Array
from .._graph.expression import Expression
from .._graph.quantiles import QUANTILE_Z_SCORES

MAX_OUTLIER_WEIGHT = 0.2  # a label with less weight than this counts as rejected
MIN_RELATIVE_RESIDUAL = 5  # of a label in the tail, over the median of the labels that are not rejected
CENTRAL_WIDTH = 1.0 * (QUANTILE_Z_SCORES == 1) - (QUANTILE_Z_SCORES == -1)  # as a combination of the quantiles


def compute_wrong_label_limit(n_labels: int) -> float:
    """Return the number of wrong labels among `n_labels` that no training task reaches."""
    return 1.5 + min(n_labels / 4, 4 + n_labels / 30)


def find_tail_labels(residuals: Array, inlier_weights: Array) -> Array:
    """Return the mask of the rejected labels that are too many, on one side of the mean, for all to be wrong.

    They are a tail or a second mode of the labels' distribution. Any that lie far beyond them may still be wrong.
    """
    limit, is_tail = int(compute_wrong_label_limit(len(residuals))), np.zeros(len(residuals), bool)
    is_rejected = inlier_weights < MAX_OUTLIER_WEIGHT
    if is_rejected.sum() <= limit or is_rejected.all():
        return is_tail
    min_size = MIN_RELATIVE_RESIDUAL * np.median(abs(residuals[~is_rejected]))
    for sign in -1, 1:
        sizes = sign * residuals * is_rejected * (sign * residuals > min_size)
        if np.count_nonzero(sizes) > limit:
            is_tail |= (sizes > 0) & (sizes <= 2 * np.sort(sizes)[-1 - limit])
    return is_tail


def cover_latest_labels(offsets: Expression, times: Expression, labelled_times: Array, residuals: Array) -> Expression:
    """Return the quantile `offsets`, extended to the level of the two latest labels if both are far out on one side.

    Such labels may be wrong or may follow a step, so the mean stays. The quantiles before them stay too.
    """
    latest = np.argsort(labelled_times, kind="stable")[-2:]
    shift, start = residuals[latest[abs(residuals[latest]).argmin()]], labelled_times[latest[0]]
    is_far = abs(shift) > MIN_RELATIVE_RESIDUAL * np.median(abs(residuals))
    if not is_far or residuals[latest].prod() <= 0 or np.sum(labelled_times >= start) > 2:
        return offsets
    return offsets + (times - start > -1e-9) * (shift * (np.sign(QUANTILE_Z_SCORES) == np.sign(shift)))


def fit_quantile_adjustment(residuals: Array, offsets: Array) -> Array:
    """Return the matrix that moves each quantile by a multiple of the central width, to its nominal coverage."""
    scores = (residuals[:, None] - offsets) / (offsets @ CENTRAL_WIDTH + 1e-300)[:, None]
    shifts = [np.quantile(column, level) for column, level in zip(scores.T, ndtr(QUANTILE_Z_SCORES))]
    return np.eye(len(shifts)) + np.outer(CENTRAL_WIDTH, shifts)
