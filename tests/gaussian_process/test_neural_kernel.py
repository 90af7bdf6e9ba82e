"""NeuralKernelRegressor against kernel ridge regression."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda import NeuralKernelRegressor


@pytest.mark.parametrize("kernel", ["nngp", "ntk"])
def test_posterior_mean_matches_kernel_ridge(data, kernel, predict_kernel_ridge):
    weight = np.linspace(0.5, 1.5, 60)
    model = NeuralKernelRegressor(kernel).fit(data.X, data.y, weight)
    expected = predict_kernel_ridge(model, data.X, data.y, model.noise_ / weight, data.X_target)
    assert_allclose(model.predict(data.X_target), expected, atol=1e-5)
