"""Screened features: a changed effect of few columns, a change point, or a linear trend in time."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor
from skda.ensemble._target.screening import Projection, find_step, select_columns_forward

DAY_INDEX = np.arange(400)


def adapt_to_sparse_labels(dataset, y_target):
    """Return the dated source model adapted to the first 300 days, with the label of every tenth day."""
    y_masked = np.where(DAY_INDEX % 10 == 0, y_target, np.nan)
    return dataset.dated_source_model.adapt(dataset.X_target_dated[:300], y_masked[:300])


def make_dated_sites(dataset, n_sites):
    """Return a source model, target rows with one row per site and day, and each row's day index and site index."""
    X = dataset.X.assign(day=pd.date_range("2020", periods=300))
    source_model = AutoTransferRegressor(domain_column="site").fit(X, dataset.y)
    day, site = np.divmod(np.arange(400), n_sites)
    X_target = dataset.X_target.assign(day=pd.Timestamp("2023") + pd.to_timedelta(day, "D"), site=site)
    return source_model, X_target, day, site


def compute_residual_sum_of_squares(columns, y):
    design = np.column_stack([np.ones(len(y)), *columns])
    return np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)


def test_forward_selection_matches_repeated_least_squares(rng):
    X, y, expected = rng.normal(size=(20, 12)) @ rng.normal(size=(12, 12)), rng.normal(size=20), []
    for _ in range(4):
        remaining = set(range(12)) - set(expected)
        expected.append(min(remaining, key=lambda index: compute_residual_sum_of_squares(X.T[[*expected, index]], y)))
    assert select_columns_forward(X, y, Projection(np.zeros(20)), 4) == expected


def test_step_time_posterior_matches_least_squares_fits(rng):
    times, sites = rng.permutation(15) * 1.0, np.zeros(15, int)
    y = (times >= 6) + rng.normal(size=15)
    likelihoods = [compute_residual_sum_of_squares([times >= time], y) ** (-13 / 2) for time in range(1, 15)]
    step = find_step(times, sites, y, np.ones(15), Projection(sites))
    assert_allclose(np.diff(step.cumulative_probability), likelihoods / np.sum(likelihoods))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("columns", [[7], [3, 16]])
def test_adapt_finds_sparse_coefficient_change_with_few_labels(columns):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 25))
    y = X[:, 0] - X[:, 1] + 0.1 * rng.normal(size=900)
    source_model, y_target = AutoTransferRegressor().fit(X[:400], y[:400]), y + X[:, columns] @ [2, -1][: len(columns)]
    models = (source_model.adapt(X[rows], y_target[rows]) for rows in np.arange(400, 500).reshape(5, 20))
    assert np.median([model.score(X[500:], y_target[500:]) for model in models]) > 0.95


@pytest.mark.parametrize("change_labels", [lambda y: y + 3, lambda y: 20 + 0.3 * (y - 20)], ids=["offset", "scale"])
def test_adapt_tracks_step_change(dataset, change_labels):
    X_target = dataset.X_target_dated
    y_target = np.where(DAY_INDEX >= 205, change_labels(dataset.y_target), dataset.y_target)
    model = adapt_to_sparse_labels(dataset, y_target)
    assert dataset.compute_mse(model, X_target[110:], y_target[110:]) < 0.5
    assert dataset.compute_coverage(model, X_target[110:], y_target[110:]) > 0.8


def test_step_change_is_reported_only_if_present(dataset):
    model = adapt_to_sparse_labels(dataset, dataset.y_target + 4 * (DAY_INDEX >= 205))
    assert "a step change between 2023-07-20 and 2023-07-30" in model.report()
    stationary_model = adapt_to_sparse_labels(dataset, dataset.y_target)
    assert "step" not in stationary_model.report()
    undated_model = dataset.source_model.adapt(dataset.X_target[:300:10], dataset.y_target[:300:10])
    assert dataset.compute_mse(stationary_model, dataset.X_target_dated) < 1.25 * dataset.compute_mse(undated_model)


