"""The check for sentinels and outlier labels accepts valid labels."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from skda import PooledRegressor


@pytest.mark.parametrize("gain", [1, 1000])
@pytest.mark.parametrize("non_zero_fraction", [0.05, 0.3, 1])
def test_fit_accepts_zero_inflated_long_tailed_labels(non_zero_fraction, gain):
    rng = np.random.default_rng(0)
    X, X_target = rng.normal(size=(300, 2)), rng.normal(size=(15, 2))
    for _ in range(25):
        y, y_target = (np.round(rng.lognormal(3, 1.5, n)) * (rng.random(n) < non_zero_fraction) for n in (300, 15))
        model = PooledRegressor(Ridge(), 1).fit(X, y, X_target=X_target, y_target=gain * y_target)
        assert model.predict(X_target).mean() == pytest.approx(gain * y_target.mean())
