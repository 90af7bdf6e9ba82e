"""The encoding of categories and dates."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor


def make_categorical_data(n_categories):
    """Return 800 rows with a numeric and a categorical column, and labels with one offset per category."""
    rng = np.random.default_rng(0)
    codes, x = rng.integers(n_categories, size=800), rng.normal(size=800)
    y = 2 * x + 2 * rng.normal(size=n_categories)[codes] + 0.2 * rng.normal(size=800)
    return pd.DataFrame({"x": x, "zone": [f"Z{code}" for code in codes]}), y


@pytest.mark.parametrize("n_categories", [5, 80])
def test_categories_ignore_case_and_whitespace_and_unseen_ones_get_offsets(n_categories):
    X, y = make_categorical_data(n_categories)
    source_model = AutoTransferRegressor().fit(X[:500], y[:500])
    assert len(source_model._source_model["feature_scaler"]["columns"]) <= 6
    model = source_model.adapt(X[500:520], y[500:520] + 1)
    assert model.score(X[520:], y[520:] + 1) > 0.95
    assert_allclose(model.predict(X.assign(zone=" " + X["zone"].str.lower())), model.predict(X))
    low, high = model.predict_interval(X.assign(zone="elsewhere")).T
    assert np.mean((low < y + 1) & (y + 1 < high)) > 0.7

    is_unseen = np.arange(800) % 4 == 0
    X_target, y_target = X.assign(zone=X["zone"].mask(is_unseen, "annex")), np.where(is_unseen, 2 * X["x"] + 9, y)
    model = source_model.adapt(X_target[500:530], y_target[500:530])
    assert model.score(X_target[530:], y_target[530:]) > 0.93
    assert "'annex'" in model.report()


def test_dates_encode_hour_and_weekday_without_extrapolating_trend():
    rng = np.random.default_rng(0)
    times = pd.Series(pd.Timestamp("2021") + pd.to_timedelta(rng.integers(24 * 100, size=600), "h"))
    cycles = (3 * np.cos(times.dt.hour * np.pi / 12) + 2 * (times.dt.day_of_week >= 5)).to_numpy()
    y = cycles + times.dt.day_of_year.to_numpy() / 100 + 0.1 * rng.normal(size=600)
    model = AutoTransferRegressor().fit(times.to_frame("time"), y)
    assert model.score((times + pd.Timedelta(weeks=500)).to_frame("time"), cycles + 1) > 0.93


def test_date_cycle_absent_from_source_is_not_encoded(dataset):
    times = pd.Timestamp("2021") + pd.to_timedelta(np.random.default_rng(0).integers(24 * 900, size=300), "h")
    model = AutoTransferRegressor().fit(dataset.X.assign(time=times), dataset.y)
    X_future = dataset.X_target[:1].loc[[0] * 50].assign(time=pd.date_range("2030", periods=50, freq="177h"))
    assert np.ptp(model.predict(X_future)) < 1e-9
