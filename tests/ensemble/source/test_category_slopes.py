"""Random slopes of categorical columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor
from skda.ensemble._source.category_slopes import CategorySlopes, SlopeVarianceTest


def fit_slopes(codes, basis, residuals):
    """Return `CategorySlopes.fit` with equal weights, after testing every column of `basis`."""
    values, weight = codes.astype(str), np.ones(len(codes))
    test = SlopeVarianceTest.from_rows(values, basis, np.arange(basis.shape[1]), weight)
    return CategorySlopes.fit(values, basis, test.estimate_variances(residuals), residuals, weight)


def test_fit_recovers_least_squares_slopes_of_large_categories(rng):
    codes, basis = rng.integers(5, size=3000), rng.normal(size=(3000, 6))
    residuals = (codes - 2) * basis[:, 4] + rng.normal(0, 0.2, 3000)
    slopes, _ = fit_slopes(codes, basis, residuals)
    expected = [np.polyfit(basis[codes == code, 4], residuals[codes == code], 1)[0] for code in range(5)]
    assert slopes.columns.tolist() == [4]
    assert_allclose(slopes.coefficients[:5, 1], expected, atol=0.01)
    assert not slopes.predict_effects(np.array(["unseen"]), basis[:1]).any()


@pytest.mark.parametrize("n_categories", [2, 30, 10_000])
def test_fit_false_positive_rate_is_at_most_five_percent(n_categories, rng):
    fits = [
        fit_slopes(rng.integers(n_categories, size=300), rng.normal(size=(300, 50)), rng.standard_t(3, 300))
        for _ in range(60)
    ]
    assert np.mean([fit is not None for fit in fits]) <= 0.05


@pytest.mark.parametrize("n_categories", [16, 17, 60])
def test_default_learns_one_slope_per_category(n_categories, rng):
    X, codes = pd.DataFrame(rng.normal(size=(1500, 3))).add_prefix("x"), rng.integers(n_categories, size=1500)
    y = rng.normal(size=n_categories)[codes] * X["x0"] + X["x1"] + rng.normal(0, 0.2, 1500)
    X["product"] = [f"p{code}" for code in codes]
    model = AutoTransferRegressor().fit(X[:1000], y[:1000])
    assert np.std(model.predict(X[1000:]) - y[1000:]) < 0.26


def test_default_learns_nonlinear_interaction_with_seventeen_categories(rng):
    X, codes = pd.DataFrame(rng.uniform(-2, 2, (1500, 2))).add_prefix("x"), rng.integers(17, size=1500)
    y = rng.normal(size=17)[codes] * (X["x0"] ** 2 - 4 / 3) + X["x1"] + rng.normal(0, 0.2, 1500)
    X["product"] = [f"p{code}" for code in codes]
    model = AutoTransferRegressor().fit(X[:1000], y[:1000])
    assert np.std(model.predict(X[1000:]) - y[1000:]) < 0.35
