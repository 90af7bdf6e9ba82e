"""Tests of the distances between two samples."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from skda.metrics import _distances, domain_classifier_score, linear_discrepancy, mmd


def test_exact_and_approximate_mmd_match_definition(data, monkeypatch):
    weights = np.linspace(1, 3, 60)
    signed_weights = np.r_[weights / weights.sum(), np.full(30, -1 / 30)]
    expected = signed_weights @ rbf_kernel(np.r_[data.X, data.X_target], gamma=0.2) @ signed_weights
    for max_exact_rows in 10_000, 10:
        monkeypatch.setattr(_distances, "MAX_EXACT_ROWS", max_exact_rows)
        assert mmd(
            data.X + 1e8, data.X_target + 1e8, sample_weight=weights, gamma=0.2, standardize=False
        ) == pytest.approx(expected, rel=1e-4)


def test_linear_discrepancy_matches_definition(data):
    expected = np.linalg.norm(data.X.T @ data.X / 60 - data.X_target.T @ data.X_target / 30, 2)
    assert linear_discrepancy(data.X, data.X_target, standardize=False) == pytest.approx(expected)


@pytest.mark.parametrize("distance", [mmd, linear_discrepancy, domain_classifier_score])
def test_distance_is_invariant_to_feature_scale_and_validates_column_count(distance, data):
    scales = [1e-6, 1, 1e6]
    assert distance(data.X * scales, data.X_target * scales) == pytest.approx(distance(data.X, data.X_target), rel=0.02)
    with pytest.raises(ValueError, match="X_target has 2"):
        distance(data.X, data.X_target[:, :2])


def test_domain_classifier_score_is_half_without_shift():
    assert domain_classifier_score(*np.random.default_rng(0).normal(size=(2, 500, 3))) == pytest.approx(0.5, abs=0.06)
