"""Tests of TrAdaBoost.R2."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

from skda import TrAdaBoostR2Regressor
from skda._data.domains import Sample
from skda.reweighting._tradaboost import downweight_source_rows, fit_boosted_ensemble, predict_weighted_median


def make_constant_regressor(value):
    """Return a fitted regressor that always predicts `value`."""
    return DummyRegressor(strategy="constant", constant=value).fit([[0]], [0])


def test_one_boosting_round_matches_closed_form():
    sample = Sample(np.zeros((4, 1)), np.array([[0.0], [1], [0], [4]]), np.ones(4), np.array([1, 1, 0, 0]))
    (_, model_weights), row_weights = fit_boosted_ensemble(lambda _: make_constant_regressor(0), sample, 1)
    beta = 5 / 11  # errors 0, 1/4, 0, 1, so the loss is 5/16
    assert_allclose(model_weights, [np.log(1 / beta)])
    assert_allclose(row_weights, [1, 1, 2 * beta / (1 + beta), 2 / (1 + beta)])


def test_predict_weighted_median_depends_on_model_weights():
    models = [make_constant_regressor(value) for value in (5, 1, 3)]
    assert [
        predict_weighted_median((models, np.array(model_weights)), np.zeros((1, 1))).item()
        for model_weights in ([1, 1, 1], [3, 1, 1])
    ] == [3, 5]


@given(st.floats(0.25, 0.99), st.integers(0, 99))
def test_downweight_source_rows_reaches_target_fraction_with_one_beta(target_fraction, seed):
    errors, is_target = np.random.default_rng(seed).uniform(0.05, 1, 10), np.arange(10) >= 8
    weights = downweight_source_rows(np.full(10, 0.1), errors, is_target, target_fraction)
    assert (weights.sum(), weights[8:].sum()) == (pytest.approx(1), pytest.approx(target_fraction))
    assert np.ptp(np.log(weights[:8] / weights[8]) / errors[:8]) < 1e-6


def test_stage_weights_have_mean_one_and_linearly_increasing_target_fraction(data):
    recorded_weights = []

    class WeightRecordingRegressor(LinearRegression):
        def fit(self, X, y, sample_weight=None):
            recorded_weights.append(np.ones(len(y)) if sample_weight is None else sample_weight)
            return super().fit(X, y, sample_weight)

    TrAdaBoostR2Regressor(WeightRecordingRegressor(), n_stages=5).fit(
        data.X, data.y, X_target=data.X_target, y_target=data.y_target
    )
    assert_allclose([weights.mean() for weights in recorded_weights], 1)
    assert_allclose([weights[60:].sum() / 72 for weights in recorded_weights[:4]], 12 / 72 + np.arange(4) / 4 * 60 / 72)


@pytest.mark.parametrize("two_stage", [True, False])
def test_interpolating_estimator_reproduces_target_labels(data, two_stage):
    model = TrAdaBoostR2Regressor(DecisionTreeRegressor(), two_stage=two_stage, cv=KFold(2))
    assert_allclose(
        model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target).predict(data.X_target[:12]),
        data.y_target[:12],
    )


@pytest.mark.parametrize("two_stage", [True, False])
def test_source_rows_inconsistent_with_target_are_downweighted(data, two_stage):
    is_inconsistent = np.arange(60) < 20
    y = data.X[:, 0] * np.where(is_inconsistent, -3, 1) + 0.1 * data.y
    model = TrAdaBoostR2Regressor(two_stage=two_stage, n_estimators=20).fit(
        data.X, y, X_target=data.X_target, y_target=data.X_target[:, 0] + 0.2 * data.y_target
    )
    assert model.source_weights_[is_inconsistent].mean() < model.source_weights_[~is_inconsistent].mean() / 1.5
