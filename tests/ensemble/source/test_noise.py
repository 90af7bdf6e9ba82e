"""Heteroscedastic noise that depends on the features."""

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("column_type", ["categorical", "numeric"])
def test_interval_width_follows_feature_dependent_noise(column_type):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=1600), "age": rng.random(1600), "lot": rng.choice(list("abc"), 1600)})
    is_noisy = (X["lot"] == "c" if column_type == "categorical" else X["age"] > 0.7).to_numpy()
    y = X["x"].to_numpy() + rng.normal(0, np.where(is_noisy, 0.6, 0.1))
    low, high = AutoTransferRegressor().fit(X[:1000], y[:1000]).adapt(X[1000:1060], y[1000:1060]).predict_interval(X).T
    assert np.mean(((low < y) & (y < high))[is_noisy]) > 0.72  # intervals of constant width cover about 0.6
    assert np.mean((high - low)[is_noisy]) > 2 * np.mean((high - low)[~is_noisy])
