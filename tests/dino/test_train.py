"""Tests of DINORegressor in mode "train"."""

import pytest

from skda import DINORegressor


def test_mmd_penalty_reduces_error_from_spurious_source_feature(compute_shortcut_error):
    model = DINORegressor("train", hidden_layer_sizes=(32, 16), calibrate=False, target_weight=0.01)
    penalized_error, unpenalized_error = (
        compute_shortcut_error(model.set_params(mmd_weight=mmd_weight), n_labels=2) for mmd_weight in (0.03, 0)
    )
    assert penalized_error < 0.75 * unpenalized_error


def test_n_components_sets_basis_size_and_raises_value_error_above_limit(data):
    model = DINORegressor("train", n_components=16, max_iter=2)
    assert len(model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target).basis_.domain) == 16
    with pytest.raises(ValueError, match="n_components.*at most 2,048"):
        model.set_params(n_components=10**6).fit(data.X, data.y)
