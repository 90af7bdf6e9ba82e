"""Gaussian imputation, and its contribution to the prediction intervals."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skda import ResidualTransferRegressor
from skda.ensemble._graph.imputer import GaussianImputer


def test_imputer_matches_gaussian_conditional_mean_and_std(rng):
    covariance = np.array([[1, 0.8, 0.3], [0.8, 1, 0.5], [0.3, 0.5, 1]])
    X = rng.multivariate_normal([5, 0, -2], covariance, 5000) * [1, 100, 0.1]
    mean, C = X.mean(axis=0), np.cov(X.T)
    coefficients = np.linalg.solve(C[1:, 1:], C[1:, 0])
    imputer, X_missing = GaussianImputer.fit(X), np.where([True, False, False], np.nan, X[:5])
    assert_allclose(imputer(X_missing)[:, 0], mean[0] + (X[:5, 1:] - mean[1:]) @ coefficients, atol=0.01)
    perturbations = imputer(X_missing, np.ones(3)) - imputer(X_missing)
    assert_allclose(perturbations[:, 0], np.sqrt(C[0, 0] - coefficients @ C[1:, 0]), rtol=0.01)


def test_missing_value_in_complete_column_widens_interval(dataset):
    model, X_target = dataset.adapt_model(), dataset.X_target
    assert 0.8 < dataset.compute_coverage(model, X_target.assign(flow=np.nan)) < 0.99
    width_without_draft, width_without_flow = (
        np.diff(model.predict_interval(X_target.assign(**{name: np.nan}))).mean() for name in ("draft", "flow")
    )
    assert width_without_draft < 1.2 * np.diff(model.predict_interval(X_target)).mean() < width_without_flow / 3


def test_missing_value_widens_interval_of_user_estimator_with_imputer(dataset):
    source_model = ResidualTransferRegressor(make_pipeline(SimpleImputer(), Ridge())).fit(dataset.X, dataset.y)
    model = dataset.adapt_model(source_model=source_model)
    assert dataset.compute_coverage(model, dataset.X_target.assign(flow=np.nan)) > 0.8
