"""Tests of IWNRegressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from skda import IWNRegressor
from skda.neural._engine.backend import keras


def build_linear_model(n_features, n_outputs):
    """Return a Keras model with a single Dense layer."""
    return keras.Sequential([keras.Input((n_features,)), keras.layers.Dense(n_outputs)])


def test_weights_correlate_with_density_ratio_and_reduce_misspecified_model_error():
    X, X_target = np.random.default_rng(0).normal(size=(2, 1000, 2))
    X_target = X_target * [0.5, 1] + [1, 0]
    y, y_target = X[:, 0] ** 2, X_target[:, 0] ** 2
    model = IWNRegressor(LinearRegression()).fit(X, y, X_target=X_target)
    density_ratio = np.exp(X[:, 0] ** 2 / 2 - 2 * (X[:, 0] - 1) ** 2)
    assert np.corrcoef(model.source_weights_, density_ratio)[0, 1] > 0.8
    assert 1 - model.score(X_target, y_target) < (1 - LinearRegression().fit(X, y).score(X_target, y_target)) / 2


@pytest.mark.parametrize("weighter_model", [None, build_linear_model])
def test_keras_weighter_matches_source_weights_on_raw_features(weighter_model, data):
    X, X_target = (np.c_[100 + 5 * rows, np.ones(len(rows))] for rows in (data.X, data.X_target))
    model = IWNRegressor(LinearRegression(), weighter_model=weighter_model, max_iter=50)
    assert model.fit(X, data.y, X_target=X_target).source_weights_.std() > 0.01
    assert_allclose(model.weighter_(X)[:, 0], model.source_weights_, rtol=1e-5)
    assert not hasattr(model.fit(X, data.y), "weighter_")
