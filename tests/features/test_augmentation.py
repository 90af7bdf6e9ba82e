"""Feature augmentation against its equivalent kernel, and on sparse input."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler

from skda import FeatureAugmentationRegressor


def test_augmentation_matches_kernel_doubled_within_domain(data):
    source_domain = np.repeat(["a", "b"], 30)
    model = FeatureAugmentationRegressor(Ridge(fit_intercept=False), calibrate=False).fit(
        data.X, data.y, X_target=data.X_target, y_target=data.y_target, source_domain=source_domain
    )
    scaler, domain = StandardScaler().fit(np.r_[data.X, data.X_target[:12]]), np.r_[source_domain, ["target"] * 12]
    Z, Z_test = scaler.transform(np.r_[data.X, data.X_target[:12]]), scaler.transform(data.X_test)
    ridge = KernelRidge(kernel="precomputed").fit(
        (Z @ Z.T + 1) * (1 + (domain[:, None] == domain)), np.r_[data.y, data.y_target[:12]]
    )
    assert_allclose(model.predict(data.X_test), ridge.predict((Z_test @ Z.T + 1) * (1 + (domain == "target"))))


def test_augmentation_preserves_sparsity():
    class NonzeroCountingRidge(Ridge):
        def fit(self, X, y, sample_weight=None):
            self.nonzero_count_ = X.nnz
            return super().fit(X, y)

    X, y = sparse.random(50, 40, 0.1, "csr", random_state=0), np.arange(50.0)
    model = FeatureAugmentationRegressor(NonzeroCountingRidge()).fit(X[:40], y[:40], X_target=X[40:], y_target=y[40:])
    assert model.estimator_.nonzero_count_ == 2 * (X.nnz + 50)
