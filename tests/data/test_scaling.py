"""Column standardisation."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse

from skda.base import Standardizer


def test_standardizer_sparse_variance_matches_dense():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(50, 3)) * (rng.random((50, 3)) < 0.5) + [0, 0, 1e6]).astype(np.float32)
    weight = rng.random(50)
    scaler = Standardizer.fit(sparse.csr_array(X), weight)
    assert_allclose(scaler.scale**2, np.cov(X.T, aweights=weight, ddof=0).diagonal())
