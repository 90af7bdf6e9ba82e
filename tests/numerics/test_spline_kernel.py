"""The spline kernel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from skda._numerics.spline_kernel import SplineKernel, sum_splines
from skda.gaussian_process import NeuralKernel

KERNEL = SplineKernel()


def draw_inputs(n_rows, smoothness, seed=0, scale=1.0):
    """Return `n_rows` random rows of three columns, followed by the column `smoothness`."""
    return np.c_[scale * np.random.default_rng(seed).normal(size=(n_rows, 3)), np.full(n_rows, smoothness)]


@pytest.mark.parametrize("smoothness", [0.0, 0.7])
def test_kernel_matches_its_formula(smoothness):
    def evaluate_formula(x, x_other):
        product, norms = x[:3] @ x_other[:3] + 1, np.sqrt((x @ x + 1) * (x_other @ x_other + 1))
        return 2 + product + 0.55 * norms * max(1 - product / norms, 0) ** 1.5

    X, Y = draw_inputs(5, smoothness), draw_inputs(4, smoothness, seed=1)
    assert_allclose(KERNEL(X, Y), [[evaluate_formula(x, y) for y in Y] for x in X])
    assert_allclose(KERNEL.diag(X), [evaluate_formula(x, x) for x in X])
    assert_allclose(KERNEL.with_gradient(X)[0], KERNEL(X))


@given(st.integers(0, 99), st.sampled_from([0, 1e-3, 1, 30]), st.sampled_from([1e-3, 1, 1e3]))
def test_gram_matrix_is_positive_semidefinite(seed, smoothness, scale):
    X = draw_inputs(30, smoothness, seed, scale)
    eigenvalues = np.linalg.eigvalsh(KERNEL(np.vstack([X, X * [-1, -1, -1, 1], X[:3]])))
    assert eigenvalues[0] > -1e-12 * eigenvalues[-1]


def test_kernel_without_smoothness_approximates_relu_network_kernel():
    X = draw_inputs(50, 0.0)
    assert_allclose(KERNEL(X * np.sqrt(2 / 3)), NeuralKernel()(X[:, :3]), rtol=0.15, atol=0.4)


@pytest.mark.parametrize("smoothness", [0.01, 2.0])
def test_gradient_matches_finite_differences(smoothness):
    X, weights = draw_inputs(6, smoothness), np.random.default_rng(1).normal(size=(6, 6))
    expected = approx_fprime(X.ravel(), lambda values: np.vdot(weights + weights.T, KERNEL(values.reshape(X.shape))))
    assert_allclose(KERNEL.with_gradient(X)[1](weights + weights.T).ravel(), expected, atol=1e-4)


def test_expand_mean_matches_kernel_times_coefficients():
    X, support = draw_inputs(500, 0.3), draw_inputs(200, 0.3, seed=1)
    coefficients = np.random.default_rng(2).normal(size=(200, 2))
    mean = KERNEL.expand_mean(support, coefficients)
    splines = sum_splines(X[:, :3], mean.smoothness, mean.centres, mean.weights)
    assert_allclose(X[:, :3] @ mean.slopes + mean.intercept + splines, KERNEL(X, support) @ coefficients, atol=1e-9)
