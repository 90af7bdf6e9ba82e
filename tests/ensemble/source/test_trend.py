"""The structural time-series model: trends, steps, random walks and cycles."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor
from skda.ensemble._source.trend import Trend, select_periods

DAYS = np.arange(700.0)


def fit_trend(level, rng):
    """Return the result of `Trend.fit` for labels with this `level` on DAYS, a covariate's effect and noise."""
    X = rng.normal(size=(len(DAYS), 2))
    return Trend.fit(DAYS, X, level + X[:, 0] + rng.normal(0, 0.3, len(DAYS)), np.ones(len(DAYS)), rng)


@pytest.mark.parametrize(
    ("level", "slope"),
    [(DAYS / 200, 1 / 200), (4.0 * (DAYS > 450), 0), (DAYS / 200 - 4.0 * (DAYS > 450), 1 / 200)],
    ids=["trend", "step", "both"],
)
def test_fit_recovers_level_and_slope(level, slope, rng):
    trend, oof_levels = fit_trend(level, rng)
    assert trend.slopes == pytest.approx(slope, abs=3e-4)
    assert_allclose(trend.predict_level(DAYS), level - level.mean(), atol=0.15)
    assert_allclose(oof_levels, level - level.mean(), atol=0.15)


def test_fit_rarely_finds_level_in_noise(rng):
    assert np.mean([fit_trend(0, rng) is not None for _ in range(20)]) <= 0.1


def test_fit_continues_little_of_a_random_walk(rng):
    walks = np.cumsum(rng.normal(0, 0.1, (20, len(DAYS))), axis=1)
    changes = [fit_trend(walk, rng)[0].predict_extrapolation(np.array([2 * DAYS[-1]]))[0] for walk in walks]
    assert np.mean(np.square(changes)) < 0.4 * np.mean(walks[:, -1] ** 2)


def test_extrapolation_lasts_as_long_as_the_source_period():
    trend = Trend(np.array([10.0, 20]), np.zeros(2), slopes=np.array([2.0, 2.0]))
    assert_allclose(trend.predict_extrapolation(np.array([-99, 5, 15, 23, 30, 99])), [-20, -10, 0, 6, 20, 20])


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        (4.0 * (DAYS > 450), ()),
        (np.sin(2 * np.pi * DAYS / 365.25) + 4.0 * (DAYS > 450), (365.25,)),
        (0.3 * (DAYS % 7 > 4) + DAYS / 100, (7,)),
    ],
    ids=["step", "season and step", "weekend and trend"],
)
def test_select_periods_returns_only_true_cycles(level, expected, rng):
    y = (level + rng.normal(0, 0.3, len(DAYS)))[:, None]
    assert select_periods(DAYS, (7, 365.25), np.zeros((len(DAYS), 0)), y, np.ones(len(DAYS))) == expected


@pytest.mark.parametrize(
    "level", [np.arange(900) / 100, 4.0 * (np.arange(900) > 400), np.arange(900) / 100 + np.sin(np.arange(900) / 58.13)]
)
@pytest.mark.parametrize("n_labels", [0, 20])
def test_default_forecasts_trend_step_and_season(level, n_labels, rng):
    X = pd.DataFrame(rng.normal(size=(900, 2))).add_prefix("x").assign(date=pd.date_range("2020", periods=900))
    y = level + np.sin(X["x0"].to_numpy()) + rng.normal(0, 0.2, 900)
    model = AutoTransferRegressor().fit(X[:600], y[:600])
    model = model.adapt(X[600:620], y[600:620]) if n_labels else model
    assert np.sqrt(np.mean((model.predict(X[620:]) - y[620:]) ** 2)) < 0.3


def make_daily_series(level, rng):
    """Return 600 daily rows with one feature, and labels with this `level` and noise of std 0.3."""
    X = pd.DataFrame({"date": pd.date_range("2020", periods=600), "x": rng.normal(size=600)})
    return X, level + X["x"].to_numpy() + rng.normal(0, 0.3, 600)


@pytest.mark.parametrize(
    "level",
    [np.minimum(DAYS, 250) / 40, 10 * np.exp(-DAYS / 80), 5 / (1 + np.exp((150 - DAYS) / 40))],
    ids=["plateau", "decay", "logistic"],
)
def test_default_does_not_extrapolate_trend_that_has_ended(level, rng):
    X, y = make_daily_series(level[:600], rng)
    assert np.mean((AutoTransferRegressor().fit(X[:400], y[:400]).predict(X[400:]) - y[400:]) ** 2) < 0.36**2


def test_labels_cancel_trend_that_ends_with_the_source(rng):
    X, y = make_daily_series(np.minimum(DAYS[:600], 400) / 50, rng)
    model = AutoTransferRegressor().fit(X[:400], y[:400]).adapt(X[400:460:2], y[400:460:2])
    assert np.mean((model.predict(X[460:]) - y[460:]) ** 2) < 1  # the uncorrected trend gives about 7


@pytest.mark.parametrize(
    "change",
    [
        lambda X: X.assign(date=X["date"].where(X.index != 5, pd.Timestamp("1970"))),
        lambda X: X.assign(shipped=X["date"] + pd.to_timedelta(X.index % 5, "D")),
    ],
    ids=["outlier date", "collinear date"],
)
def test_default_extrapolates_trend_despite_other_dates(change, rng):
    X, y = make_daily_series(DAYS[:600] / 100, rng)
    model = AutoTransferRegressor().fit(change(X)[:400], y[:400])
    assert np.mean((model.predict(change(X)[400:]) - y[400:]) ** 2) < 0.4**2


def test_default_continues_trend_only_in_its_output_and_in_proportion_to_skewed_labels(rng):
    X = pd.DataFrame({"x": rng.normal(size=800), "date": pd.date_range("2020", periods=800)})
    expected = np.c_[np.exp(X["x"] + np.arange(800) / 700), X["x"]]
    model = AutoTransferRegressor().fit(X[:600], (expected * rng.lognormal(0, 0.05, (800, 2)))[:600])
    predicted = model.predict(X[700:])
    assert np.median(abs(predicted[:, 0] / expected[700:, 0] - 1)) < 0.08
    assert abs(np.mean(predicted[:, 1] - expected[700:, 1])) < 0.03
