"""The label calibration and the default estimator of the methods that correct a source model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

from skda import PREDRegressor, RegularTransferRegressor
from skda._numerics.ridge_path import RELATIVE_PENALTIES
from skda.base import AutoRidge


@pytest.mark.parametrize("model", [RegularTransferRegressor(), PREDRegressor()], ids=repr)
def test_calibration_recovers_label_offset_and_gain(model):
    X, X_target = np.random.default_rng(0).normal(size=(2, 200, 30))
    y_target = 32 + 1.8 * X_target.sum(axis=1)
    model = clone(model).fit(X, X.sum(axis=1), X_target=X_target[:8], y_target=y_target[:8])
    assert_allclose([model.label_offset_, model.label_gain_], [[32], [1.8]], rtol=0.02)
    assert model.score(X_target[8:], y_target[8:]) > 0.99


@pytest.mark.parametrize("n_features", [5, 70])
def test_auto_ridge_matches_ridge_cv(n_features):
    rng = np.random.default_rng(0)
    Z = StandardScaler().fit_transform(rng.normal(size=(40, n_features)))
    y = Z[:, :5].sum(axis=1) + 2 * rng.normal(size=40)
    expected = RidgeCV(RELATIVE_PENALTIES * np.linalg.norm(Z, 2) ** 2).fit(Z, y).coef_
    assert_allclose(AutoRidge().fit(Z, y).coef_[0], expected, atol=1e-6)
