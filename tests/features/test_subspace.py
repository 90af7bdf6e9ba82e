"""Subspace alignment against a reference implementation, and under a rotation of the subspace."""

import numpy as np
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from skda import SubspaceAlignmentRegressor


def test_subspace_alignment_matches_pca_reference(gaussian_domains, fit_aligned_model):
    Z, Z_target = gaussian_domains.Z, gaussian_domains.Z_target
    source_pca, target_pca = PCA(2).fit(Z), PCA(2).fit(Z_target)
    aligned_source = source_pca.transform(Z) @ source_pca.components_ @ target_pca.components_.T
    reference = LinearRegression().fit(aligned_source, gaussian_domains.y)
    model = fit_aligned_model(SubspaceAlignmentRegressor, n_components=2)
    assert_allclose(model.predict(gaussian_domains.X_target), reference.predict(target_pca.transform(Z_target)))


def test_subspace_alignment_reduces_mse_under_rotation(compute_mse_reduction):
    rng = np.random.default_rng(0)
    latent, (axes, perturbation) = rng.normal(size=(2, 300, 1)), rng.normal(size=(2, 1, 30))
    X, X_target = latent @ [axes, axes + perturbation / 4] + 0.1 * rng.normal(size=(2, 300, 30))
    model = SubspaceAlignmentRegressor(n_components=1)
    assert compute_mse_reduction(model, X, latent[0, :, 0], X_target + 3 * axes, latent[1, :, 0]) > 10