def test_two_final_outliers_are_not_reported_as_step_change(dataset):
    y_target = np.where(DAY_INDEX >= 200, dataset.y_target + 6 * (DAY_INDEX >= 280), np.nan)
    assert "step" not in adapt_to_sparse_labels(dataset, y_target).report()


def test_step_change_at_one_site_does_not_affect_other_site(dataset, multi_site):
    source_model, X_target, day, site = make_dated_sites(dataset, 2)
    y_target = dataset.y_target + 4 * (site == 0) * (day >= 60)
    is_labelled = (day % 5 == 0) & (day < np.where(site == 0, 100, 50))
    model = source_model.adapt(X_target, np.where(is_labelled, y_target, np.nan))
    assert "y_target has a step change at site 0" in model.report()
    for is_test in (day >= 60) & (site == 0), (day >= 60) & (site == 1):
        assert multi_site.compute_mse(model, X_target[is_test], y_target[is_test]) < 1


def test_adapt_tracks_step_change_shared_by_all_sites(dataset, multi_site):
    source_model, X_target, day, site = make_dated_sites(dataset, 5)
    y_target = dataset.y_target + 4 * (day >= 35)
    model = source_model.adapt(X_target, np.where((day % 10 == 2 * site) & (day < 55), y_target, np.nan))
    assert multi_site.compute_mse(model, X_target[day >= 55], y_target[day >= 55]) < 0.5


def make_future_rows(X, day_offsets):
    """Return one copy of the first row of `X` per entry of `day_offsets`, with its date that many days later."""
    return pd.concat([X[:1].assign(day=X["day"][0] + pd.Timedelta(days=offset)) for offset in day_offsets])


@pytest.mark.filterwarnings("error")  # later dates must not be reported as a change of units
def test_adapt_tracks_time_drift(dataset):
    X_target, y_target = dataset.X_target_dated, dataset.y_target + 0.03 * DAY_INDEX
    model = dataset.dated_source_model.adapt(X_target[:150:5], y_target[:150:5])
    assert dataset.compute_mse(model, X_target, y_target) < 0.6
    assert dataset.compute_coverage(model, X_target, y_target) > 0.8


@pytest.mark.filterwarnings("error")
def test_interval_width_increases_with_time_since_last_label(dataset):
    X_target = dataset.X_target_dated
    model = dataset.dated_source_model.adapt(X_target[:30], dataset.y_target[:30])
    widths = np.diff(model.predict_interval(make_future_rows(X_target, [15, 300, 3000]))).ravel()
    assert widths[0] < widths[1] / 1.1 < widths[2] / 1.3


def test_trend_beyond_horizon_widens_interval_without_moving_mean(dataset):
    X_target, y_target = dataset.X_target_dated, dataset.y_target
    model = dataset.dated_source_model.adapt(X_target[:40], y_target[:40] + 0.05 * np.arange(40))
    X_future = make_future_rows(X_target, [200, 800])
    on_day_200, on_day_800 = model.predict(X_future)
    assert on_day_800 == pytest.approx(on_day_200, abs=1)  # linear extrapolation would add 30
    low, high = model.predict_interval(X_future)[1]
    assert low < y_target[0] < y_target[0] + 0.05 * 800 < high


def test_intervals_include_level_of_two_final_outliers(dataset):
    y_target = dataset.y_target + 3 * (DAY_INDEX >= 280)
    model = adapt_to_sparse_labels(dataset, y_target)
    assert dataset.compute_coverage(model, dataset.X_target_dated[200:330], y_target[200:330]) > 0.5


def test_intervals_cover_level_of_two_latest_labels(dataset):
    y_target = dataset.y_target + 3 * (DAY_INDEX >= 280)
    low, high = adapt_to_sparse_labels(dataset, y_target).predict_interval(dataset.X_target_dated[300:330]).T
    assert np.mean((low < y_target[300:330]) & (y_target[300:330] < high)) > 0.7
