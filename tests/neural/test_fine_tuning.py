"""Tests of FineTuningRegressor."""

import numpy as np

from skda import FineTuningRegressor, NetworkRegressor


def test_pretrained_model_updates_only_unfrozen_layers_and_improves_score(data):
    source_model = NetworkRegressor().fit(data.X, data.y)
    pretrained = source_model.model_
    model = FineTuningRegressor(model=pretrained, pretrained=True, n_frozen_layers=2, fine_tuning_rate=0.01)
    model.fit(data.X_target[:12], data.y_target[:12])
    weight_pairs = zip(pretrained.get_weights(), model.model_.get_weights())
    assert [not np.allclose(before, after) for before, after in weight_pairs] == [False] * 4 + [True] * 2
    assert model.score(data.X_test, data.y_test) > source_model.score(data.X_test, data.y_test) + 0.1


def test_frozen_dense_layers_invariant_to_fine_tuning_iter(data):
    short_run_weights, long_run_weights = (
        FineTuningRegressor(n_frozen_layers=1, fine_tuning_iter=n_epochs)
        .fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
        .model_.get_weights()
        for n_epochs in (1, 50)
    )
    is_equal = [(first == second).all() for first, second in zip(short_run_weights, long_run_weights)]
    assert is_equal == [True] * 2 + [False] * 4
