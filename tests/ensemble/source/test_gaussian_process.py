"""The accuracy of the source model where its Gaussian process has most of the weight."""

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor


def compute_test_mse(X, y, n_training_rows):
    """Return the MSE on the other rows of a model that is fitted on the first `n_training_rows`."""
    model = AutoTransferRegressor().fit(X[:n_training_rows], y[:n_training_rows])
    return np.mean((model.predict(X[n_training_rows:]) - y[n_training_rows:]) ** 2)


@pytest.mark.parametrize("n_rows", [200, 1000])
def test_fit_interpolates_smooth_function_to_high_precision(n_rows, rng):
    X = rng.uniform(-1, 1, (n_rows + 300, 3))
    y = np.sin(2 * X[:, 0] + X[:, 1]) + X[:, 1] * np.exp(X[:, 2])
    assert compute_test_mse(X, y, n_rows) < 1e-5 * y.var()


@pytest.mark.parametrize("is_categorical", [False, True])
def test_irrelevant_columns_raise_mse_by_under_half(is_categorical, rng):
    X = pd.DataFrame(rng.normal(size=(900, 3))).add_prefix("x")
    y = (X["x0"] * X["x1"] + np.sin(2 * X["x2"])).to_numpy() + rng.normal(0, 0.3, 900)
    values = rng.choice(list("abcde"), (900, 30)) if is_categorical else rng.normal(size=(900, 200))
    wide = pd.concat([X, pd.DataFrame(values).add_prefix("other ")], axis=1)
    assert compute_test_mse(wide, y, 500) < 1.5 * compute_test_mse(X, y, 500)


def test_adapt_learns_slope_in_column_without_effect_in_source(rng):
    X, noise = rng.normal(size=(700, 5)), rng.normal(0, 0.1, 700)
    y = np.sin(2 * X[:, 0]) + noise + (np.arange(700) >= 300) * (X[:, 2:].sum(axis=1) / 2)
    model = AutoTransferRegressor().fit(X[:300], y[:300]).adapt(X[300:325], y[300:325])
    assert model.score(X[325:], y[325:]) > 0.95
