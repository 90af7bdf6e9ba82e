"""Kernel operations of the computation graph."""

import pytest
from numpy.testing import assert_allclose

from skda.ensemble._graph.expression import EvaluationCache, make_input
from skda.ensemble._graph.kernels import compute_nngp_diagonal, nngp_kernel
from skda.gaussian_process import NeuralKernel


@pytest.mark.parametrize("depth", [0, 1, 2, 5])
def test_nngp_operations_match_neural_kernel_of_same_depth(rng, depth):
    A, B, x = rng.normal(size=(6, 3)), rng.normal(size=(4, 3)), make_input("x")
    expected_kernel, cache = NeuralKernel("nngp", depth, weight_std=1.2, bias_std=0.4), EvaluationCache({x: A})
    assert_allclose(cache[nngp_kernel(x, B, depth, 1.2, 0.4)], expected_kernel(A, B))
    assert_allclose(cache[compute_nngp_diagonal(x, depth, 1.2, 0.4)], expected_kernel.diag(A))
