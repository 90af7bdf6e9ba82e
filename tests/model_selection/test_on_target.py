"""The `OnTarget` meta-estimator."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skda import ATGPRegressor
from skda.model_selection import OnTarget


def test_predict_forwards_keyword_arguments(data):
    model = OnTarget(ATGPRegressor()).fit(data.X_target[:12], data.y_target[:12], X_source=data.X, y_source=data.y)
    assert_allclose(model.predict(data.X, return_std=True), model.estimator_.predict(data.X, return_std=True))


def test_fit_error_contains_argument_name(data):
    valid_arguments = {"X": data.X_target[:12], "y": data.y_target[:12], "X_source": data.X, "y_source": data.y}
    for name, overrides in [
        ("X_unlabeled", {"X": data.X_target, "y": data.y_target}),
        ("y_source", {"y_source": data.y[1:]}),
        ("X_source", {"X_source": None, "y_source": None, "X_unlabeled": data.X_target}),
    ]:
        with pytest.raises(ValueError, match=name):
            OnTarget(ATGPRegressor()).fit(**valid_arguments | overrides)


def test_column_mismatch_raises_value_error_if_step_drops_names(data):
    X, X_target = pd.DataFrame(data.X, columns=list("abc")), pd.DataFrame(data.X_target[:12], columns=list("abd"))
    pipeline = make_pipeline(FunctionTransformer(np.asarray), ATGPRegressor())
    with pytest.raises(ValueError, match="lacks"):
        pipeline.fit(X, data.y, atgpregressor__X_target=X_target, atgpregressor__y_target=data.y_target[:12])
    with pytest.raises(ValueError, match="lacks"):
        OnTarget(pipeline).fit(X_target, data.y_target[:12], X_source=X, y_source=data.y)
