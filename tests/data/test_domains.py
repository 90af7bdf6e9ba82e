"""Estimators drop the rows of a `Sample` that have negligible weight."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda import GDMRegressor, NetworkRegressor, NeuralKernelRegressor
from skda.datasets import make_shift


@pytest.mark.parametrize("model", [NeuralKernelRegressor(), GDMRegressor(), NetworkRegressor(max_iter=100)], ids=repr)
def test_score_invariant_to_column_varying_only_in_negligible_weight_row(model):
    X, y, X_test, y_test = make_shift(100, 100, feature_shift=0, label_shift=0)
    is_first = np.arange(100) == 0
    X, X_test = np.c_[X, is_first], np.c_[X_test, np.ones(100)]
    negligible_weight_score, zero_weight_score = (
        model.fit(X, y, np.where(is_first, weight, 1)).score(X_test, y_test) for weight in (1e-12, 0)
    )
    assert_allclose(negligible_weight_score, zero_weight_score, atol=0.02)
