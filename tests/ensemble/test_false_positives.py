"""Valid data that resembles a fault must not be corrected, and must not cause a warning."""

import warnings

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("error")


def test_zero_inflated_labels_are_not_outliers():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 3))
    y = (rng.logistic(X[:, 0] / 2) > 1.7) * rng.gamma(2, 300, 1600)
    source_model = AutoTransferRegressor().fit(X[:800], y[:800])
    models = [source_model.adapt(X[rows], y[rows]) for rows in np.arange(800, 1600).reshape(-1, 80)]
    mean_ratios = np.array([model.predict(X).mean() for model in models]) / y.mean()
    assert mean_ratios.mean() == pytest.approx(1, abs=0.2)
    assert mean_ratios.min() > 0.5
    assert sum(any(finding.kind == "wrong label" for finding in model.report().findings) for model in models) <= 1


def test_frequent_large_labels_are_not_outliers():
    """One target label in eight is 3, and the others are about 100 times smaller than in the source."""
    mean_ratios = []
    for rng in map(np.random.default_rng, range(3)):
        X, X_target = rng.normal(size=(300, 3)), rng.normal(size=(100, 3))
        y_target = np.where(np.arange(100) % 8, np.exp(X_target[:, 0]) / 100, 3)
        with warnings.catch_warnings(action="ignore"):  # a change of label units may be reported
            model = AutoTransferRegressor().fit(X, rng.lognormal(X[:, 0], 0.1), X_target=X_target, y_target=y_target)
        mean_ratios.append(model.predict(X_target).mean() / y_target.mean())
    assert mean_ratios == pytest.approx([1, 1, 1], abs=0.3)


def test_large_feature_value_with_consistent_label_is_retained():
    rng = np.random.default_rng(0)
    X = rng.lognormal(0, 0.5, (400, 3))
    X[200::10, 0] = 30 + rng.random(20)
    y = X @ [8, 3, 2] + rng.normal(size=400)
    model = AutoTransferRegressor().fit(X[:200], y[:200], X_target=X[200:220], y_target=1.2 * y[200:220])
    assert model.score(X[220:], 1.2 * y[220:]) > 0.99


@pytest.mark.parametrize(
    "shift_flow",
    [lambda flow: flow + 6, lambda flow: 10 + 5 * (flow - 10), lambda flow: 3 * flow],
    ids=["mean", "std", "mean and std"],
)
def test_covariate_shift_is_not_unit_change(dataset, shift_flow):
    X = dataset.X_target.assign(flow=shift_flow(dataset.X_target["flow"]))
    y = dataset.y_target + dataset.compute_true_mean(X) - dataset.compute_true_mean(dataset.X_target)
    assert dataset.compute_mse(dataset.adapt_model(X, y), X, y) < 0.25 * y.var()


def test_doubled_column_is_not_rescaled_without_labels(dataset):
    X = dataset.X.assign(flow=dataset.X["flow"] - 5)
    X_target = dataset.X_target.assign(flow=2 * (dataset.X_target["flow"] - 5))
    true_mean = dataset.compute_true_mean(X_target.assign(flow=X_target["flow"] + 5))
    predicted = AutoTransferRegressor().fit(X, dataset.y, X_target=X_target).predict(X_target)
    assert predicted.mean() > (dataset.y.mean() + true_mean.mean()) / 2


def test_target_only_set_point_is_not_sentinel(dataset):
    rng = np.random.default_rng(0)
    source_values, target_values = rng.choice([5.0, 10, 20, 30], 300), rng.choice([-18.0, 5, 10, 20, 30], 400)
    source_model = AutoTransferRegressor().fit(dataset.X.assign(set_point=source_values), dataset.y + source_values / 5)
    X, y = dataset.X_target.assign(set_point=target_values), dataset.y_target + target_values / 5
    assert dataset.compute_mse(dataset.adapt_model(X, y, n_labels=30, source_model=source_model), X, y) < 0.5


def test_numbered_column_names_are_not_spectral_axis():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 12)), columns=[f"TT{201 + 2 * index}" for index in range(12)])
    y = X["TT205"] + np.where(X.index < 300, 0, 2 * X["TT223"])
    model = AutoTransferRegressor().fit(X.iloc[:300, :11], y[:300]).adapt(X[300:330], y[300:330])
    assert model.score(X[330:], y[330:]) > 0.95
