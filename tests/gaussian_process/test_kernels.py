"""The kernels against known values, wide random networks and automatic differentiation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda.gaussian_process import NeuralKernel, TangentKernel
from skda.neural import DenseNetwork
from skda.neural._engine.backend import keras, tf


@pytest.mark.parametrize(
    ("kernel", "variance", "covariance"),
    [
        (NeuralKernel("nngp", 1, bias_std=0), 1, 1 / np.pi),
        (NeuralKernel("ntk", 1, bias_std=0), 2, 1 / np.pi),
        (NeuralKernel("nngp", 6, 1.5, 0.05), 2.306311, 1.796222),
        (NeuralKernel("ntk", 6, 1.5, 0.05), 16.079267, 4.961160),
    ],
)
def test_neural_kernel_matches_known_values(kernel, variance, covariance):
    assert_allclose(kernel(np.eye(2)), [[variance, covariance], [covariance, variance]], atol=1e-6)
    assert_allclose(kernel.diag(np.eye(2)), variance, atol=1e-6)


def test_neural_kernel_matches_wide_random_networks():
    X, width, weight_std, bias_std = np.random.default_rng(0).normal(size=(4, 3)), 2000, 1.5, 0.4
    model = keras.Sequential(
        [keras.Input((3,)), *(keras.layers.Dense(width, "relu") for _ in range(2)), keras.layers.Dense(1)]
    )
    weight_stds = [
        weight_std / np.sqrt(variable.shape[0]) if variable.ndim == 2 else bias_std for variable in model.weights
    ]
    nngp_estimates, ntk_estimates = [], []
    for rng in np.random.default_rng(0).spawn(4):
        model.set_weights([std * rng.normal(size=variable.shape) for std, variable in zip(weight_stds, model.weights)])
        hidden = model.layers[1](model.layers[0](X)).numpy()
        nngp_estimates.append(weight_std**2 * hidden @ hidden.T / width + bias_std**2)
        jacobian = []
        for row in X:
            with tf.GradientTape() as tape:
                output = model(row[None])
            jacobian.append(
                np.concatenate(
                    [
                        std * np.ravel(gradient)
                        for std, gradient in zip(weight_stds, tape.gradient(output, model.weights))
                    ]
                )
            )
        ntk_estimates.append(np.inner(jacobian, jacobian))
    assert_allclose(np.mean(nngp_estimates, axis=0), NeuralKernel("nngp", 2, weight_std, bias_std)(X), rtol=0.08)
    assert_allclose(np.mean(ntk_estimates, axis=0), NeuralKernel("ntk", 2, weight_std, bias_std)(X), rtol=0.08)


def test_blockwise_gram_matrix_and_gradient_match_direct_evaluation():
    X, kernel = np.random.default_rng(0).normal(size=(400, 3)), NeuralKernel()
    d_gram, perturbation = np.cos(X @ X.T), np.sin(7 * X) * 1e-6
    assert np.vdot(kernel.with_gradient(X)[1](d_gram), perturbation) == pytest.approx(
        np.vdot(d_gram, kernel(X + perturbation) - kernel(X - perturbation)) / 2, rel=1e-4
    )
    assert_allclose(kernel(X), kernel(X, X))


def test_tangent_kernel_equals_jacobian_product():
    rng = np.random.default_rng(0)
    X, network = rng.normal(size=(5, 3)), DenseNetwork.create_glorot_uniform([3, 6, 4, 2], rng)
    inputs = keras.Input((3,), dtype="float64")
    model = keras.Model(inputs, network.to_keras(inputs))
    with tf.GradientTape(persistent=True) as tape:
        output = model(X)[:, 1]
    jacobian = np.hstack(
        [np.reshape(block, (5, -1)) for block in tape.jacobian(output, model.weights, experimental_use_pfor=False)]
    )
    assert_allclose(TangentKernel(network, 1)(X), jacobian @ jacobian.T)
    assert_allclose(TangentKernel(network, 1).diag(X), (jacobian**2).sum(axis=1))
