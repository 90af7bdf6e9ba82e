"""Fixtures shared by the tests of the reweighting estimators."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyRegressor


@pytest.fixture
def fit_source_weights():
    """A function that fits a clone of `model` on `X` and `X_target` with dummy labels, and returns source_weights_."""

    def fit(model, X, X_target):
        model = clone(model).set_params(estimator=DummyRegressor())
        return model.fit(X, np.zeros(X.shape[0]), X_target=X_target).source_weights_

    return fit
