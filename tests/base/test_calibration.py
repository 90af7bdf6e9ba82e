"""Calibration of the source labels to the target's units."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.base import clone

import skda
from skda.base._calibration import fit_gain

MODELS = [
    skda.WANNRegressor(),
    skda.DINORegressor(),
    skda.DINORegressor(added_terms=False),
    skda.DINORegressor("train"),
    skda.ATGPRegressor(),
    skda.TLNTKRegressor(),
    skda.FineTuningRegressor(),
    skda.FeatureAugmentationRegressor(),
    skda.NetworkRegressor(calibrate=True),
]


@pytest.mark.parametrize("slope", [1, 0.3, -2])
def test_fit_gain_matches_numerical_posterior_mean(slope):
    predicted, noise = np.random.default_rng(0).normal(size=(2, 8))
    observed = 5 + slope * predicted + noise / 2

    def compute_density(gain):
        prior = 0.9 * norm.pdf(gain, 1, 0.2) + 0.1 * norm.pdf(gain, 0, observed.std() / predicted.std())
        return prior * np.var(observed - gain * predicted) ** -3.5

    mass, moment = (
        quad(lambda gain, k=k: gain**k * compute_density(gain), -9, 9, points=[1, slope])[0] for k in (0, 1)
    )
    assert fit_gain(predicted, observed, np.ones(8), source_std=2) == pytest.approx(moment / mass, abs=1e-3)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_calibration_recovers_affine_label_shift(model):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 3))
    y = X @ [1, -1, 0.5] + np.sin(2 * X[:, 0]) / 3 + 0.2 * rng.normal(size=400)

    def compute_relative_mse(model, offset, gain):
        labels = offset + gain * y[150:]
        return 1 - model.fit(X[:150], y[:150], X_target=X[150:165], y_target=labels[:15]).score(X[165:], labels[15:])

    model = clone(model)
    for offset, gain in (1e4, 1), (32, 1.8), (0, 1e3), (0, 1e-3):
        assert compute_relative_mse(model, offset, gain) < 0.08
        assert model.label_gain_ == pytest.approx(gain, rel=0.15)
    assert compute_relative_mse(model, 0, 1e-3) < 0.7 * compute_relative_mse(
        clone(model).set_params(calibrate=False), 0, 1e-3
    )
