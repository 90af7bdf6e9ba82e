"""The test that decides whether to align, and the behaviour that several alignment methods have in common."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.stats import chi2, ncx2
from sklearn.base import clone
from sklearn.linear_model import Ridge

import skda
from skda.base import AutoRidge
from skda.features._alignment import RELATIVE_RIDGE, compute_mahalanobis_norms

TRANSPORT_MODELS = [
    skda.OptimalTransportRegressor(),
    skda.OptimalTransportRegressor(method="entropic"),
    skda.JDOTRegressor(),
]


@pytest.mark.parametrize("model", TRANSPORT_MODELS, ids=repr)
def test_transport_reduces_mse_under_affine_shift(model, compute_mse_reduction):
    X, latent = np.random.default_rng(0).normal(size=(2, 300, 2))
    X_target = latent @ [[2, 0.6], [0.6, 1.5]] + [2, -1]
    assert compute_mse_reduction(model, X, X @ [1, -1], X_target, latent @ [1, -1]) > 30


@pytest.mark.parametrize("model", [skda.CORALRegressor(), *TRANSPORT_MODELS], ids=repr)
@pytest.mark.parametrize(
    ("source_scale", "target_scale", "offset"),
    [(1, 100, 0), (1, 0.01, 0), (1, [100, 1, 1], 0), (1, 1, [1e5, 0, 0]), ([1, 1, 0], 1, 3)],
    ids=["larger scale", "smaller scale", "one column scaled", "one column offset", "one source column constant"],
)
def test_alignment_corrects_column_units(model, source_scale, target_scale, offset):
    X, latent = np.random.default_rng(0).normal(size=(2, 300, 3))
    X_target = latent * target_scale + offset
    model = clone(model).set_params(estimator=AutoRidge()).fit(X * source_scale, X @ [1, -1, 0], X_target=X_target)
    assert model.score(X_target, latent @ [1, -1, 0]) > 0.95


@pytest.mark.parametrize(
    "model", [skda.CORALRegressor(), skda.SubspaceAlignmentRegressor(), *TRANSPORT_MODELS], ids=repr
)
def test_alignment_is_skipped_for_source_subpopulation(model):
    X, X_target = np.random.default_rng(0).normal(size=(2, 400, 3))
    X_target = X_target[X_target[:, 0] > 0]
    model = clone(model).set_params(estimator=Ridge())
    assert model.fit(X, X[:, 0], X_target=X_target).score(X_target, X_target[:, 0]) > 0.999
    model.set_params(min_outside_share=0)
    assert model.fit(X, X[:, 0], X_target=X_target).score(X_target, X_target[:, 0]) < 0.5


@pytest.mark.parametrize("n_target", [3, 4, 8])
def test_alignment_of_small_target_requires_significant_shift(n_target):
    def is_aligned(seed, shift):
        X, X_target = np.random.default_rng(seed).normal(size=(2, 200, 10))
        return hasattr(skda.CORALRegressor(Ridge()).fit(X, X[:, 0], X_target=X_target[:n_target] + shift), "alignment_")

    assert sum(is_aligned(seed, 0) for seed in range(40)) <= 1
    assert is_aligned(0, 3)


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_outside_share_matches_noncentral_chi_squared(shift):
    X, X_target = np.random.default_rng(0).normal(size=(2, 1000, 3))
    model = skda.SubspaceAlignmentRegressor(Ridge()).fit(X, X[:, 0], X_target=X_target + shift)
    assert model.outside_share_ == pytest.approx(ncx2.sf(chi2.ppf(0.9, 3), 3, 3 * shift**2), abs=0.05)


@pytest.mark.parametrize("n_rows", [3, 30])
def test_mahalanobis_norms_match_scipy(n_rows):
    covariance_root, rows = np.random.default_rng(0).normal(size=(2, n_rows, 6))
    covariance = covariance_root.T @ covariance_root
    precision = np.linalg.inv(covariance + RELATIVE_RIDGE * covariance.diagonal().mean() * np.eye(6))
    expected = cdist(rows, np.zeros((1, 6)), "mahalanobis", VI=precision)[:, 0]
    assert_allclose(compute_mahalanobis_norms(covariance_root, rows), expected)
