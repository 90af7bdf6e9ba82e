"""The ``check`` method: its test of the labels, its outlier rows and its false-positive rate."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda.ensemble._diagnostics.check import _test_coverage
from skda.model_selection import adapt, check


@pytest.mark.parametrize(("degrees_of_freedom", "effective_count"), [(25, 25), (500, 100)])
@pytest.mark.parametrize("miss_counts", [(0, 0), (3, 0), (9, 0), (3, 3)], ids=str)
def test_coverage_p_value_matches_beta_binomial_sum(
    compute_beta_binomial_tail, miss_counts, degrees_of_freedom, effective_count
):
    """`miss_counts` are the numbers of 10 labels outside the 90% and the 99% interval."""
    is_outside = np.arange(10)[:, None] < miss_counts
    p_value = min(
        compute_beta_binomial_tail(miss_count, 10, effective_count * rate + 0.1, effective_count * (1 - rate))
        for miss_count, rate in zip(miss_counts, (0.1, 0.01))
    )
    assert _test_coverage(degrees_of_freedom, is_outside, significance_level=p_value * (1 - 1e-7))[0]
    assert not _test_coverage(degrees_of_freedom, is_outside, significance_level=p_value * (1 + 1e-7))[0]


def test_check_detects_miscoverage_from_six_labels(dataset):
    model, X_new = dataset.adapt_model(n_labels=30), dataset.X_target[100:]
    y_new = np.where(np.arange(400) % 50 == 0, dataset.y_target, np.nan)[100:]
    assert model.check(X_new, y_new).holds
    result = model.check(X_new, y_new + 2)
    assert (result.holds, result.columns) == (False, [])
    assert "6 of 6 labels" in str(result)
    with pytest.raises(ValueError, match="y_new"):
        model.check(X_new, y_new[1:])


def test_check_detects_one_faulty_site(multi_site):
    model, X_target, y_target = multi_site.adapt_model(8), multi_site.X_target, multi_site.y_target
    is_faulty = X_target["site"] == "new 2"
    assert model.check(X_target[64:], y_target[64:]).holds
    assert "Site new 2: 32 of 32 labels" in str(model.check(X_target[64:], (y_target + 9 * is_faulty)[64:]))
    result = model.check(X_target.assign(b=X_target["b"].mask(is_faulty, 1.8 * X_target["b"] + 32)))
    assert (result.holds, result.columns) == (False, ["b"])


def test_check_flags_multivariate_outlier(dataset):
    X_new = dataset.X_target.copy()
    X_new.loc[7, ["heat", "draft"]] = 67, 1.5  # each value is typical, but the columns are positively correlated
    is_outlier = dataset.adapt_model().check(X_new).unfamiliar
    assert is_outlier[7]
    assert is_outlier.mean() < 0.02


def draw_sample(n_rows, n_features, rng):
    """Return skewed, correlated features and labels that are linear in two of them."""
    X = rng.gamma(3, size=(n_rows, n_features)) + rng.normal(size=(n_rows, 1))
    return X, X[:, 0] - X[:, 1] + rng.normal(size=n_rows)


@cache
def fit_adapted_models(n_features):
    """Return 10 adaptations of one source model, each to 25 rows from the source's distribution."""
    rng = np.random.default_rng(0)
    source_model = AutoTransferRegressor().fit(*draw_sample(150, n_features, rng))
    return [source_model.adapt(*draw_sample(25, n_features, rng)) for _ in range(10)]


@pytest.mark.parametrize(("n_rows", "n_features"), [(1, 4), (10, 4), (10_000, 4), (1, 300), (10, 300), (500, 300)])
def test_check_false_positive_rate_is_at_most_ten_percent(n_rows, n_features):
    models, rng = fit_adapted_models(n_features) * (1 if n_rows > 10 else 4), np.random.default_rng(1)
    assert np.mean([model.check(*draw_sample(n_rows, n_features, rng)).holds for model in models]) >= 0.9


def test_adapt_and_check_accept_large_pyarrow_table(dataset):
    X_target = pa.Table.from_pandas(pd.concat([dataset.X_target] * 12, ignore_index=True))
    assert dataset.adapt_model(X_target, np.tile(dataset.y_target, 12)).check(X_target).holds


def test_check_supports_meta_estimator_around_user_estimator(dataset):
    wrapper = TransformedTargetRegressor(ResidualTransferRegressor(Ridge()), func=np.log, inverse_func=np.exp)
    model = adapt(wrapper.fit(dataset.X, dataset.y), dataset.X_target[:30], dataset.y_target[:30])
    X_new, y_new = dataset.X_target[30:50], dataset.y_target[30:50]
    assert check(model, X_new, y_new).holds
    assert not check(model, X_new, 1.5 * y_new).holds
    assert check(model, X_new.assign(load=0.0)).columns == ["load"]
