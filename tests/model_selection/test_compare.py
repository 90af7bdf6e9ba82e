"""`compare` and its result comparison."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skda import FeatureAugmentationRegressor
from skda.model_selection import compare


def test_compare_matches_manual_cross_validation(data, capsys):
    arguments = {
        "X_target": data.X_target,
        "y_target": data.y_target,
        "baseline": LinearRegression(),
        "cv": LeaveOneOut(),
    }
    comparison = compare({"<b>custom</b>": FeatureAugmentationRegressor()}, data.X, data.y, verbose=True, **arguments)
    frame = pd.DataFrame(comparison).set_index("name")
    assert set(frame.index) == {"<b>custom</b>", "constant", "source only", "target only", "pooled"}
    assert frame["error"].is_monotonic_increasing
    squared_errors = (
        cross_val_predict(LinearRegression(), data.X_target[:12], data.y_target[:12], cv=12) - data.y_target[:12]
    ) ** 2
    assert_allclose(frame.loc["target only"][:2], [squared_errors.mean(), squared_errors.std(ddof=1) / np.sqrt(12)])
    assert "49/49" in capsys.readouterr().err  # the source-only model is fitted once
    assert "<b>" not in comparison._repr_html_()


def test_default_baselines_accept_categorical_and_missing_values(data):
    def make_frame(X):
        return pd.DataFrame({"a": X[:, 0], "b": np.where(X[:, 1] > 0, "up", None)})

    assert np.isfinite(
        compare([], make_frame(data.X), data.y, X_target=make_frame(data.X_target), y_target=data.y_target, cv=2)[
            "error"
        ]
    ).all()


def compute_baseline_errors(data, **overrides):
    """Return the error of each baseline by name, for a 1-nearest-neighbour baseline and `overrides` of `compare`."""
    arguments = {
        "X": data.X,
        "y": data.y,
        "X_target": data.X_target,
        "y_target": data.y_target,
        "cv": np.int64(12),
    } | overrides
    comparison = compare([], baseline=KNeighborsRegressor(1), **arguments)
    return dict(zip(comparison["name"], comparison["error"]))


def test_compare_invariant_to_duplicates_of_held_out_rows(data):
    expected = compute_baseline_errors(data)
    assert compute_baseline_errors(
        data, X=np.r_[data.X, data.X_target[:12]], y=np.r_[data.y, data.y_target[:12]]
    ) == pytest.approx(expected)
    assert compute_baseline_errors(
        data, X_target=np.r_[data.X_target, data.X_target], y_target=np.r_[data.y_target, data.y_target]
    ) == pytest.approx(expected)
    replicates = {
        "X_target": np.r_[data.X_target, data.X_target + 1e-9],
        "y_target": np.r_[data.y_target, data.y_target],
    }
    assert compute_baseline_errors(data, groups=[*range(30)] * 2, **replicates) == pytest.approx(expected)


def test_compare_invariant_to_in_place_transformers(data):
    original = copy.deepcopy(data)
    models = {
        f"{name} {copies_input}": make_pipeline(StandardScaler(copy=copies_input), model)
        for copies_input in (True, False)
        for name, model in [("transfer", FeatureAugmentationRegressor()), ("plain", LinearRegression())]
    }
    comparison = compare(
        models, data.X, data.y, X_target=data.X_target, y_target=data.y_target, baseline=models["plain False"]
    )
    errors = dict(zip(comparison["name"], comparison["error"]))
    assert (errors["transfer False"], errors["plain False"]) == (errors["transfer True"], errors["plain True"])
    target_params = {
        "featureaugmentationregressor__X_target": data.X_target,
        "featureaugmentationregressor__y_target": data.y_target,
    }
    models["transfer False"].fit(data.X.copy(), data.y, **target_params)
    assert_array_equal(np.r_[data.X, data.X_target], np.r_[original.X, original.X_target])


def test_compare_without_labels_raises_value_error(data):
    with pytest.raises(ValueError, match="two labels in y_target"):
        compare([], data.X, data.y, X_target=data.X_target, y_target=None)
