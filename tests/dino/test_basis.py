"""Tests of DINO's domain basis and the kernel that it defines."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from skda.dino import DomainBasis
from skda.dino._basis import compute_principal_axes
from skda.gaussian_process import EmbeddingKernel, NeuralKernel

DOMAIN = np.repeat([0, 1], 6)
Z = np.random.default_rng(0).normal(size=(12, 3)) + DOMAIN[:, None]
Z /= np.sqrt(np.mean(Z**2))
BASIS = DomainBasis.fit({0: Z[:6], 1: Z[6:]}, 12, 2, np.random.default_rng(0))
GRAM = NeuralKernel(bias_std=0.3)(Z) / NeuralKernel(bias_std=0.3).diag(Z).mean()


def build_kernel_inputs(X, domain, temperatures):
    """Return `X` followed by its embeddings, without the shared and the domain-specific term."""
    domain_parameters = np.c_[np.tile([0, -np.inf, 0, 0], (2, 1)), temperatures]
    return np.c_[X, BASIS.compute_embeddings(BASIS.compute_queries(X, domain), domain, domain_parameters)[0]]


@given(st.integers(0, 1000), st.floats(0, 30))
def test_kernel_matches_double_sum_and_is_positive_semidefinite(seed, temperature_scale):
    rng = np.random.default_rng(seed)
    X, domain = rng.normal(size=(9, 3)), rng.integers(2, size=9)
    temperatures = temperature_scale * rng.normal(size=(2, 8))
    beta = BASIS.compute_beta(BASIS.compute_queries(X, domain), domain, temperatures[domain])
    assert_allclose((beta * (domain[:, None] == DOMAIN)).sum(axis=1), 1)
    K = EmbeddingKernel(NeuralKernel(), 3)(build_kernel_inputs(X, domain, temperatures))
    assert_allclose(K, NeuralKernel()(X) * (beta @ GRAM @ beta.T), atol=1e-8)
    assert np.linalg.eigvalsh(K).min() > -1e-9


def test_uniform_beta_embeddings_match_mmd_and_atgp_correlation():
    embeddings = build_kernel_inputs(Z, DOMAIN, np.zeros((2, 8)))[:, 3:]
    signed_weights = np.where(DOMAIN, 1, -1) / 6
    assert np.sum((embeddings[0] - embeddings[-1]) ** 2) == pytest.approx(signed_weights @ GRAM @ signed_weights)
    correlation = GRAM[:6, 6:].mean() / np.sqrt(GRAM[:6, :6].mean() * GRAM[6:, 6:].mean())
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    assert_allclose(embeddings @ embeddings.T, np.where(DOMAIN[:, None] == DOMAIN, 1, correlation))


@pytest.mark.parametrize("shape", [(30, 12), (12, 30), (30, 3)])
def test_principal_axes_match_whitened_pca(shape):
    X = np.random.default_rng(0).normal(size=shape)
    X -= X.mean(axis=0)
    n_components = min(8, shape[1])
    scores = PCA(n_components, whiten=True).fit_transform(X) * np.sqrt(len(X) / (len(X) - 1))
    expected = np.pad(abs(scores), [(0, 0), (0, 8 - n_components)])
    assert_allclose(abs(X @ compute_principal_axes(X)), expected, atol=1e-8)
