"""Outlier removal before the domains' moments are computed."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

from skda import CORALRegressor, JDOTRegressor, OptimalTransportRegressor


@pytest.mark.parametrize("model", [CORALRegressor(), OptimalTransportRegressor(), JDOTRegressor()], ids=repr)
@pytest.mark.parametrize(("outlier_domain", "shift"), [(0, 0), (0, 4), (1, 4)])
def test_alignment_is_robust_to_one_outlier_row(model, outlier_domain, shift):
    rows = np.random.default_rng(0).normal(size=(2, 300, 4))
    rows[outlier_domain, 0] *= 500
    labels, X_target = rows.sum(axis=2), rows[1] + shift
    model = clone(model).set_params(estimator=Ridge()).fit(rows[0], labels[0], X_target=X_target)
    assert model.score(X_target[1:], labels[1, 1:]) > 0.95
