"""Fixtures for comparing the alignment methods with reference implementations."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler


class RecordingRegressor(LinearRegression):
    """A linear regression that stores its training data as ``X_`` and ``y_``."""

    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return super().fit(X, y)


@pytest.fixture
def gaussian_domains():
    """40 rows of each of two different Gaussians: raw (X, X_target) and jointly standardised (Z, Z_target)."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 4)) * [3, 2, 1, 1], rng.normal(size=40)
    X_target = rng.normal(size=(40, 4)) @ rng.normal(size=(4, 4)) + 3
    Z, Z_target = np.split(StandardScaler().fit_transform(np.r_[X, X_target]), 2)
    return SimpleNamespace(X=X, y=y, X_target=X_target, Z=Z, Z_target=Z_target)


@pytest.fixture
def fit_aligned_model(gaussian_domains):
    """A function that fits an estimator class around a `RecordingRegressor` on `gaussian_domains`, always aligning."""

    def fit_model(estimator_class, **parameters):
        model = estimator_class(RecordingRegressor(), min_outside_share=0, **parameters)
        return model.fit(gaussian_domains.X, gaussian_domains.y, X_target=gaussian_domains.X_target)

    return fit_model


@pytest.fixture
def compute_mse_reduction():
    """A function that returns the ratio of a model's target MSE without adaptation to that with adaptation."""

    def compute_ratio(model, X, y, X_target, y_target):
        model = clone(model).set_params(estimator=Ridge(1e-3))
        adapted_error, source_only_error = (
            1 - model.fit(X, y, X_target=rows).score(X_target, y_target) for rows in (X_target, None)
        )
        return source_only_error / adapted_error

    return compute_ratio
