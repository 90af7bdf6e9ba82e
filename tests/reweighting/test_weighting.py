"""Tests of how source weights are passed to the base estimator."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

import skda


def test_estimator_without_sample_weight_is_fitted_on_proportional_resample(data):
    model = skda.KMMRegressor(KNeighborsRegressor(60)).fit(data.X, data.y, X_target=data.X_target)
    is_duplicate = model.estimator_.kneighbors(data.X)[0] < 1e-6
    assert abs(is_duplicate.sum(axis=1) - model.source_weights_).max() < 1


def test_default_estimator_receives_weights_mixed_with_uniform(data):
    model = skda.KMMRegressor(min_effective_share=0).fit(data.X, data.y, X_target=data.X_target + 1)
    weights = model.source_weights_
    mixtures = [uniform_fraction + (1 - uniform_fraction) * weights for uniform_fraction in np.linspace(0.5, 1, 5001)]
    expected_weights = next(mixture for mixture in mixtures if mixture.mean() ** 2 >= 0.8 * np.mean(mixture**2))
    assert weights.min() == 0
    assert_allclose(
        model.predict(data.X_target),
        skda.NeuralKernelRegressor().fit(data.X, data.y, expected_weights).predict(data.X_target),
        atol=0.01,
    )
