"""Columns that end in a long run of one value."""

import numpy as np
import pytest


def test_stuck_column_is_imputed_from_correlated_column(dataset):
    heat, is_before_fault = dataset.X_target["heat"], np.arange(400) < 90
    X_stuck = dataset.X_target.assign(heat=heat.where(is_before_fault, heat.max()))
    with pytest.warns(UserWarning, match="'heat' is stuck at"):
        model = dataset.adapt_model(X_stuck)
    X_missing = dataset.X_target.assign(heat=heat.where(is_before_fault))
    mse_with_missing_values = dataset.compute_mse(dataset.adapt_model(X_missing), X_missing)
    assert dataset.compute_mse(model, X_stuck) < 1.1 * mse_with_missing_values < 0.4
