"""Tests of training a user's Keras model."""

import pickle
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import skda
from skda.neural._engine import loop
from skda.neural._engine.backend import keras

NETWORK_ESTIMATORS = [
    skda.NetworkRegressor(),
    skda.WANNRegressor(),
    skda.DANNRegressor(),
    skda.MDDRegressor(),
    skda.ADDARegressor(),
    skda.FineTuningRegressor(),
    skda.DINORegressor("train"),
    skda.TLNTKRegressor(),
]


def build_convolutional_model(n_features=16, n_outputs=1):
    """Return a model of 4 by 4 images that has batch normalisation, dropout and a regulariser."""
    layers = keras.layers
    x = keras.Input((4, 4, 1))
    z = layers.Flatten()(layers.BatchNormalization(momentum=0.9)(layers.Conv2D(4, 3, activation="relu")(x)))
    return keras.Model(x, layers.Dense(n_outputs, kernel_regularizer="l2")(layers.Dropout(0.1)(z)))


@pytest.fixture
def image_data():
    """Keyword arguments of fit: flattened 4 by 4 images, each labelled with the sum of two pixels."""
    X = np.random.default_rng(0).normal(size=(200, 16))
    y = X[:, 5] + X[:, 6]
    return {"X": X[:150], "y": y[:150], "X_target": X[150:], "y_target": y[150:]}


@pytest.mark.parametrize("model", NETWORK_ESTIMATORS, ids=repr)
def test_convolutional_model_is_copied_seeded_and_picklable(model, image_data):
    user_model, X_target = build_convolutional_model(), image_data["X_target"]
    initial_weights, random_state = user_model.get_weights(), random.getstate()
    model = clone(model).set_params(model=user_model, max_iter=150, learning_rate=0.01)
    predictions = model.fit(**image_data).predict(X_target)
    assert random.getstate() == random_state
    assert model.score(X_target, image_data["y_target"]) > 0.7
    assert all((before == after).all() for before, after in zip(initial_weights, user_model.get_weights()))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X_target), predictions)
    assert model.model_(image_data["X"]).shape == (150, 1)
    n_programs = len(loop._program_cache)
    model.set_params(model=build_convolutional_model)
    assert_array_equal(model.fit(**image_data).predict(X_target), predictions)
    assert len(loop._program_cache) == n_programs


def test_model_with_mismatched_shape_raises_value_error(data):
    with pytest.raises(ValueError, match="must map 3 features to 1 output"):
        skda.NetworkRegressor(model=build_convolutional_model()).fit(data.X, data.y)


def test_fit_preserves_normalization_and_frozen_layer_weights(data):
    for offset in 100, -100:  # the second fit must not reuse the constants compiled for the first
        X = data.X + offset
        normalization, frozen_layer = keras.layers.Normalization(), keras.layers.Dense(8, trainable=False)
        normalization.adapt(X)
        user_model = keras.Sequential([keras.Input((3,)), normalization, frozen_layer, keras.layers.Dense(1)])
        model = skda.NetworkRegressor(model=user_model, learning_rate=0.03).fit(X, data.y)
        assert model.score(X, data.y) > 0.6
        assert_array_equal(model.model_.get_weights()[3], frozen_layer.get_weights()[0])


def test_lambda_layer_with_global_name_raises_value_error(data):
    user_model = keras.Sequential([keras.Input((3,)), keras.layers.Lambda(lambda x: np.pi * x), keras.layers.Dense(1)])
    with pytest.raises(ValueError, match="Lambda"):
        skda.NetworkRegressor(model=user_model).fit(data.X, data.y)


def test_scaling_is_compatible_with_embedding_input_and_softplus_output():
    codes = np.arange(60)[:, None] % 6
    layers = [keras.layers.Embedding(6, 4), keras.layers.Flatten(), keras.layers.Dense(1, "softplus")]
    user_model = keras.Sequential([keras.Input((1,)), *layers])
    y = np.array([900, 100, 500, 50, 700, 300])[codes[:, 0]]
    assert skda.NetworkRegressor(model=user_model, learning_rate=0.03).fit(codes, y).score(codes, y) > 0.99


def test_fit_applies_layer_constraint(data):
    layer = keras.layers.Dense(1, kernel_constraint=keras.constraints.NonNeg())
    model = skda.NetworkRegressor(model=keras.Sequential([keras.Input((3,)), layer]))
    kernel = model.fit(data.X, data.X[:, 1] - data.X[:, 0]).model_.get_weights()[0]
    assert kernel[0] == 0 < kernel[1]


def test_dann_without_hidden_layer_raises_value_error(data):
    user_model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    with pytest.raises(ValueError, match="no hidden layer"):
        skda.DANNRegressor(model=user_model).fit(data.X, data.y, X_target=data.X_target)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16", "float16"])
def test_predictions_invariant_to_dtype_policy(policy, data):
    def build_model(n_features, n_outputs):
        return keras.Sequential(
            [keras.Input((n_features,)), keras.layers.Dense(8, "tanh"), keras.layers.Dense(n_outputs)]
        )

    model = skda.NetworkRegressor(model=build_model, max_iter=100)
    expected = model.fit(data.X, data.y).predict(data.X)
    keras.config.set_dtype_policy(policy)
    try:
        assert_allclose(model.fit(data.X, data.y).predict(data.X), expected, atol=1e-5)
        assert_allclose(model.model_(data.X)[:, 0], expected, atol=1e-5)
    finally:
        keras.config.set_dtype_policy("float32")


def test_non_tensorflow_backend_raises_value_error(data, monkeypatch):
    monkeypatch.setattr(keras.backend, "backend", lambda: "jax")
    with pytest.raises(ValueError, match="jax.*KERAS_BACKEND=tensorflow"):
        skda.NetworkRegressor(model=build_convolutional_model).fit(data.X, data.y)


def test_keras_model_is_calibrated_to_target_units(image_data):
    image_data["y_target"] = 1.8 * image_data["y_target"] + 32
    model = skda.WANNRegressor(model=build_convolutional_model(), max_iter=150, learning_rate=0.01).fit(**image_data)
    assert model.score(image_data["X_target"], image_data["y_target"]) > 0.8
