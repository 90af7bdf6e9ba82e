"""Target columns that are in other units, or come from a faulty sensor."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda.ensemble._calibration.faults import find_candidate_faults
from skda.ensemble._graph.imputer import GaussianImputer
from skda.ensemble._source.stats import ColumnStats

pytestmark = pytest.mark.filterwarnings("error")


def find_rescaled_columns(X, X_target):
    """Return the indices of the columns of `X_target` that have a candidate fault with positive log-odds."""
    source_stats, target_stats = ColumnStats.from_array(X), ColumnStats.from_array(X_target)
    faults = find_candidate_faults(source_stats, target_stats, X_target, GaussianImputer.fit(X))
    return {column for fault in faults if fault.log_odds > 0 for column in fault.columns}


def test_unit_change_threshold_increases_with_column_count(rng):
    X = rng.gamma(2, size=(200, 3000))
    X_target = X * np.r_[np.geomspace(3, 1000, 6), np.ones(2994)]
    assert {5} <= find_rescaled_columns(X, X_target) < find_rescaled_columns(X[:, :30], X_target[:, :30])


@pytest.mark.parametrize(
    ("column", "scale", "offset"),
    [("flow", 1000, 0), ("load", 1 / 60, 0), ("heat", 1, 273.15), ("load", 1, 500), ("flow", 1, -500)],
)
@pytest.mark.parametrize("n_labels", [0, 20])
def test_column_in_other_units_warns_and_is_rescaled(dataset, assert_warns_once, column, scale, offset, n_labels):
    X_target = dataset.X_target.assign(**{column: scale * dataset.X_target[column] + offset})
    model = assert_warns_once(lambda: dataset.adapt_model(X_target, n_labels=n_labels), f"'{column}': values are about")
    assert dataset.compute_mse(model, X_target) < 1.3 * dataset.compute_mse(dataset.adapt_model(n_labels=n_labels))


def test_negated_column_warns_and_is_rescaled(dataset, assert_warns_once):
    X_target = dataset.X_target.assign(load=-dataset.X_target["load"])
    model = assert_warns_once(lambda: dataset.adapt_model(X_target), "'load': values are about -")
    assert dataset.compute_mse(model, X_target) < 1.3 * dataset.compute_mse(dataset.adapt_model())


@pytest.mark.parametrize("values", [0.0, np.random.default_rng(0).normal(60, 5, 400)], ids=["constant", "noise"])
def test_faulty_sensor_has_mse_of_empty_column(dataset, assert_warns_once, values):
    X_faulty, X_empty = dataset.X_target.assign(heat=values), dataset.X_target.assign(heat=np.nan)
    model = assert_warns_once(lambda: dataset.adapt_model(X_faulty), "'heat': values are (constant|only noise)")
    baseline = assert_warns_once(lambda: dataset.adapt_model(X_empty), "only missing values in column 'heat'")
    assert dataset.compute_mse(model, X_faulty) < 1.1 * dataset.compute_mse(baseline, X_empty)


def test_user_estimator_receives_calibrated_table(dataset, assert_warns_once):
    source_model, X_clean = ResidualTransferRegressor(Ridge()).fit(dataset.X, dataset.y), dataset.X_target
    X_target = X_clean.assign(flow=1000 * X_clean["flow"], heat=X_clean["heat"].mask(X_clean.index % 9 == 0, -9999))
    X_target = X_target.drop(columns="draft").set_index(X_target.index[::-1])
    model = assert_warns_once(
        lambda: dataset.adapt_model(X_target, source_model=source_model),
        "'flow': values are about (990|1,000) times higher",
    )
    clean_mse = dataset.compute_mse(dataset.adapt_model(source_model=source_model))
    assert dataset.compute_mse(model, X_target) < 1.3 * clean_mse


def test_labels_separate_unit_change_from_real_shift(rng):
    X = rng.normal(10, 2, (600, 3))
    X[300:, 0] += 1
    y = np.sin(X[:, 0]) + X[:, 1] / 2 + rng.normal(0, 0.05, 600)
    X_target, labels = X[300:] * [1000, 1, 1], np.where(np.arange(300) < 20, y[300:], np.nan)
    with pytest.warns(UserWarning, match="about 1,000 times"):
        model = AutoTransferRegressor().fit(X[:300], y[:300]).adapt(X_target, labels)
    assert model.score(X_target[20:], y[320:]) > 0.97
