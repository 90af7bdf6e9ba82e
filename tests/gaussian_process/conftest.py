"""A reference implementation of the posterior mean."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge


@pytest.fixture
def predict_kernel_ridge():
    """A function that predicts `X_test` by kernel ridge regression, with a fitted model's kernel and label mean."""

    def predict(model, X, y, noise_variance, X_test):
        Z, label_mean = model._apply_length_scales(X), model._label_scaler.mean
        weight = (model._amplitude * model._label_scaler.scale) ** 2 / noise_variance
        ridge = KernelRidge(kernel="precomputed").fit(model.kernel_(Z), y - label_mean, np.broadcast_to(weight, len(y)))
        return label_mean + ridge.predict(model.kernel_(model._apply_length_scales(X_test), Z))

    return predict
