"""The optimal transport maps against reference solvers."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from skda import OptimalTransportRegressor
from skda.features._pot import ot


def compute_distance_unit(Z, Z_target):
    """Return the geometric mean of each column's standard deviations in `Z` and `Z_target`."""
    return np.sqrt(Z.std(axis=0) * Z_target.std(axis=0))


def test_linear_map_matches_bures_wasserstein_mapping(gaussian_domains, fit_aligned_model):
    Z, Z_target = gaussian_domains.Z, gaussian_domains.Z_target
    unit = compute_distance_unit(Z, Z_target)
    matrix, offset = ot.gaussian.empirical_bures_wasserstein_mapping(Z / unit, Z_target / unit, reg=0)
    expected = (Z / unit @ matrix + offset) * unit
    assert_allclose(fit_aligned_model(OptimalTransportRegressor, shrinkage=0).estimator_.X_, expected, atol=1e-5)


def test_linear_map_with_full_shrinkage_shifts_only_mean(gaussian_domains, fit_aligned_model):
    Z, Z_target = gaussian_domains.Z, gaussian_domains.Z_target
    expected = Z - Z.mean(axis=0) + Z_target.mean(axis=0)
    assert_allclose(fit_aligned_model(OptimalTransportRegressor, shrinkage=1).estimator_.X_, expected, atol=1e-8)


def test_entropic_map_matches_sinkhorn_barycentric_projection(gaussian_domains, fit_aligned_model):
    Z, Z_target = gaussian_domains.Z, gaussian_domains.Z_target
    unit = compute_distance_unit(Z, Z_target)
    coupling = np.exp(-cdist(Z / unit, Z_target / unit, "sqeuclidean") / (0.1 * 2 * 4))
    for _ in range(500):
        coupling /= coupling.sum(axis=0)
        coupling /= coupling.sum(axis=1, keepdims=True)
    model = fit_aligned_model(OptimalTransportRegressor, method="entropic", epsilon=0.1)
    assert_allclose(model.estimator_.X_, coupling @ Z_target, atol=1e-3)
