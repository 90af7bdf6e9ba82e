"""Bayesian linear regression with one prior variance per group."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.stats import multivariate_normal
from sklearn.linear_model import BayesianRidge, Ridge

from skda._numerics.grouped_ridge import GroupedRidge

X = np.random.default_rng(0).normal(size=(200, 8))
y = X[:, :4] @ [1, -2, 0.5, 1] + 3 + np.random.default_rng(1).normal(size=200)
PROBLEM = GroupedRidge.from_blocks({"signal": X[:, :4], "noise": X[:, 4:]}, y, np.ones(200))


def test_one_group_matches_scikit_learn_bayesian_ridge():
    fit, expected = PROBLEM.fit(["noise"]), BayesianRidge().fit(X[:, :4], y)
    assert_allclose(fit.coefficients, np.r_[expected.coef_, np.zeros(4)], atol=1e-3)
    assert_allclose(fit.coefficient_std[:4], np.sqrt(expected.sigma_.diagonal()), rtol=0.01)


def test_log_evidence_differences_match_multivariate_normal():
    def compute_log_density(fit):
        contrasts = null_space(np.ones((1, len(y))))
        covariance = contrasts.T @ (X / fit.penalties @ X.T + np.eye(len(y))) @ contrasts
        variance = y @ contrasts @ np.linalg.solve(covariance, y @ contrasts) / (len(y) - 1)
        return multivariate_normal(cov=variance * covariance).logpdf(y @ contrasts)

    full, reduced = PROBLEM.fit(), PROBLEM.fit(["signal"])
    expected = compute_log_density(full) - compute_log_density(reduced)
    assert full.log_evidence - reduced.log_evidence == pytest.approx(expected)
    assert full.penalties[4] > 100 * full.penalties[0]


def test_solve_without_rows_matches_ridge_on_other_rows():
    expected = Ridge(2.0, fit_intercept=False).fit(PROBLEM.X[50:], PROBLEM.y[50:]).coef_
    assert_allclose(PROBLEM.solve_without_rows(np.arange(50), np.full(8, 2.0)), expected)
