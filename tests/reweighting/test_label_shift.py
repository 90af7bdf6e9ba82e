"""Tests of LabelShiftRegressor."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

import skda


def test_source_weights_recover_frequency_ratios_of_discrete_labels():
    rng = np.random.default_rng(0)
    y, y_target = np.repeat([0, 1, 2], [1000, 600, 400]), np.repeat([0, 1, 2], [400, 600, 1000])
    X, X_target = (2 * labels[:, None] + rng.normal(size=(2000, 2)) for labels in (y, y_target))
    weights = skda.LabelShiftRegressor(DummyRegressor()).fit(X, y, X_target=X_target).source_weights_
    assert_allclose(weights, np.array([0.4, 1, 2.5])[y], atol=0.08)


def test_label_shift_weighting_halves_error_of_kmm_and_pooling():
    rng = np.random.default_rng(0)
    y, y_target = rng.normal(size=1500), rng.normal(1, 0.4, 1500)
    X, X_target = (labels[:, None] + rng.normal(size=(1500, 1)) for labels in (y, y_target))
    label_shift_error, kmm_error, pooled_error = (
        1 - estimator_class(LinearRegression()).fit(X, y, X_target=X_target).score(X_target, y_target)
        for estimator_class in (skda.LabelShiftRegressor, skda.KMMRegressor, skda.PooledRegressor)
    )
    assert label_shift_error < min(kmm_error, pooled_error) / 2
