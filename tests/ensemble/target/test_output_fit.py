"""``loo_predictions_`` and ``target_sample_weight``."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skda import ResidualTransferRegressor
from skda.model_selection import OnTarget, adapt


def test_loo_predictions_match_refits_and_are_nan_without_label(dataset):
    X, y = dataset.X_target, np.where(np.arange(400) % 20 == 0, dataset.y_target, np.nan)
    loo_predictions = dataset.source_model.adapt(X, y).loo_predictions_
    assert_array_equal(np.isnan(loo_predictions), np.isnan(y))
    refits = [
        dataset.source_model.adapt(X, np.where(np.arange(400) == row, np.nan, y)).predict(X[row : row + 1])[0]
        for row in range(0, 400, 20)
    ]
    assert np.std(loo_predictions[::20] - refits) < 0.25 * np.std(y[::20] - refits)


def test_loo_predictions_leave_out_groups_and_cover_merged_replicates(dataset, rng):
    rows = np.repeat(np.arange(15), 3)
    X, y = dataset.X_target.iloc[rows], (dataset.y_target[:15] + rng.normal(size=15))[rows]
    merged = dataset.source_model.adapt(X, y).loo_predictions_
    assert_array_equal(merged, merged[::3][rows])
    assert np.std(merged - y) > 0.6
    y = y + rng.normal(0, 0.01, 45)
    assert np.std(dataset.source_model.adapt(X, y, target_groups=rows).loo_predictions_ - y) > 0.6


def test_weights_are_relative_and_zero_weight_ignores_label(dataset, rng):
    X, y, weight = dataset.X_target[:30], dataset.y_target[:30], rng.uniform(0.5, 2, 30)
    is_ignored = np.arange(30) < 5
    model = dataset.source_model.adapt(X, y + 50 * is_ignored, target_sample_weight=1e6 * weight * ~is_ignored)
    y_masked, weight_masked = np.where(is_ignored, np.nan, [y, weight])
    expected = dataset.source_model.adapt(X, y_masked, target_sample_weight=weight_masked)
    assert_allclose(model.predict_interval(dataset.X_target), expected.predict_interval(dataset.X_target))
    assert np.isnan(model.loo_predictions_[:5]).all()


def test_inverse_variance_weights_reduce_mse(dataset, rng):
    std, errors = np.where(np.arange(30) < 4, 0.3, 3), []
    for rows in np.arange(90).reshape(3, 30):
        X, y = dataset.X_target.iloc[rows], dataset.y_target[rows] + rng.normal(0, std)
        models = (dataset.source_model.adapt(X, y, target_sample_weight=weight) for weight in (std**-2, None))
        errors.append([dataset.compute_mse(model) for model in models])
    weighted, unweighted = np.mean(errors, axis=0)
    assert weighted < 0.7 * unweighted


@pytest.mark.parametrize("weight", [[1, 2], -np.ones(20), np.zeros(20), np.full(20, np.nan), np.ones((20, 2))])
def test_invalid_weights_raise_value_error(dataset, weight):
    with pytest.raises(ValueError, match="target_sample_weight"):
        dataset.source_model.adapt(dataset.X_target[:20], dataset.y_target[:20], target_sample_weight=weight)


def test_weights_are_routed_through_wrappers(dataset, rng):
    X, y, X_target, y_target = dataset.X, dataset.y, dataset.X_target[:20], dataset.y_target[:20]
    weight, grid = rng.lognormal(0, 2, 20), {"residualtransferregressor__estimator__alpha": [1.0]}
    pipeline = make_pipeline(StandardScaler(), ResidualTransferRegressor(Ridge(), random_state=0))
    expected = adapt(pipeline.fit(X, y), X_target, y_target, target_sample_weight=weight).predict(X)
    assert not np.allclose(adapt(pipeline, X_target, y_target).predict(X), expected)
    on_target = OnTarget(pipeline).fit(X_target, y_target, X_source=X, y_source=y, target_sample_weight=weight)
    assert_allclose(on_target.predict(X), expected)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        search.fit(X, y, X_target=X_target, y_target=y_target, target_sample_weight=weight)
    assert_allclose(search.predict(X), expected)
