"""Robust statistics of small samples."""

import numpy as np

from .._utils.arrays import Array

MAX_SIZE_OVER_MEDIAN = 6  # no value of a normal sample of moderate size exceeds this multiple of the median size


def compute_median(values: Array) -> Array:
    """Return the median along the last axis. On few values, ``np.median`` takes ten times as long."""
    ordered, count = np.sort(values), values.shape[-1]
    return (ordered[..., (count - 1) // 2] + ordered[..., count // 2]) / 2


def compute_winsorized_rms(values: Array, min_cap: Array | float = 0.0) -> Array:
    """Return the root mean square along the last axis, with sizes capped at MAX_SIZE_OVER_MEDIAN times their median.

    The cap is at least `min_cap`. A cap of 0 is ignored.
    """
    sizes = abs(values)
    cap = np.maximum(MAX_SIZE_OVER_MEDIAN * compute_median(sizes), min_cap)[..., None]
    return np.sqrt(np.mean(np.where(cap > 0, np.minimum(sizes, cap), sizes) ** 2, axis=-1))
