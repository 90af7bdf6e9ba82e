"""Tests of DINORegressor's dispatch on mode."""

import re

import pytest

from skda import DINORegressor


@pytest.mark.parametrize(
    ("mode", "name", "value"),
    [
        ("init", "mmd_weight", 0),
        ("init", "hidden_layer_sizes", (8,)),
        ("init", "max_iter", 9),
        ("train", "added_terms", False),
    ],
)
def test_parameter_of_other_mode_raises_value_error(mode, name, value, data):
    with pytest.raises(ValueError, match=re.escape(f'{name}={value} has no effect in mode="{mode}"')):
        DINORegressor(mode, **{name: value}).fit(data.X, data.y)


def test_return_std_requires_init_mode_and_keras_model_requires_train_mode(data):
    with pytest.raises(ValueError, match='no posterior.*mode="init"'):
        DINORegressor("train", max_iter=2).fit(data.X, data.y).predict(data.X, return_std=True)
    assert not hasattr(DINORegressor().fit(data.X, data.y), "model_")
