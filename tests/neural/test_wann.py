"""Tests of WANNRegressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda import NetworkRegressor, WANNRegressor
from skda.datasets import make_curves, make_shift
from skda.neural._engine.backend import keras


def make_regionally_biased_data(seed):
    """Return (X, y, X_target, y_target) of a linear function, with source labels 5 too low where X[:, 0] > 0.5."""
    rng = np.random.default_rng(seed)
    X, X_target = rng.normal(size=(2, 600, 4))
    y, y_target = (rows @ [1, -1, 0.5, 0.5] + 0.3 * rng.normal(size=600) for rows in (X, X_target))
    return X, y - 5 * (X[:, 0] > 0.5), X_target, y_target


def test_largest_weight_norm_equals_max_norm(data):
    model = WANNRegressor(max_norm=0.3, weighter_max_norm=0.05)
    model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    for network, max_norm in (model.model_, 0.3), (model.adversary_, 0.3), (model.weighter_, 0.05):
        largest_norm = max(np.linalg.norm(weight, axis=0).max() for weight in network.get_weights())
        assert largest_norm == pytest.approx(max_norm, rel=1e-5)


def test_adversary_and_weights_reduce_error_under_regional_label_bias():
    def compute_error(model, seed):
        X, y, X_target, y_target = make_regionally_biased_data(seed)
        model.set_params(random_state=seed).fit(X, y, X_target=X_target[:40], y_target=y_target[:40])
        return 1 - model.score(X_target[40:], y_target[40:])

    models = WANNRegressor(), WANNRegressor(adversarial_weight=0), NetworkRegressor(calibrate=True)
    # For some seeds the weights alone are equally accurate, so the errors are averaged over seeds.
    wann_error, no_adversary_error, pooled_error = (
        np.mean([compute_error(model, seed) for seed in range(5)]) for model in models
    )
    assert wann_error < 0.15
    assert wann_error < 0.7 * no_adversary_error
    assert wann_error < pooled_error / 4


def test_source_weights_are_lower_in_small_biased_region():
    X, y, X_target, y_target = make_shift(600, 60, 2, feature_shift=0, label_shift=0)
    is_biased = X[:, 0] > 1
    models = (
        WANNRegressor(random_state=seed).fit(X, y - 2 * is_biased, X_target=X_target, y_target=y_target)
        for seed in range(3)
    )
    weights = np.mean([model.source_weights_ for model in models], axis=0)
    assert weights[is_biased].mean() < weights[~is_biased].mean() / 2


def test_weigh_labels_concentrates_weight_on_nearest_curve():
    parameters = {"dropout": 0, "max_norm": 3, "learning_rate": 0.005, "max_iter": 400, "weight_decay": 0}
    wann = WANNRegressor(
        weigh_labels=True, weighter_max_norm=3, weight_penalty=0.2, adversary_bound=0.3, calibrate=False, **parameters
    )
    curve_weights, errors = np.zeros(5), np.zeros(2)
    for data in (make_curves(random_state=seed) for seed in range(3)):  # one sample of ten noisy labels is unreliable
        for index, model in enumerate([wann, NetworkRegressor(**parameters)]):
            model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
            errors[index] += 1 - model.score(data.X_test, data.y_test)
        curve_weights += [
            wann.source_weights_[(data.X[:, 0] > 0.7) & (data.curve == curve)].mean() for curve in range(-2, 3)
        ]
    assert curve_weights.argmax() == 1  # curve -1
    assert curve_weights[3:].sum() < curve_weights[1] / 4
    assert errors[0] < errors[1] / 2


def test_weighter_takes_labels_in_source_units(data):
    model = WANNRegressor(weigh_labels=True)
    model.fit(data.X, data.y, X_target=data.X_target, y_target=32 + 1.8 * data.y_target)
    assert_allclose(model.predict_weights(data.X, data.y), model.source_weights_)
    assert_allclose(model.weighter_([data.X, data.y[:, None]])[:, 0], model.source_weights_, rtol=1e-5)


@pytest.mark.parametrize("adversary_bound", [1, None])
def test_total_epochs_equal_max_iter(adversary_bound, data):
    model = WANNRegressor(max_iter=40, adversary_bound=adversary_bound)
    model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    assert model.n_iter_ == len(model.loss_curve_) == 40


def test_keras_weighter_trains_with_dense_task_network(data):
    weighter = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model = WANNRegressor(weighter_model=weighter, max_iter=50)
    model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    assert model.weighter_.count_params() == 4
    assert model.source_weights_.std() > 0


def test_first_step_descends_for_task_network_and_ascends_for_adversary(data):
    def train_one_step(learning_rate):
        model = WANNRegressor(
            max_iter=1, learning_rate=learning_rate, dropout=0, max_norm=None, standardize=False, adversary_bound=None
        ).set_params(calibrate=False, weight_decay=0)
        return model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)._networks

    def compute_objective(task_network, adversary):
        source_risks, target_risks = (
            [np.mean((network.predict(X)[:, 0] - y) ** 2) for network in (task_network, adversary)]
            for X, y in ((data.X, data.y), (data.X_target[:12], data.y_target[:12]))
        )
        return source_risks[0] + target_risks[0] + (source_risks[1] - target_risks[1]) ** 2

    before, after = train_one_step(1e-12), train_one_step(1e-4)
    initial_objective = compute_objective(before[0], before[1])
    assert compute_objective(after[0], before[1]) < initial_objective < compute_objective(before[0], after[1])
