"""Validation of the arguments of ``fit`` and ``predict``."""

import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge

from skda import PooledRegressor


def test_nan_masked_and_na_labels_all_mark_unlabelled_rows(data):
    is_missing = np.isnan(data.y_target)
    masked, with_na = (
        np.ma.array(np.nan_to_num(data.y_target), mask=is_missing),
        np.where(is_missing, pd.NA, data.y_target),
    )
    reference, *models = (
        PooledRegressor(Ridge(), 1).fit(data.X, data.y, X_target=data.X_target, y_target=y_target)
        for y_target in (data.y_target, masked, with_na)
    )
    assert all((reference.estimator_.coef_ == model.estimator_.coef_).all() for model in models)


def test_predict_reorders_columns_with_integer_names(data):
    frame = pd.DataFrame(data.X)
    model = PooledRegressor(Ridge()).fit(frame, data.y)
    assert_array_equal(model.predict(frame[[2, 1, 0]]), model.predict(frame))
