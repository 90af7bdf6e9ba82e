"""The comparison with the unadapted model and with baselines: ``report().metrics`` and the verdicts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda._numerics.gains import estimate_gain


def get_metrics(model):
    """Return the metrics of `model` as a frame that is indexed by model name."""
    return pd.DataFrame(model.report().metrics).set_index("model")


def summarize_errors(errors):
    """Return the RMSE, the MAE and the mean of `errors`."""
    return [np.sqrt(np.mean(errors**2)), np.mean(abs(errors)), np.mean(errors)]


@pytest.mark.filterwarnings("ignore:.*rescaled")
@pytest.mark.parametrize("flow_factor", [1, 1000])
def test_metrics_match_direct_computation(dataset, flow_factor):
    X, y = dataset.X_target.assign(flow=dataset.X_target["flow"] * flow_factor)[:30], dataset.y_target[:30]
    groups = np.arange(30) // 3
    model = dataset.source_model.adapt(X, y, target_groups=groups)
    errors = dataset.source_model.predict(X) - y
    held_out_means = [errors[groups != group].mean() for group in groups]
    metrics = get_metrics(model)
    assert list(metrics.index) == ["adapted", "source only", "source + offset", "target only"]
    assert_allclose(metrics.loc["adapted"], summarize_errors(model.loo_predictions_ - y), atol=1e-9)
    assert_allclose(metrics.loc["source only"], summarize_errors(errors), rtol=1e-5)
    assert_allclose(metrics.loc["source + offset"], summarize_errors(errors - held_out_means), rtol=1e-4, atol=1e-6)
    assert metrics.loc["target only", "rmse"] > metrics.loc["adapted", "rmse"]


def test_source_only_metrics_are_those_of_frozen_estimator(dataset):
    estimator, X, y = LinearRegression().fit(dataset.X, dataset.y), dataset.X_target[:20], dataset.y_target[:20]
    metrics = get_metrics(ResidualTransferRegressor(FrozenEstimator(estimator)).fit(X, y))
    assert_allclose(metrics.loc["source only"], summarize_errors(estimator.predict(X) - y))
    assert np.isfinite(metrics).all(axis=None)


def test_metrics_are_empty_without_labels_and_nan_with_too_few(dataset):
    assert get_metrics(dataset.source_model).empty
    assert "<table>" not in dataset.adapt_model(n_labels=0).report()._repr_html_()
    model = dataset.adapt_model(n_labels=1)
    assert get_metrics(model)["rmse"].isna().tolist() == [False, False, True, True]
    assert "n/a" in model.report()


def test_metrics_have_rows_per_output(dataset):
    Y, Y_target = (np.c_[y, 100 * y] for y in (dataset.y, dataset.y_target))
    model = AutoTransferRegressor().fit(dataset.X[:80], Y[:80]).adapt(dataset.X_target[:20], Y_target[:20])
    rmse = pd.DataFrame(model.report().metrics).pivot(index="model", columns="output", values="rmse")
    assert_allclose(rmse[1], 100 * rmse[0], rtol=0.2)


def test_metrics_are_printed_as_text_and_html(dataset):
    report = dataset.adapt_model().report()
    rmse = f"{report.metrics['rmse'][1]:.3g}"
    assert report.splitlines()[-3].split()[:3] == ["source", "only", rmse]
    assert f"<td>source only</td><td>{rmse}</td>" in report._repr_html_()


def test_wrong_label_is_excluded_from_metrics(dataset):
    model = dataset.adapt_model(y=dataset.y_target + 500 * (np.arange(400) == 3))
    assert get_metrics(model)["rmse"].max() < 3


@pytest.mark.parametrize("swap", [False, True])
def test_one_row_does_not_decide_gain(rng, swap):
    better, worse = rng.normal(size=30) * np.array([[1], [2]])
    expected = estimate_gain(*((worse, better) if swap else (better, worse)), np.ones(30))
    better, worse = np.append(better, 100), np.append(worse, 0)
    gain = estimate_gain(*((worse, better) if swap else (better, worse)), np.ones(31))
    assert gain == pytest.approx((expected.mean, expected.standard_error, 30))
    assert gain.is_significant is not swap


def test_extreme_unlabelled_row_is_named_and_leaves_expected_error_unchanged(dataset):
    X = dataset.X_target[:50].copy()
    expected = dataset.adapt_model(X, dataset.y_target[:50]).report().expected_error
    X.loc[31, "load"] = 400
    report = dataset.adapt_model(X, dataset.y_target[:50]).report()
    assert [(item.columns, item.rows) for item in report.findings if item.kind == "outlier rows"] == [(["load"], [31])]
    assert report.expected_error == pytest.approx(expected, rel=0.1)


def test_common_category_without_labels_is_named(dataset):
    crew = np.where(np.arange(400) < 300, "Red", "Blue").astype(object)
    crew[-1] = "Rare"
    findings = dataset.adapt_model(dataset.X_target.assign(crew=crew)).report().findings
    (finding,) = (item for item in findings if item.kind == "unlabelled category")
    assert finding.columns == ["crew"]
    assert "no label for 'Blue', which 25% of its rows have" in finding.text
