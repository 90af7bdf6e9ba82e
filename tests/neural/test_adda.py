"""Tests of ADDARegressor."""

import numpy as np

from skda import ADDARegressor


def test_zero_source_weight_updates_only_hidden_layers(data):
    model = ADDARegressor(hidden_layer_sizes=(32, 16), max_iter=200, learning_rate=0.006, source_weight=0)
    model.fit(data.X, data.y, X_target=data.X_target)
    adapted_weights, source_weights = (network.weights for network in model._networks[:2])
    is_updated = [not np.allclose(adapted, source) for adapted, source in zip(adapted_weights, source_weights)]
    assert is_updated == [True] * 4 + [False] * 2
