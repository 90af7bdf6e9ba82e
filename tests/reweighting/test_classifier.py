"""Tests of ClassifierWeightingRegressor."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

import skda


def test_overfitting_classifier_gives_near_uniform_weights_without_shift(fit_source_weights):
    X, X_target = np.random.default_rng(0).normal(size=(2, 300, 3))
    assert (
        fit_source_weights(skda.ClassifierWeightingRegressor(classifier=RandomForestClassifier(20)), X, X_target).std()
        < 0.25
    )
