"""PRED against a reference implementation, and with a nonlinear source model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge

from skda import PooledRegressor, PREDRegressor


@pytest.mark.parametrize("residual", [False, True])
def test_pred_matches_ridge_on_features_and_source_prediction(residual, data):
    source_model, y_target = ExtraTreesRegressor(5, random_state=0).fit(data.X, data.y), data.y_target[:12]
    X_train, X_test = (np.c_[rows, source_model.predict(rows)] for rows in (data.X_target[:12], data.X_test))
    expected = Ridge().fit(X_train, y_target - residual * X_train[:, -1]).predict(X_test) + residual * X_test[:, -1]
    model = PREDRegressor(Ridge(), source_estimator=FrozenEstimator(source_model), residual=residual, calibrate=False)
    model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    assert_allclose(model.predict(data.X_test), expected)


def test_pred_with_nonlinear_source_model_reduces_mse_of_linear_model():
    X, X_target = np.random.default_rng(0).normal(size=(2, 300, 2))
    y_target = 2 * abs(X_target[:, 0]) + X_target[:, 1]

    def compute_error(model):
        model.fit(X, abs(X[:, 0]), X_target=X_target[:15], y_target=y_target[:15])
        return 1 - model.score(X_target[15:], y_target[15:])

    pred_error = compute_error(PREDRegressor(LinearRegression(), source_estimator=ExtraTreesRegressor(20)))
    assert pred_error < compute_error(PooledRegressor(LinearRegression(), 1)) / 10
