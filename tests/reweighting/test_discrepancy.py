"""Tests of the DM and GDM solvers against general-purpose solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import LinearConstraint, minimize
from sklearn.linear_model import Ridge

from skda.reweighting._discrepancy import (
    RidgeProblem,
    find_boundary_coefficients,
    minimize_discrepancy,
    minimize_surrogate_loss,
)

rng = np.random.default_rng(0)
FEATURES, TARGET_FEATURES, LABELS = rng.normal(size=(12, 3)), (0.8 + rng.normal(size=(9, 3))) / 3, rng.normal(size=12)
TARGET_MOMENT = TARGET_FEATURES.T @ TARGET_FEATURES
UNIFORM_WEIGHTS = np.full(12, 1 / 12)
PROBLEM = RidgeProblem(FEATURES, rng.dirichlet(np.ones(12)))


def test_minimize_discrepancy_keeps_uniform_weights_for_identical_samples():
    assert_allclose(
        minimize_discrepancy(FEATURES, FEATURES.T @ FEATURES / 12, UNIFORM_WEIGHTS, 100)[0], UNIFORM_WEIGHTS
    )


def test_minimize_discrepancy_is_close_to_slsqp_optimum():
    def compute_eigenvalues(weights):
        return np.linalg.eigvalsh(TARGET_MOMENT - FEATURES.T @ (weights[:, None] * FEATURES))

    constraints = [
        {
            "type": "ineq",
            "fun": lambda x: np.r_[x[-1] - compute_eigenvalues(x[:-1]), x[-1] + compute_eigenvalues(x[:-1])],
        },
        LinearConstraint(np.r_[np.ones(12), 0], 1, 1),
    ]
    optimal_norm = minimize(
        lambda x: x[-1], np.r_[UNIFORM_WEIGHTS, 9], method="SLSQP", bounds=[(0, None)] * 13, constraints=constraints
    ).fun
    weights, _ = minimize_discrepancy(FEATURES, TARGET_MOMENT, UNIFORM_WEIGHTS, 2000, smoothing=0.01)
    final_norm = abs(compute_eigenvalues(weights)).max()
    initial_norm = abs(compute_eigenvalues(UNIFORM_WEIGHTS)).max()
    assert final_norm - optimal_norm < 0.03 * initial_norm < initial_norm - final_norm


def test_ridge_problem_coefficients_and_loo_residuals_match_sklearn():
    ridge = Ridge(0.1, fit_intercept=False)
    assert_allclose(PROBLEM.fit(LABELS, 0.1), ridge.fit(FEATURES, LABELS, PROBLEM.weights).coef_)
    assert PROBLEM.compute_loo_residuals(LABELS, np.array([0.1]))[0, 0] == pytest.approx(
        LABELS[0] - ridge.fit(FEATURES[1:], LABELS[1:], PROBLEM.weights[1:]).predict(FEATURES[:1])[0]
    )


def test_boundary_coefficients_exceed_ridge_loss_by_slack():
    ridge_coefficients, coefficients = (
        PROBLEM.fit(LABELS, 0.1),
        find_boundary_coefficients(PROBLEM, LABELS, 0.1, 0.3, np.random.default_rng(1).normal(size=(3, 6))),
    )
    losses = PROBLEM.weights @ (FEATURES @ coefficients - LABELS[:, None]) ** 2 + 0.1 * (
        (coefficients - ridge_coefficients[:, None]) ** 2
    ).sum(axis=0)
    assert_allclose(losses, 1.3 * PROBLEM.weights @ (FEATURES @ ridge_coefficients - LABELS) ** 2)


def test_minimize_surrogate_loss_with_one_label_column_matches_kernel_ridge():
    surrogate_labels = np.random.default_rng(1).normal(size=(9, 1))
    assert_allclose(
        minimize_surrogate_loss(TARGET_FEATURES, [surrogate_labels], 0.1, np.zeros(3))[0],
        TARGET_FEATURES.T
        @ np.linalg.solve(TARGET_FEATURES @ TARGET_FEATURES.T + 0.1 * np.eye(9), surrogate_labels[:, 0]),
        atol=1e-4,
    )


def test_minimize_surrogate_loss_matches_full_quadratic_program():
    surrogate_labels = 1 + np.random.default_rng(1).normal(size=(9, 4))

    def compute_loss(x):
        return 0.1 * x[:3] @ x[:3] + x[-1] / 2 + np.sum((TARGET_FEATURES @ x[:3] - surrogate_labels @ x[3:7]) ** 2) / 2

    constraints = [
        {
            "type": "ineq",
            "fun": lambda x: x[-1] - (((TARGET_FEATURES @ x[:3])[:, None] - surrogate_labels) ** 2).sum(axis=0),
        },
        LinearConstraint([0, 0, 0, 1, 1, 1, 1, 0], 1, 1),
    ]
    bounds = [(None, None)] * 3 + [(0, 1)] * 4 + [(0, None)]
    reference = minimize(
        compute_loss,
        np.r_[np.zeros(3), np.full(4, 0.25), 50],
        method="SLSQP",
        bounds=bounds,
        constraints=constraints,
        tol=1e-12,
    )
    assert_allclose(
        minimize_surrogate_loss(TARGET_FEATURES, [surrogate_labels], 0.1, np.zeros(3))[0], reference.x[:3], atol=1e-3
    )
