"""Every objective's value against SciPy's density, and its gradient against finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from skda._data.domains import Sample
from skda.dino._basis import DomainBasis, make_domain_objective
from skda.gaussian_process import EmbeddingKernel, NeuralKernel, Posterior
from skda.gaussian_process._atgp import make_correlation_objective
from skda.gaussian_process._evidence import make_embedding_likelihood, make_kernel_objective
from skda.neural._tlntk import make_scale_objective

rng = np.random.default_rng(0)
Z, y, weight = rng.normal(size=(14, 3)), rng.normal(size=(14, 2)), rng.uniform(0.5, 2, 14)
Z[1] = Z[0]
KERNEL, DOMAIN = NeuralKernel(), np.repeat([1, 0], [8, 6])
BASIS, DOMAIN_PARAMETERS = DomainBasis.fit({0: Z[8:], 1: Z[:8]}, 16, 2, rng), 0.3 * rng.normal(size=(2, 12))


def make_conditional_likelihood(embeddings):
    """Return the likelihood of the 6 target rows given the 8 source rows, whose embeddings are ``embeddings[:8]``."""
    rows = np.c_[Z, embeddings][:8]
    posterior = Posterior.fit(EmbeddingKernel(KERNEL, 3), rows.__getitem__, y[:8], np.full(8, 0.2))
    return make_embedding_likelihood(KERNEL, Z[8:], y[8:], posterior)


def make_dino_objective(likelihood, rows, free_domains):
    """Return DINO's objective on the slice `rows`, as a function of the parameters of `free_domains`."""
    return make_domain_objective(
        likelihood, BASIS, Z[rows], Sample(Z, y, weight, DOMAIN)[rows], 1.3, DOMAIN_PARAMETERS, np.array(free_domains)
    )


@pytest.mark.parametrize(
    ("objective", "n_parameters"),
    [
        (make_kernel_objective(KERNEL, Z, y, weight), 6),
        (make_kernel_objective(NeuralKernel("ntk", 3), Z, y, weight, np.where(DOMAIN[:, None] == DOMAIN, 1, 0.5)), 6),
        (make_correlation_objective(make_conditional_likelihood(np.tile([1, 0], (14, 1))), 1.3, weight[8:]), 2),
        (make_dino_objective(make_embedding_likelihood(KERNEL, Z, y), slice(None), [0, 1]), 24),
        (
            make_dino_objective(
                make_conditional_likelihood(
                    BASIS.compute_embeddings(BASIS.compute_queries(Z, DOMAIN), DOMAIN, DOMAIN_PARAMETERS)[0]
                ),
                slice(8, None),
                [0],
            ),
            12,
        ),
        (make_scale_objective(KERNEL(Z), y, weight), 2),
    ],
    ids=["nngp", "ntk", "at-gp", "dino sources", "dino target", "tl-ntk"],
)
def test_objective_gradient_matches_finite_differences(objective, n_parameters):
    point, step = 0.3 * np.random.default_rng(1).normal(size=n_parameters), 1e-3
    expected = [
        (objective(point + step * direction)[0] - objective(point - step * direction)[0]) / (2 * step)
        for direction in np.eye(n_parameters)
    ]
    assert_allclose(objective(point)[1], expected, rtol=1e-3, atol=1e-3)


def compute_log_density(C, y):
    """Return the sum of log N(column | 0, `C`) over the columns of `y`, without the constant term."""
    return multivariate_normal(cov=C).logpdf(y.T).sum() + y.size * np.log(2 * np.pi) / 2


def test_conditional_log_likelihood_equals_joint_minus_source():
    embeddings = np.random.default_rng(1).normal(size=(14, 2))
    C = KERNEL(Z) * (embeddings @ embeddings.T) + 0.2 * np.eye(14)
    assert make_conditional_likelihood(embeddings)(embeddings[8:], np.full(6, 0.2))[0] == pytest.approx(
        compute_log_density(C, y) - compute_log_density(C[:8, :8], y[:8])
    )
