"""The predictive mean, standard deviation and covariance of the subclasses of GaussianProcessEstimator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge

from skda import ATGPRegressor, DINORegressor, NeuralKernelRegressor, TLNTKRegressor
from skda.datasets import make_shift

MODELS = [NeuralKernelRegressor(), NeuralKernelRegressor("ntk"), ATGPRegressor(), DINORegressor(), TLNTKRegressor()]


def test_tlntk_matches_ridge_on_jacobian(data):
    model = TLNTKRegressor(hidden_layer_sizes=8).fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    kernel = model._posteriors[0].kernel

    def compute_jacobian(X):
        layer_factors = kernel.network.compute_jacobian_factors(model._feature_scaler(X), 0)
        return np.hstack([np.einsum("ni,nj->nij", *factors).reshape(len(X), -1) for factors in layer_factors])

    def predict_source(X):
        return model.model_(X).numpy()[:, 0]

    ridge = Ridge(model.noise_[0] / (kernel.amplitude * model._label_scaler.scale[0] ** 2), fit_intercept=False)
    ridge.fit(compute_jacobian(data.X_target[:12]), data.y_target[:12] - predict_source(data.X_target[:12]))
    expected = predict_source(data.X_test) + ridge.predict(compute_jacobian(data.X_test))
    assert_allclose(model.predict(data.X_test), expected, atol=1e-5)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_predict_std_matches_covariance_diagonal(model, data):
    model = clone(model).fit(
        data.X, np.c_[data.y, 5 * data.y], X_target=data.X_target, y_target=np.c_[data.y_target, 5 * data.y_target]
    )
    std, covariance = model.predict(data.X_target, return_std=True)[1], model.predict(data.X_target, return_cov=True)[1]
    assert covariance.shape == (30, 30, 2)
    assert_allclose(std**2, covariance.diagonal().T, rtol=1e-5)
    assert (std**2 >= model.noise_).all()
    with pytest.raises(ValueError, match="at most 10,000"):
        model.predict(np.zeros((10_001, 3)), return_cov=True)


@pytest.mark.parametrize("model", [NeuralKernelRegressor(), ATGPRegressor(), DINORegressor()], ids=repr)
def test_inducing_points_approximate_exact_posterior(model):
    X, y, X_target, y_target = make_shift(500, 230, 2, feature_shift=0.2)
    (exact_mean, exact_std), (approximate_mean, approximate_std) = (
        clone(model)
        .set_params(n_components=n_components)
        .fit(X, y, X_target=X_target[:30], y_target=y_target[:30])
        .predict(X_target[30:], return_std=True)
        for n_components in (None, 200)
    )
    assert np.sqrt(np.mean((exact_mean - approximate_mean) ** 2)) < 0.03 * exact_mean.std()
    assert np.quantile(abs(approximate_std / exact_std - 1), 0.9) < 0.05
