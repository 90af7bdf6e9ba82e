"""The down-weighting of the sources in ``source_domain``."""

from unittest.mock import patch

import numpy as np
import pytest

from skda import AutoTransferRegressor
from skda.datasets import make_shift
from skda.ensemble import _base

X, y, X_target, y_target = make_shift(200, 1400)
SOURCE_NAMES = np.repeat(["first", "second"], 100)


def corrupt_second_source(offset):
    """Return `y` with the labels of the second source replaced by offset - 2 y."""
    return np.where(SOURCE_NAMES == "first", y, offset - 2 * y)


def compute_test_mse(model):
    """Return the mean squared error of `model` on the last 1,000 target rows."""
    return np.mean((model.predict(X_target[400:]) - y_target[400:]) ** 2)


@pytest.mark.parametrize("offset", [0, 50])
def test_corrupted_source_is_down_weighted(offset):
    y_source, target = corrupt_second_source(offset), {"X_target": X_target[:20], "y_target": y_target[:20]}
    model = AutoTransferRegressor().fit(X, y_source, source_domain=SOURCE_NAMES, **target)
    assert model.source_contributions_["second"] < 0.05
    assert compute_test_mse(model) < compute_test_mse(AutoTransferRegressor().fit(X, y_source, **target)) / 2


@pytest.mark.parametrize(
    ("y_source", "expected_contribution", "expected_call_count"),
    [(y, 0.5, 1), (corrupt_second_source(0), 0, 2)],
    ids=["equal weights", "down-weighted"],
)
def test_adapt_recalibrates_columns_only_after_down_weighting(y_source, expected_contribution, expected_call_count):
    source_model = AutoTransferRegressor().fit(X, y_source, source_domain=SOURCE_NAMES)
    with patch.object(_base, "calibrate_columns", wraps=_base.calibrate_columns) as calibrate_columns:
        model = source_model.adapt(X_target[:20], y_target[:20])
    assert model.source_contributions_["second"] == pytest.approx(expected_contribution)
    assert calibrate_columns.call_count == expected_call_count
