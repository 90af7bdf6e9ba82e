"""Tests of the behaviour that the density-ratio estimators share."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import skda

RATIO_ESTIMATOR_CLASSES = [
    skda.KMMRegressor,
    skda.KLIEPRegressor,
    skda.ULSIFRegressor,
    skda.ClassifierWeightingRegressor,
]


@pytest.mark.parametrize("estimator_class", RATIO_ESTIMATOR_CLASSES)
def test_source_weights_correlate_with_true_density_ratio(estimator_class, fit_source_weights):
    rng = np.random.default_rng(1)
    X, X_target = rng.normal(size=(3000, 2)), 0.5 + 0.8 * rng.normal(size=(3000, 2))
    true_ratio = np.exp((X**2 - ((X - 0.5) / 0.8) ** 2).sum(axis=1) / 2)
    assert np.corrcoef(fit_source_weights(estimator_class(), X, X_target), true_ratio)[0, 1] > 0.9


@pytest.mark.parametrize("estimator_class", RATIO_ESTIMATOR_CLASSES)
@pytest.mark.parametrize(("shift", "n_features", "min_fraction"), [(0, 3, 0.6), (6, 2, 0.25), (1, 200, 0.25)])
def test_source_weights_retain_minimum_effective_sample_size(
    estimator_class, shift, n_features, min_fraction, fit_source_weights
):
    rng = np.random.default_rng(0)
    weights = fit_source_weights(
        estimator_class(), rng.normal(size=(400, n_features)), shift + rng.normal(size=(400, n_features))
    )
    assert weights.sum() ** 2 / (weights @ weights) / 400 >= min_fraction - 1e-9


@pytest.mark.parametrize("estimator_class", RATIO_ESTIMATOR_CLASSES)
@pytest.mark.parametrize(
    ("base_estimator", "weight_parameter"),
    [
        (Ridge(), "sample_weight"),
        (make_pipeline(StandardScaler(), SVR()), "svr__sample_weight"),
        (skda.NetworkRegressor(max_iter=20), "sample_weight"),
    ],
    ids=["ridge", "pipeline", "network"],
)
def test_predict_matches_base_estimator_fitted_with_source_weights(
    estimator_class, base_estimator, weight_parameter, data
):
    model = estimator_class(base_estimator).fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    reference = clone(base_estimator).fit(
        np.r_[data.X, data.X_target[:12]],
        np.r_[data.y, data.y_target[:12]],
        **{weight_parameter: np.r_[model.source_weights_, np.ones(12)]},
    )
    assert_allclose(model.predict(data.X_test), reference.predict(data.X_test))


@pytest.mark.parametrize(
    "estimator_class",
    [*RATIO_ESTIMATOR_CLASSES, skda.PooledRegressor, skda.TrAdaBoostR2Regressor, skda.ResidualTransferRegressor],
)
def test_fit_passes_missing_values_and_categories_to_base_estimator(estimator_class, data):
    def make_frame(X, categories):
        return pd.DataFrame(np.where(X > 1.5, np.nan, X), columns=list("abc")).assign(
            group=pd.Categorical(np.resize(categories, len(X)))
        )

    model = estimator_class(HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3))
    model.fit(
        make_frame(data.X, ["p", "q"]), data.y, X_target=make_frame(data.X_target, ["q", "r"]), y_target=data.y_target
    )
    base_estimator = model.estimators_[0] if hasattr(model, "estimators_") else model.estimator_
    assert base_estimator.is_categorical_.tolist() == [False, False, False, True]
    assert model.predict(make_frame(data.X_test, ["r"])).std() > 0
