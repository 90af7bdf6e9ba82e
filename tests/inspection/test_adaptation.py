"""Tests of AdaptationDisplay and correction_importance."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda.inspection import AdaptationDisplay, correction_importance

rng = np.random.default_rng(0)
X, X_target = rng.normal(size=(2, 120, 3))
y, y_target = (10 + rows[:, 0] + rng.normal(0, 0.1, 120) for rows in (X, X_target))
y_target += 1 + 2 * X_target[:, 1]


@pytest.fixture(scope="module")
def source_model():
    return AutoTransferRegressor().fit(X, y)


def test_display_is_out_of_sample_for_adapted_rows_in_any_order_and_for_new_rows(source_model):
    model, order = source_model.adapt(X_target[:30], y_target[:30]), np.random.default_rng(0).permutation(50)
    display = AdaptationDisplay.from_estimator(model, X_target[order], y_target[order])
    assert_allclose(display.y_adapted, np.append(model.loo_predictions_, model.predict(X_target[30:50]))[order])
    assert_allclose(display.y_source_only, source_model.predict(X_target[order]))
    assert_allclose(display.scatters_[1].get_offsets(), np.c_[y_target[order], display.y_adapted])


def test_wrappers_give_results_in_units_of_user():
    pipeline = make_pipeline(StandardScaler(), ResidualTransferRegressor(Ridge()))
    labels = np.where(np.arange(120) < 30, y_target, np.nan)
    model = TransformedTargetRegressor(pipeline, func=lambda y: y / 100, inverse_func=lambda y: y * 100)
    model.fit(X, y, residualtransferregressor__X_target=X_target, residualtransferregressor__y_target=labels)
    display = AdaptationDisplay.from_estimator(model, X_target, labels)
    assert_allclose(display.y_true, y_target[:30])
    assert_allclose(display.y_adapted, y_target[:30], atol=0.6)
    assert_allclose(correction_importance(model, X_target), [0, 2, 0], atol=0.3)


@pytest.mark.parametrize(
    "convert",
    [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X, 7 - np.arange(len(X)), list("abc")), pl.DataFrame],
    ids=["array", "sparse", "pandas", "polars"],
)
def test_importance_is_std_of_each_columns_effect(convert):
    model = AutoTransferRegressor().fit(convert(X), y).adapt(convert(X_target[:30]), y_target[:30])
    assert_allclose(correction_importance(model, convert(X_target)), [0, 2 * X_target[:, 1].std(), 0], atol=0.3)


def test_unadapted_model_and_missing_labels_raise(source_model):
    with pytest.raises(ValueError, match="has not been adapted"):
        correction_importance(source_model, X_target)
    with pytest.raises(ValueError, match="y_target has no label"):
        AdaptationDisplay.from_estimator(source_model.adapt(X_target), X_target, np.nan * y_target)
