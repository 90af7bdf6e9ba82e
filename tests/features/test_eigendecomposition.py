"""Principal axes against scikit-learn's PCA."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from skda._data.domains import Sample
from skda.features._domain_moments import DomainMoments
from skda.features._eigendecomposition import compute_principal_axes


@pytest.mark.parametrize("n_rows", [30, 200], ids=["wide", "Lanczos"])
def test_leading_principal_axes_match_pca(n_rows):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n_rows, 3)) @ rng.normal(size=(3, 40)) + rng.normal(size=(n_rows, 40))
    expected = PCA(2, svd_solver="full").fit(StandardScaler().fit_transform(rows)).components_
    axes = compute_principal_axes(DomainMoments.from_sample(Sample.from_arrays(rows)), 2)
    assert_allclose(abs(expected @ axes), np.eye(2), atol=1e-8)
