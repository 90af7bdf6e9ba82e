"""Tests of uLSIF's non-negative ridge solver."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from skda.reweighting._ulsif import solve_nonnegative_ridge


def test_solve_nonnegative_ridge_matches_lbfgsb_optimum():
    rng = np.random.default_rng(0)
    features, target_mean = rng.random((30, 6)), rng.random(6)
    second_moment = features.T @ features / 30
    hessian = second_moment + 0.1 * np.diag((np.sqrt(second_moment.diagonal()) + 1e-3) ** 2)
    reference = minimize(lambda a: a @ hessian @ a / 2 - target_mean @ a, np.ones(6), bounds=[(0, None)] * 6, tol=1e-14)
    assert_allclose(solve_nonnegative_ridge(second_moment, target_mean, 0.1), reference.x, atol=1e-4)
