"""The moments that CORAL aligns, and its behaviour under a change of units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge

from skda import CORALRegressor
from skda.datasets import make_shift


def test_coral_aligns_means_and_covariances(data):
    X_target = data.X_test @ [[2, 1, 0], [0, 1, 0], [0, -1, 3]] + 5
    aligned = CORALRegressor(LinearRegression(), shrinkage=0).fit(data.X, data.X, X_target=X_target).predict(X_target)
    assert_allclose(np.cov(aligned.T, bias=True), np.cov(data.X.T, bias=True))
    assert_allclose(aligned.mean(axis=0), data.X.mean(axis=0))
    identity_model = CORALRegressor(LinearRegression(), shrinkage=1, align_means=False)
    assert_allclose(identity_model.fit(data.X, data.X, X_target=X_target).predict(X_target), X_target)


def test_coral_invariant_to_zero_column(data):
    X, X_target = (np.insert(rows, 1, 0, axis=1) for rows in (data.X, data.X_target))
    model = CORALRegressor().fit(X, data.y, X_target=X_target, y_target=data.y_target)
    reference = CORALRegressor().fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    assert_allclose(model.predict(X_target), reference.predict(data.X_target), atol=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1.8, 32), (1000, 0), (0.001, 0)])
def test_coral_corrects_feature_units(scale, offset):
    X, y, _, _ = make_shift(200)
    X_target = scale * X + offset
    score = CORALRegressor(Ridge()).fit(X, y, X_target=X_target).score(X_target, y)
    assert score == pytest.approx(Ridge().fit(X, y).score(X, y), abs=0.01)
