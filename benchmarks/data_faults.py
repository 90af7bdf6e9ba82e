"""Simulated faults in a target's data.

Each function in DATA_FAULTS takes a Trial, the column indices from `rank_continuous_columns` and a random generator,
and returns a Trial with the fault.
"""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

UNIT_FACTORS = [0.001, 0.0254, 0.1, 14.5, 60, 1000]
SENTINELS = [-9999, -999, -32768]


def rank_continuous_columns(task):
    """Return the indices of the source columns with over 10 distinct values, by descending extra-trees importance."""
    importance = ExtraTreesRegressor(30, max_features="sqrt", random_state=0).fit(task.X, task.y).feature_importances_
    order = np.argsort(-importance)
    return order[[len(np.unique(task.X[:, column])) > 10 for column in order]]


def apply_no_fault(trial, columns, rng):
    """Return `trial` unchanged."""
    return trial


def rescale_labels(trial, columns, rng):
    """Return `trial` with all labels multiplied by a random one of UNIT_FACTORS."""
    factor = rng.choice(UNIT_FACTORS)
    return replace(trial, y_labelled=factor * trial.y_labelled, y_test=factor * trial.y_test)


def rescale_top_feature(trial, columns, rng):
    """Return `trial` with the feature `columns[0]` multiplied by a random one of UNIT_FACTORS."""
    factors = np.ones(trial.X_test.shape[1])
    factors[columns[0]] = rng.choice(UNIT_FACTORS)
    return trial.map_features(lambda X: X * factors)


def apply_affine_distortion(trial, columns, rng):
    """Return `trial` with each of `columns` scaled about its mean by 0.5 to 2, and offset by up to 2 of its std."""
    mean, std = trial.X_test.mean(axis=0), trial.X_test.std(axis=0)
    scales, offsets = np.exp2(rng.uniform(-1, 1, len(mean))), rng.uniform(-2, 2, len(mean)) * std
    is_distorted = np.isin(np.arange(len(mean)), columns)
    return trial.map_features(lambda X: np.where(is_distorted, mean + scales * (X - mean) + offsets, X))


def inject_sentinels(trial, columns, rng):
    """Return `trial` with each value of `columns[1:6]` replaced by one missing-value sentinel with probability 0.03."""
    probabilities, sentinel = np.zeros(trial.X_test.shape[1]), rng.choice(SENTINELS)
    probabilities[columns[1:6]] = 0.03
    return trial.map_features(lambda X: np.where(rng.random(X.shape) < probabilities, sentinel, X))


def add_replicates(trial, columns, rng):
    """Return `trial` with 4 copies of each labelled row, with the same label and noise of 0.02 std in `columns`."""
    X = trial.X_labelled.repeat(4, axis=0)
    X[:, columns] += rng.normal(0, 0.02, (len(X), len(columns))) * trial.X_test[:, columns].std(axis=0)
    return replace(trial, X_labelled=X, y_labelled=trial.y_labelled.repeat(4))


def swap_two_labels(trial, columns, rng):
    """Return `trial` with the third lowest and the third highest of `y_labelled` swapped."""
    y = trial.y_labelled.copy()
    low_index, high_index = np.argsort(y)[[2, -3]]
    y[low_index], y[high_index] = y[high_index], y[low_index]
    return replace(trial, y_labelled=y)


DATA_FAULTS = {
    "no fault": apply_no_fault,
    "label in other units": rescale_labels,
    "feature in other units": rescale_top_feature,
    "scale and offset per column": apply_affine_distortion,
    "missing-value sentinels": inject_sentinels,
    "four replicates": add_replicates,
    "two labels swapped": swap_two_labels,
}
