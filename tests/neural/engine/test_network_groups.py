"""Tests of training several networks in one batched forward pass."""

import numpy as np
from numpy.testing import assert_allclose

from skda.neural import DenseNetwork
from skda.neural._engine.backend import tf
from skda.neural._engine.loop import run_training
from skda.neural._engine.network_groups import NetworkSpec


def test_batched_network_training_matches_separate_training(make_stream):
    def coupled_loss(networks, batch):
        first_output, second_output = (network(batch.X) for network in networks)
        return tf.reduce_mean(tf.square(first_output - batch.y) + first_output * second_output)

    def train_and_predict(shares_input):
        rng = np.random.default_rng(0)
        X = rng.normal(size=(16, 3))
        first, second = (DenseNetwork.create_glorot_uniform([3, 5, 1], rng) for _ in range(2))
        options = {"maximize": True, "learning_rate_multiplier": 2, "shares_input": shares_input}
        specs = [NetworkSpec(first, 0.5), NetworkSpec(second.freeze_layers(1), 0.9, 0.1, **options)]
        *_, result = run_training(coupled_loss, specs, [make_stream(X, X[:, :1], 16)], {}, np.full(20, 0.03), rng)
        return [network.predict(X) for network in result.get_networks()]

    assert_allclose(train_and_predict(shares_input=True), train_and_predict(shares_input=False), atol=1e-5)
