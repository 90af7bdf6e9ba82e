"""`predict_interval` through wrappers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skda import ATGPRegressor, AutoTransferRegressor
from skda.model_selection import OnTarget, predict_interval


def test_predict_interval_through_nested_wrappers_matches_reference(data):
    inner = make_pipeline(FunctionTransformer(np.tanh), AutoTransferRegressor())
    wrapped = OnTarget(TransformedTargetRegressor(inner, func=np.negative, inverse_func=np.negative))
    search = GridSearchCV(wrapped, {}, cv=2).fit(
        data.X_target[:12], data.y_target[:12], X_source=data.X, y_source=data.y
    )
    reference_model = AutoTransferRegressor().fit(
        np.tanh(data.X), -data.y, X_target=np.tanh(data.X_target[:12]), y_target=-data.y_target[:12]
    )
    expected = -reference_model.predict_interval(np.tanh(data.X_test), 0.8)[:, ::-1]
    assert_allclose(predict_interval(search, data.X_test, 0.8), expected)
    with pytest.raises(ValueError, match="ATGPRegressor has no predict_interval method"):
        predict_interval(ATGPRegressor().fit(data.X, data.y), data.X)


def test_predict_interval_covers_zero_counts_under_sqrt_transform():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = rng.poisson(np.exp(X[:, 0] - 1))
    model = TransformedTargetRegressor(AutoTransferRegressor(), func=np.sqrt, inverse_func=np.square)
    lower, upper = predict_interval(model.fit(X[:200], y[:200]), X[200:]).T
    assert np.mean((lower <= y[200:]) & (y[200:] <= upper)) > 0.85
