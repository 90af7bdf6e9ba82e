"""The drift tests of individual columns."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor
from skda.ensemble._diagnostics.drift import ColumnBounds, find_drifted_columns
from skda.ensemble._diagnostics.reference import ReferenceDistribution

FAULTS = {
    "other unit": ("heat", lambda values: values * 1.8 + 32),
    "stuck": ("load", lambda values: 5.0),
    "stuck at zero": ("flow", lambda values: 0.0),
    "stuck in second half": ("load", lambda values: values.where(values.index < values.index[len(values) // 2], 5.1)),
    "empty": ("draft", lambda values: np.nan),
}


@pytest.mark.parametrize("n_rows", [20, 200])
@pytest.mark.parametrize("fault", FAULTS)
def test_check_identifies_drifted_column(dataset, fault, n_rows):
    (column, inject_fault), X_new = FAULTS[fault], dataset.X_target[200 : 200 + n_rows]
    model = pickle.loads(pickle.dumps(dataset.adapt_model(dataset.X_target[:200], dataset.y_target[:200])))
    result = model.check(X_new.assign(**{column: inject_fault(X_new[column])}))
    assert (result.holds, result.columns) == (False, [column])
    assert f"column '{column}'" in str(result)
    assert model.check(X_new).holds


def test_check_uses_units_and_categories_of_target(dataset):
    flow = dataset.X_target["flow"]
    X_target = dataset.X_target.assign(flow=1000 * flow, crew=np.where(np.arange(400) % 2, "red", "blue"))
    with pytest.warns(UserWarning, match="rescaled"):
        model = dataset.adapt_model(X_target)
    assert model.check(X_target).holds
    assert model.check(X_target.assign(flow=flow, crew="green")).columns == ["flow", "crew"]


def test_seasonal_variation_seen_in_source_is_not_drift():
    rng, day = np.random.default_rng(0), np.arange(1095)
    season = -np.cos(2 * np.pi * day / 365)
    rain = rng.exponential(size=1095) * (rng.random(1095) > 0.4 + season)
    X = pd.DataFrame({"air": 10 + 8 * season + rng.normal(0, 1.5, 1095), "rain": rain})
    X, y = X.assign(day=pd.date_range("2020", periods=1095)), X["air"] - rain + rng.normal(size=1095)
    winter_model = AutoTransferRegressor().fit(X[:730], y[:730]).adapt(X[730:790], y[730:790])
    assert all(winter_model.check(X[start : start + 30]).holds for start in range(790, 1060, 30))
    assert winter_model.check(X[900:930].assign(air=1.8 * X["air"] + 32)).columns == ["air"]


def list_drifted_columns(model, X_reference, X_new, significance_level):
    """Return the names of the columns of `X_new` that differ from `X_reference` at `significance_level`."""
    target_model, transform = model._load_target_model(model._load_source_model())
    reference = ReferenceDistribution.from_inputs(target_model.column_map(X_reference), transform)
    inputs, bounds = target_model.column_map(X_new), ColumnBounds.from_reference(reference, transform)
    findings = find_drifted_columns(inputs, reference, bounds, transform, significance_level)
    return [name for names, _ in findings for name in names]


def test_missing_rate_p_value_matches_beta_binomial_sum(dataset, compute_beta_binomial_tail):
    heat = dataset.X_target["heat"]
    X_target = dataset.X_target.assign(heat=heat.mask(heat.index % 10 == 0))  # 40 of 400 are missing
    X_new, model = dataset.X_target.assign(heat=heat.mask(heat.index < 5))[:10], dataset.adapt_model(X_target)
    threshold = 4 * 4 * compute_beta_binomial_tail(5, 10, 41, 360)  # 4 columns, and 1/4 of the level of each
    assert list_drifted_columns(model, X_target, X_new, threshold * (1 - 1e-7)) == []
    assert list_drifted_columns(model, X_target, X_new, threshold * (1 + 1e-7)) == ["heat"]


def test_unseen_category_p_value_matches_beta_binomial_sum(dataset, compute_beta_binomial_tail):
    X_target = dataset.X_target.assign(crew=[f"crew {index}" for index in range(40)] + ["red"] * 360)  # 40 singletons
    X_new, model = X_target[:10].assign(crew=["green"] * 5 + ["red"] * 5), dataset.adapt_model(X_target)
    threshold = 5 * compute_beta_binomial_tail(5, 10, 41, 360.1)  # the Bonferroni correction for 5 columns
    assert list_drifted_columns(model, X_target, X_new, threshold * (1 - 1e-7)) == []
    assert list_drifted_columns(model, X_target, X_new, threshold * (1 + 1e-7)) == ["crew"]
