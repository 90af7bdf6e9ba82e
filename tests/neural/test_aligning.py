"""Tests of the estimators that align the hidden features of the two domains."""

import pytest
from sklearn.base import clone

import skda

NETWORK_PARAMETERS = {"hidden_layer_sizes": (32, 16), "max_iter": 200, "learning_rate": 0.006}


@pytest.mark.parametrize(
    ("model", "no_alignment"),
    [
        (skda.DANNRegressor(adversarial_weight=0.3), {"adversarial_weight": 0}),
        (skda.DeepCORALRegressor(alignment_weight=100), {"alignment_weight": 0}),
        (skda.MDDRegressor(adversarial_weight=0.3), {"adversarial_weight": 0}),
        (skda.DAREGRAMRegressor(), {"angle_weight": 0, "scale_weight": 0}),
        (skda.ADDARegressor(adversarial_weight=0.3), {"adversarial_weight": 0}),
        (skda.WDGRLRegressor(adversarial_weight=0.1), {"adversarial_weight": 0}),
        (skda.MCDRegressor(adversarial_weight=0.3), {"adversarial_weight": 0}),
    ],
    ids=["DANN", "Deep CORAL", "MDD", "DARE-GRAM", "ADDA", "WDGRL", "MCD"],
)
def test_alignment_reduces_error_from_spurious_source_feature(model, no_alignment, compute_shortcut_error):
    aligned_error, unaligned_error = (
        compute_shortcut_error(clone(model).set_params(**NETWORK_PARAMETERS, **overrides))
        for overrides in ({}, no_alignment)
    )
    assert aligned_error < unaligned_error / 2
