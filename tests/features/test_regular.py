"""Regular transfer against its least-squares formulation, and under a change of the coefficients."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from skda import PooledRegressor, RegularTransferRegressor
from skda.base import AutoRidge


@pytest.mark.parametrize("n_labels", [2, 12])
def test_regular_transfer_matches_penalized_least_squares(n_labels, data):
    X_target, y_target = data.X_target[:n_labels], data.y_target[:n_labels]
    source_model, penalty_root = Ridge().fit(data.X, data.y), np.sqrt(3) * np.r_[data.X, X_target].std(axis=0)
    design = np.block([[X_target, np.ones((n_labels, 1))], [np.diag(penalty_root), np.zeros((3, 1))]])
    *coefficients, intercept = np.linalg.lstsq(design, np.r_[y_target, penalty_root * source_model.coef_])[0]
    model = RegularTransferRegressor(Ridge(), alpha=3, calibrate=False)
    model.fit(data.X, data.y, X_target=X_target, y_target=y_target)
    assert_allclose(model.coef_change_[0], coefficients - source_model.coef_)
    assert_allclose(model.predict(data.X_test), data.X_test @ coefficients + intercept)


def test_regular_transfer_reduces_mse_over_target_only_and_source_only():
    rng = np.random.default_rng(0)
    (X, X_target), coefficients = rng.normal(size=(2, 300, 20)), rng.normal(size=20)
    y_target = X_target @ (coefficients + 0.3 * rng.normal(size=20)) + 0.3 * rng.normal(size=300)

    def compute_error(model):
        model.fit(X, X @ coefficients, X_target=X_target[:16], y_target=y_target[:16])
        return 1 - model.score(X_target[16:], y_target[16:])

    baselines = PooledRegressor(AutoRidge(), 1), RegularTransferRegressor(alpha=1e9)
    assert compute_error(RegularTransferRegressor()) < 0.7 * min(map(compute_error, baselines))
