"""The posterior against scikit-learn's Gaussian process."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF

from skda.gaussian_process import Posterior


@pytest.mark.parametrize("inducing", [None, np.arange(60)], ids=["exact", "all rows as inducing points"])
def test_posterior_matches_scikit_learn(data, inducing):
    noise = np.linspace(0.05, 0.5, 60)
    posterior = Posterior.fit(RBF(), data.X.__getitem__, data.y[:, None], noise, inducing)
    reference = GaussianProcessRegressor(RBF(), alpha=noise, optimizer=None).fit(data.X, data.y)
    mean, covariance = reference.predict(data.X_target, return_cov=True)
    assert_allclose(posterior.mean(data.X_target)[:, 0], mean, atol=1e-6)
    assert_allclose(posterior.covariance(data.X_target), covariance, atol=1e-6)
    assert_allclose(posterior.variance(data.X_target), covariance.diagonal(), atol=1e-6)
    residuals, variances = posterior.leave_one_out(np.array([0]), data.X.__getitem__, data.y[:, None], noise)
    reference = GaussianProcessRegressor(RBF(), alpha=noise[1:], optimizer=None).fit(data.X[1:], data.y[1:])
    mean, std = reference.predict(data.X[:1], return_std=True)
    assert_allclose([residuals[0, 0], variances[0]], [data.y[0] - mean[0], std[0] ** 2 + noise[0]], atol=1e-6)
