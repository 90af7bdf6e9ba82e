"""Tests of PooledRegressor."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.svm import SVR

import skda


def test_single_output_estimator_supports_multi_output_y(data):
    assert skda.PooledRegressor(SVR()).fit(data.X, np.c_[data.y, data.y], np.linspace(1, 2, 60)).predict(
        data.X
    ).shape == (60, 2)


@pytest.mark.parametrize(("target_weight", "expected"), [(0, 0), (0.25, 1), (1, 4), (None, 4 / 6)])
def test_target_weight_sets_target_fraction_of_total_weight(target_weight, expected, data):
    model = skda.PooledRegressor(DummyRegressor(), target_weight).fit(
        sparse.csr_array(data.X), 0 * data.y, X_target=data.X_target, y_target=0 * data.y_target + 4
    )
    assert model.predict(data.X[:1]) == pytest.approx(expected)
