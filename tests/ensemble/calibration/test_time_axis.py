"""The choice of the time axis among several date columns."""

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*See report")


def make_dated_rows(rng, other_offset_days):
    """Return 500 daily rows, whose first column is a random date within 1,000 days from `other_offset_days`."""
    start = pd.Timestamp("2020")
    other_dates = start + pd.to_timedelta(other_offset_days + rng.integers(1000, size=500), "D")
    return pd.DataFrame({"other": other_dates, "x": rng.normal(size=500), "day": pd.date_range(start, periods=500)})


@pytest.mark.parametrize("other_offset_days", [-3000, 3000], ids=["installation date", "expiry date"])
@pytest.mark.parametrize("columns", [["other", "x", "day"], ["day", "x", "other"]])
def test_adapt_tracks_step_along_observation_date_in_any_column_order(other_offset_days, columns, rng):
    X = make_dated_rows(rng, other_offset_days)[columns]
    y = X["x"].to_numpy() + 3 * (np.arange(500) > 330) + rng.normal(0, 0.2, 500)
    model = AutoTransferRegressor().fit(X[:300], y[:300]).adapt(X[300:360:2], y[300:360:2])
    assert np.sqrt(np.mean((model.predict(X[360:]) - y[360:]) ** 2)) < 0.4


def test_adapt_accepts_constant_and_missing_date_columns_without_labels(rng):
    X = make_dated_rows(rng, -3000)
    model = AutoTransferRegressor().fit(X[:300], X["x"][:300])
    for other in X["other"][0], X["other"].where(X.index % 2 == 0):
        X_target = X.assign(other=other)[300:]
        assert model.adapt(X_target).score(X_target, X["x"][300:]) > 0.99
