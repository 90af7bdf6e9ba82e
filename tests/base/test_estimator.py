"""`TransferRegressor` works inside scikit-learn's wrappers."""

import numpy as np
import pytest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from skda import AutoTransferRegressor, PooledRegressor


def test_frozen_transfer_regressor_is_valid_candidate(data):
    frozen = FrozenEstimator(PooledRegressor(Ridge()).fit(data.X, data.y))
    model = AutoTransferRegressor({"frozen": frozen})
    model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    expected_mse = np.nanmean((frozen.predict(data.X_target) - data.y_target) ** 2)
    assert model.candidate_errors_["frozen"] == pytest.approx(expected_mse)
