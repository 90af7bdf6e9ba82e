"""A predictive distribution as the offsets of a few quantiles from the mean, linear in the normal z-score between."""

import numpy as np

from ..._utils.arrays import Array

# Saved models store their offsets at these z-scores.
QUANTILE_Z_SCORES = np.array([-2.576, -1.645, -1.0, -0.5, 0.0, 0.5, 1.0, 1.645, 2.576])
MEDIAN_INDEX = len(QUANTILE_Z_SCORES) // 2
CENTRAL_Z_SCORES = np.array([-1.645, 1.645])  # of the 90% interval
INTEGRATION_Z_SCORES = np.linspace(-4, 4, 33)
INTEGRATION_WEIGHTS = np.exp(-(INTEGRATION_Z_SCORES**2) / 2) / np.exp(-(INTEGRATION_Z_SCORES**2) / 2).sum()


def interpolate_offsets(offsets: Array, z_scores: Array) -> Array:
    """Return the offsets at `z_scores`, from those at QUANTILE_Z_SCORES along the last axis. They never decrease."""
    offsets = np.sort(offsets)
    lower = np.searchsorted(QUANTILE_Z_SCORES[1:-1], z_scores)
    fractions = (z_scores - QUANTILE_Z_SCORES[lower]) / np.diff(QUANTILE_Z_SCORES)[lower]
    return offsets[..., lower] + fractions * np.diff(offsets)[..., lower]


def compute_central_std(low: Array, high: Array) -> Array:
    """Return the std of the normal distribution whose quantiles at CENTRAL_Z_SCORES are `low` and `high`."""
    return (high - low) / np.ptp(CENTRAL_Z_SCORES)
