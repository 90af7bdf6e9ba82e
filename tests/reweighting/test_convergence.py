"""Tests of the convergence warning of the iterative solvers."""

import pytest
from sklearn.exceptions import ConvergenceWarning

import skda


@pytest.mark.parametrize("estimator_class", [skda.KMMRegressor, skda.KLIEPRegressor, skda.GDMRegressor])
def test_reaching_max_iter_warns(estimator_class, data):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        estimator_class(max_iter=1).fit(data.X, data.y, X_target=data.X_target + 1)
