"""JDOT against a reference implementation, and under an affine feature shift."""

import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from skda import JDOTRegressor
from skda.datasets import make_shift


def test_jdot_matches_alternating_assignment_and_fit(gaussian_domains, fit_aligned_model):
    X, y, X_target = gaussian_domains.X, gaussian_domains.y, gaussian_domains.X_target
    feature_cost = 0.3 * cdist(gaussian_domains.Z_target, gaussian_domains.Z, "sqeuclidean") / 4
    reference = LinearRegression().fit(X, y)
    for X_query in StandardScaler().fit(X).inverse_transform(StandardScaler().fit_transform(X_target)), X_target:
        cost = feature_cost + (reference.predict(X_query)[:, None] - y) ** 2 / y.var()
        reference.fit(X_target, y[linear_sum_assignment(cost)[1]])
    model = fit_aligned_model(JDOTRegressor, alpha=0.3, max_iter=2, tol=0)
    assert_allclose(model.predict(X_target), reference.predict(X_target))


@pytest.mark.parametrize(("scale", "offset"), [(1, 6), (1.5, 2)])
def test_jdot_corrects_affine_shift_for_nonlinear_function(scale, offset):
    X, y, latent, y_target = make_shift(200, 200, feature_shift=0, label_shift=0)
    X_target = scale * latent + offset
    assert JDOTRegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.9
