"""Transfer component analysis against the paper's eigenproblem, and under a mean shift."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.metrics.pairwise import rbf_kernel

from skda import TCARegressor


def test_tca_with_all_rows_as_landmarks_matches_exact_eigenproblem(gaussian_domains, fit_aligned_model):
    K = rbf_kernel(np.r_[gaussian_domains.Z, gaussian_domains.Z_target], gamma=0.2)
    mmd_weights = np.repeat([1, -1], 40) / 40
    L, H = np.outer(mmd_weights, mmd_weights), np.eye(80) - 1 / 80
    eigenvalues, eigenvectors = np.linalg.eig(np.linalg.solve(K @ L @ K + 0.1 * np.eye(80), K @ H @ K))
    components = K @ eigenvectors[:, np.argsort(-eigenvalues.real)[:3]].real
    expected = LinearRegression().fit(components[:40], gaussian_domains.y).predict(components[40:])
    model = fit_aligned_model(TCARegressor, n_components=3, gamma=0.2, alpha=0.1)
    assert_allclose(model.predict(gaussian_domains.X_target), expected, atol=1e-7)


def test_tca_reduces_mse_under_shift_of_one_feature(compute_mse_reduction):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(2, 300))
    X, X_target = y[:, :, None] + 0.3 * rng.normal(size=(2, 300, 3))
    assert compute_mse_reduction(TCARegressor(n_components=1), X, y[0], X_target + np.array([4, 0, 0]), y[1]) > 5
