"""Tests of DAREGRAMRegressor."""

import pytest

from skda import DAREGRAMRegressor


def test_wide_last_hidden_layer_raises_value_error(data):
    with pytest.raises(ValueError, match="at most 128 units"):
        DAREGRAMRegressor(hidden_layer_sizes=200).fit(data.X, data.y, X_target=data.X_target)
