"""Tests of NeighborWeightingRegressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import skda
from skda.reweighting import _neighbors


def test_source_weights_match_smoothed_voronoi_cell_counts(data, fit_source_weights):
    Z = StandardScaler().fit_transform(np.r_[data.X, data.X_target])
    counts = np.bincount(NearestNeighbors(n_neighbors=1).fit(Z[:60]).kneighbors(Z[60:])[1][:, 0], minlength=60)
    model = skda.NeighborWeightingRegressor(smoothing=0.5, min_effective_share=0)
    assert_allclose(fit_source_weights(model, data.X, data.X_target), (2 * counts + 0.5) / 1.5)


@pytest.mark.parametrize("n_cells", [5000, 100])
def test_neighbor_weighting_halves_target_error_of_misspecified_linear_model(n_cells, monkeypatch):
    monkeypatch.setattr(_neighbors, "MAX_CELLS", n_cells)
    rng = np.random.default_rng(0)
    X, X_target = rng.normal(size=(1000, 1)), rng.normal(1, 0.4, (500, 1))
    weighted_error, unweighted_error = (
        1
        - estimator_class(LinearRegression())
        .fit(X, X[:, 0] ** 2, X_target=X_target)
        .score(X_target, X_target[:, 0] ** 2)
        for estimator_class in (skda.NeighborWeightingRegressor, skda.PooledRegressor)
    )
    assert weighted_error < unweighted_error / 2
