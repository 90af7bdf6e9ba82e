"""The public behaviour of AutoTransferRegressor and ResidualTransferRegressor."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.dummy import DummyRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, RidgeCV

from skda import AutoTransferRegressor, DINORegressor, NeuralKernelRegressor, ResidualTransferRegressor, WANNRegressor
from skda.datasets import make_shift

X, y, X_target, y_target = make_shift(200, 1400)
X_test, y_test = X_target[400:], y_target[400:]


def compute_test_mse(model):
    """Return the mean squared error of `model` on the last 1,000 target rows."""
    return np.mean((model.predict(X_test) - y_test) ** 2)


def fit_model(n_labels=20, y_source=y):
    """Return an AutoTransferRegressor fitted on `X` and `y_source`, and on the first `n_labels` target rows."""
    return AutoTransferRegressor().fit(X, y_source, X_target=X_target[:n_labels], y_target=y_target[:n_labels])


def test_frozen_estimator_is_corrected_without_source_rows():
    estimator = LinearRegression().fit(X, y)
    original_coefficients, predicted = estimator.coef_.copy(), estimator.predict(X_target)
    model = ResidualTransferRegressor(FrozenEstimator(estimator)).fit(X_target[:10], 3 + 2 * predicted[:10])
    assert_allclose(model.predict(X_target), 3 + 2 * predicted, atol=0.05)
    assert_array_equal(estimator.coef_, original_coefficients)
    assert_allclose(model.fit(X_target[:1], predicted[:1] + 3).predict(X_target), predicted + 3, atol=0.3)


def test_mse_decreases_with_label_count_and_contributions_sum_to_one():
    models = [fit_model(n_labels) for n_labels in (1, 5, 30)]
    errors = [compute_test_mse(model) for model in (AutoTransferRegressor().fit(X, y), *models)]
    assert errors == sorted(errors, reverse=True)
    assert sum(models[-1].contributions_.values()) == pytest.approx(1)
    assert models[-1].candidate_errors_.keys() - {"reread"} == {"residual", "source only", "target only"}
    assert models[-1].transfer_helped_


def test_unlabelled_target_predicts_as_source_model_and_interval_warns():
    model = AutoTransferRegressor().fit(X, y, X_target=X_target)
    assert_array_equal(model.predict(X_target), AutoTransferRegressor().fit(X, y).predict(X_target))
    with pytest.warns(UserWarning, match="intervals are calibrated on the source"):
        model.predict_interval(X_target)


def test_uninformative_source_bounds_mse_ratio_and_reports_no_gain():
    noise = np.random.default_rng(0).normal(size=200)
    for n_labels, baseline in (20, RidgeCV()), (400, NeuralKernelRegressor()):
        model = fit_model(n_labels, noise)
        baseline.fit(X_target[:n_labels], y_target[:n_labels])
        assert compute_test_mse(model) < 1.25 * compute_test_mse(baseline)
        assert not model.transfer_helped_
    assert model.transfer_gain_ < 0.05
    assert "no significant gain" in model.report()


def test_negated_source_reduces_mse():
    baseline = NeuralKernelRegressor().fit(X_target[:20], y_target[:20])
    assert compute_test_mse(fit_model(y_source=-y)) < compute_test_mse(baseline) / 2


@pytest.mark.parametrize(
    "model",
    [AutoTransferRegressor(), ResidualTransferRegressor(), ResidualTransferRegressor(LinearRegression())],
    ids=repr,
)
def test_intervals_attain_coverage_and_are_nested(model):
    model.fit(X, y, X_target=X_target[:40], y_target=y_target[:40])
    outer, inner = model.predict_interval(X_test), model.predict_interval(X_test, coverage=0.5)
    assert 0.8 < np.mean((outer[:, 0] < y_test) & (y_test < outer[:, 1])) < 0.99
    assert (np.diff(np.c_[outer[:, 0], inner, outer[:, 1]]) > 0).all()
    with pytest.raises(ValueError, match="coverage must be"):
        model.predict_interval(X_target, coverage=90)


def test_user_candidates_are_weighted_by_accuracy():
    accurate = FrozenEstimator(NeuralKernelRegressor().fit(X_target[400:800], y_target[400:800]))
    constant = DummyRegressor(strategy="constant", constant=50)
    candidates = [DINORegressor(), WANNRegressor(max_iter=5), ("accurate", accurate), ("constant", constant)]
    model = AutoTransferRegressor(candidates).fit(X[:30], y[:30], X_target=X_target[:20], y_target=y_target[:20])
    assert model.estimators_.keys() == {"DINORegressor", "WANNRegressor", "accurate", "constant"}
    assert model.contributions_["constant"] == 0
    models = [model, *(model.adapt(X_target[start:][:20], y_target[start:][:20]) for start in (20, 40))]
    assert np.mean([each.contributions_["accurate"] for each in models]) > 0.5


def test_mixed_type_table_predictions_invariant_to_container():
    def make_columns(Z):
        is_missing = np.arange(len(Z)) % 9 == 0
        return {
            "number": np.where(is_missing, np.nan, Z[:, 0]),
            "text": np.where(is_missing, None, np.where(Z[:, 1] > 0, "up", "down")).tolist(),
            "day": [datetime.datetime(2020, 1, 1) + datetime.timedelta(int(30 * value)) for value in Z[:, 2]],
        }

    def compute_labels(Z):
        return Z[:, 0] + 3 * (Z[:, 1] > 0) + Z[:, 2]

    def fit_and_predict(container):
        target = {"X_target": container(make_columns(X_target[:20])), "y_target": compute_labels(X_target[:20]) + 2}
        model = AutoTransferRegressor().fit(container(make_columns(X)), compute_labels(X), **target)
        assert np.isfinite(model.predict(container(make_columns(X_target[:3]) | {"text": ["unseen"] * 3}))).all()
        return model.predict(container(make_columns(X_target)))

    expected, extension_dtypes = fit_and_predict(pd.DataFrame), {"text": "category", "number": "Float64"}
    assert np.median(abs(expected - compute_labels(X_target) - 2)) < 0.3
    assert_allclose(fit_and_predict(pl.DataFrame), expected)
    assert_allclose(fit_and_predict(lambda columns: pd.DataFrame(columns).astype(extension_dtypes)), expected)
