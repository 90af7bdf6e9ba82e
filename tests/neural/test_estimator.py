"""Tests of the behaviour that all network estimators share: early stopping, progress and the exported model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skda
from skda import NetworkRegressor
from skda.neural._engine.backend import keras


def test_early_stopping_on_noise_stops_and_restores_best_weights(data):
    noise = np.random.default_rng(0).normal(size=60)
    stopped_model, full_model = (
        NetworkRegressor(early_stopping=enabled, max_norm=None).fit(data.X, noise) for enabled in (True, False)
    )
    assert len(stopped_model.loss_curve_) == stopped_model.n_iter_ < full_model.n_iter_ / 2
    assert stopped_model.predict(data.X_test).std() < full_model.predict(data.X_test).std()


def test_verbose_prints_progress_bar(data, capsys):
    NetworkRegressor(max_iter=7, verbose=True).fit(data.X, data.y)
    assert "7/7" in capsys.readouterr().err


@pytest.mark.parametrize(
    "model",
    [
        skda.NetworkRegressor(),
        skda.WANNRegressor(),
        skda.DANNRegressor(),
        skda.MDDRegressor(),
        skda.ADDARegressor(),
        skda.FineTuningRegressor(),
        skda.DINORegressor("train"),
    ],
    ids=repr,
)
def test_saved_keras_model_matches_predict_on_raw_features(model, tmp_path):
    X, y, X_target, y_target = skda.datasets.make_shift(80, 20, 20)
    X, X_target = (np.c_[1e3 + 50 * rows, np.ones(len(rows))] for rows in (X, X_target))
    model = clone(model).set_params(max_iter=30).fit(X, 1e4 * y, X_target=X_target, y_target=1e4 * y_target)
    model.model_.save(tmp_path / "model.keras")
    assert_allclose(keras.saving.load_model(tmp_path / "model.keras")(X)[:, 0], model.predict(X), atol=1e-2)
    if hasattr(model, "weighter_"):
        assert_allclose(model.weighter_(X)[:, 0], model.predict_weights(X), rtol=1e-6)
