"""The two-stage interface: one source fit, and any number of calls of ``adapt``."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda.inspection import LabelCurveDisplay
from skda.model_selection import adapt, compare, predict_interval, report, rows_to_label


@pytest.mark.parametrize("variant", ["auto", "candidates", "several sources", "residual", "user estimator", "frozen"])
def test_adapt_matches_fit_and_replaces_previous_target(dataset, variant):
    X, y, X_target, y_target = dataset.X[:80], dataset.y[:80], dataset.X_target, dataset.y_target
    model = {
        "candidates": AutoTransferRegressor([Ridge()]),
        "residual": ResidualTransferRegressor(),
        "user estimator": ResidualTransferRegressor(Ridge()),
        "frozen": ResidualTransferRegressor(FrozenEstimator(Ridge().fit(X, y))),
    }.get(variant, AutoTransferRegressor())
    source_domain = None
    if variant == "several sources":
        source_domain = np.arange(80) % 2
        y = np.where(source_domain, y, -y)
    model.fit(X, y, X_target=X_target[:20], y_target=y_target[:20], source_domain=source_domain)
    expected = model.predict_interval(X_target)

    source_model = model.fit(X, y, source_domain=source_domain)
    snapshot = pickle.dumps(source_model)
    adapted_twice = source_model.adapt(X_target[50:60], -y_target[50:60]).adapt(X_target[:20], y_target[:20])
    assert_array_equal(adapted_twice.predict_interval(X_target), expected)
    assert_array_equal(source_model.predict(X_target), pickle.loads(snapshot).predict(X_target))


def test_stage_functions_support_meta_estimators(dataset):
    def make_wrapper():
        pipeline = make_pipeline(StandardScaler(), AutoTransferRegressor())
        return TransformedTargetRegressor(pipeline, func=np.log, inverse_func=np.exp)

    X, y, X_target, y_target = dataset.X[:80], dataset.y[:80], dataset.X_target, dataset.y_target
    source_model = make_wrapper().fit(X, y)
    source_predictions, rows = source_model.predict(X_target), rows_to_label(source_model, X_target, 15)
    adapted = adapt(source_model, X_target.iloc[rows, ::-1], y_target[rows], target_groups=rows // 9)
    arguments = {"X_target": X_target.iloc[rows], "y_target": y_target[rows], "target_groups": rows // 9}
    fitted = make_wrapper().fit(X, y, **{f"autotransferregressor__{name}": value for name, value in arguments.items()})
    assert_allclose(predict_interval(adapted, X_target), predict_interval(fitted, X_target))
    assert_array_equal(source_model.predict(X_target), source_predictions)
    assert report(adapted) == report(fitted)
    with pytest.raises(ValueError, match="Ridge has no adapt"):
        adapt(Ridge().fit(X, y), X_target, y_target)


def test_compare_and_label_curve_each_fit_source_once(dataset):
    row_counts = []

    class RecordingRegressor(LinearRegression):
        def fit(self, X, y, sample_weight=None):
            row_counts.append(len(X))
            return super().fit(X, y)

    model = make_pipeline(StandardScaler(), ResidualTransferRegressor(RecordingRegressor()))
    arguments = {"X": dataset.X, "y": dataset.y, "X_target": dataset.X_target[:15], "y_target": dataset.y_target[:15]}
    comparison = compare([model], baseline=Ridge(), **arguments)
    curve = LabelCurveDisplay.from_estimator(model, label_counts=[1, 10], **arguments)
    assert row_counts.count(300) == 2
    error_by_name = dict(zip(comparison["name"], comparison["error"]))
    assert error_by_name["ResidualTransferRegressor"] < error_by_name["source only"]
    errors_with_1_label, errors_with_10_labels = curve.errors["ResidualTransferRegressor"]
    assert len(errors_with_1_label) == 40
    assert errors_with_10_labels.mean() < errors_with_1_label.mean()
