"""Tests of kernel mean matching against general-purpose solvers."""

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize, nnls
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

import skda
from skda.metrics import mmd


@pytest.mark.parametrize(("penalty", "max_weight"), [(0.01, 1000), (1e-4, 2.5)])
def test_kmm_objective_matches_slsqp_optimum(data, penalty, max_weight, fit_source_weights):
    Z = StandardScaler().fit_transform(np.r_[data.X, data.X_target])
    K, target_similarities = (
        rbf_kernel(Z[:60], gamma=0.3) / 60**2,
        rbf_kernel(Z[:60], Z[60:], gamma=0.3).mean(axis=1) / 60,
    )

    def compute_loss(weights):
        return weights @ K @ weights - 2 * target_similarities @ weights + penalty * np.mean((weights - 1) ** 2)

    reference = minimize(
        lambda weights: 1e3 * compute_loss(weights),
        np.ones(60),
        method="SLSQP",
        bounds=[(0, max_weight)] * 60,
        constraints=LinearConstraint(np.ones(60), 60, 60),
        tol=1e-12,
        options={"maxiter": 2000},
    )
    weights = fit_source_weights(
        skda.KMMRegressor(gamma=0.3, weight_penalty=penalty, max_weight=max_weight, min_effective_share=0),
        data.X,
        data.X_target,
    )
    assert compute_loss(weights) == pytest.approx(reference.fun / 1e3, abs=1e-6)
    assert weights.max() <= max_weight + 1e-4
    assert mmd(data.X, data.X_target, sample_weight=weights, gamma=0.3) < mmd(data.X, data.X_target, gamma=0.3)


@pytest.mark.parametrize("degrees_of_freedom", [3, 1000], ids=["heavy tails", "gaussian"])
def test_kmm_mmd_is_within_factor_1_5_of_exact_solver(degrees_of_freedom, fit_source_weights):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1000, 20)) / np.sqrt(rng.chisquare(degrees_of_freedom, (1000, 1)) / degrees_of_freedom)
    X, X_target = np.split(StandardScaler().fit_transform(rows + np.repeat([0, 0.3], 500)[:, None]), 2)
    # Adding 100 to the kernel is a quadratic penalty that enforces sum(w) = 1.
    cholesky = np.linalg.cholesky(rbf_kernel(X, gamma=1 / 40) + 100 + 1e-9 * np.eye(500))
    exact_weights = nnls(
        cholesky.T, np.linalg.solve(cholesky, rbf_kernel(X, X_target, gamma=1 / 40).mean(axis=1) + 100)
    )[0]
    kmm_weights = fit_source_weights(
        skda.KMMRegressor(gamma=1 / 40, n_components=200, min_effective_share=0), X, X_target
    )
    kmm_mmd, exact_mmd = (
        mmd(X, X_target, sample_weight=w, gamma=1 / 40, standardize=False) for w in (kmm_weights, exact_weights)
    )
    assert exact_mmd < kmm_mmd < 1.5 * exact_mmd
