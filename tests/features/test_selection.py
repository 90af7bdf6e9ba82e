"""Feature selection against a numerical maximisation of the MMD, and under feature drift."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import minimize
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from skda import FeatureSelectionRegressor


@pytest.mark.parametrize("threshold", [0.05, 0.3, 0.6])
def test_support_matches_weights_of_numerical_mmd_maximum(threshold):
    X, X_target = np.random.default_rng(0).normal(size=(2, 50, 5)) * [1, 10, 1, 0.1, 1]
    X_target = X_target + np.array([0, 5, 1.5, 0.3, 9])
    Z, mmd_weights = scale(np.r_[X, X_target]), np.repeat([1, -1], 50) / 50
    weights = minimize(
        lambda w: -mmd_weights @ (Z * w @ Z.T) @ mmd_weights,
        np.full(5, 0.1),
        bounds=[(0, 1)] * 5,
        constraints={"type": "ineq", "fun": lambda w: 1 - w @ w},
    ).x
    model = FeatureSelectionRegressor(Ridge(), threshold=threshold, min_shift=0).fit(X, X[:, 0], X_target=X_target)
    assert_array_equal(model.support_, weights <= threshold)


def test_selection_reduces_mse_under_feature_drift():
    rng = np.random.default_rng(0)
    y, y_target = labels = rng.normal(size=(2, 200))
    X, X_target = labels[:, :, None] + 0.3 * rng.normal(size=(2, 200, 3))
    X_target[:, 0] += 5
    selection_error, all_features_error = (
        1
        - FeatureSelectionRegressor(Ridge(), threshold=threshold).fit(X, y, X_target=X_target).score(X_target, y_target)
        for threshold in (0.1, 1)
    )
    assert selection_error < all_features_error / 10


def test_small_shift_or_single_target_row_selects_all_features(data):
    for X_target in data.X + 0.5, data.X.mean(axis=0, keepdims=True) + np.array([2, 0, 0]):
        assert FeatureSelectionRegressor(Ridge()).fit(data.X, data.y, X_target=X_target).support_.all()


def test_least_shifted_feature_is_selected_when_all_shift(data):
    X = np.c_[data.X, np.ones(60)]
    model = FeatureSelectionRegressor(Ridge()).fit(X, data.y, X_target=X + np.array([50, 20, 50, 0]))
    assert model.support_.tolist() == [False, True, False, True]
