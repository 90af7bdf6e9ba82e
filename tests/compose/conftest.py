"""Fixtures for the tests of target routing through scikit-learn's wrappers."""

from types import SimpleNamespace

import numpy as np
import pytest
import sklearn
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skda import PooledRegressor


@pytest.fixture
def dataset():
    """Noise-free linear data whose target slopes are the source's negated, so that misrouted rows give large errors."""
    rng = np.random.default_rng(0)
    X, X_target, X_test = (50 + 10 * rng.normal(size=(n_rows, 2)) for n_rows in (60, 20, 30))
    y, y_target, y_test = X @ [1, 2], 400 - X_target @ [1, 2], 400 - X_test @ [1, 2]
    return SimpleNamespace(X=X, y=y, X_target=X_target, y_target=y_target, X_test=X_test, y_test=y_test)


@pytest.fixture
def make_target_model():
    """A factory of linear transfer estimators that fit the target rows only."""
    return lambda: PooledRegressor(LinearRegression(), 1)


@pytest.fixture
def add_scaler():
    """A function that returns a Pipeline of a StandardScaler and its argument, as the steps "scale" and "model"."""
    return lambda model, **options: Pipeline([("scale", StandardScaler()), ("model", model)], **options)


@pytest.fixture
def is_exact(dataset):
    """A predicate for whether a fitted model reproduces ``dataset.y_test``."""
    return lambda model: np.allclose(model.predict(dataset.X_test), dataset.y_test)


@pytest.fixture(params=[False, True], ids=["default", "routing"])
def make_target_params(request, dataset):
    """Disable or enable metadata routing, and yield a factory of the target fit parameters for that configuration."""

    def make_params(prefix="", X_target=dataset.X_target, y_target=dataset.y_target):
        prefix = "" if request.param else prefix
        return {f"{prefix}X_target": X_target, f"{prefix}y_target": y_target}

    with sklearn.config_context(enable_metadata_routing=request.param):
        yield make_params
