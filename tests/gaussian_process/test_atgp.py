"""AT-GP with a fixed correlation between the domains."""

import numpy as np
from numpy.testing import assert_allclose

from skda import ATGPRegressor
from skda._data.domains import Sample


def test_atgp_with_correlation_0_and_1_matches_target_only_and_pooled_fits(data, predict_kernel_ridge):
    X_target, y_target = data.X_target[:12], data.y_target[:12]
    target_only, pooled = (
        ATGPRegressor(correlation=correlation, calibrate=False).fit(
            data.X, data.y, X_target=X_target, y_target=y_target
        )
        for correlation in (0, 1)
    )
    expected = predict_kernel_ridge(target_only, X_target, y_target, target_only.noise_, data.X_test)
    assert_allclose(target_only.predict(data.X_test), expected, atol=1e-5)
    # The reference has one noise variance, so refit the posterior with the same variance for both domains.
    X_pooled, y_pooled = np.r_[data.X, X_target], np.r_[data.y, y_target]
    pooled_sample = Sample(X_pooled, y_pooled[:, None], np.ones(72), np.repeat([1, 0], [60, 12]))
    pooled._fit_final_posterior(pooled_sample, np.full(2, 0.1), None)
    expected = predict_kernel_ridge(pooled, X_pooled, y_pooled, pooled.noise_, data.X_test)
    assert_allclose(pooled.predict(data.X_test), expected, atol=1e-5)


def test_atgp_invariant_to_negating_source_labels_and_correlation(data):
    y = data.y - data.y.mean()
    original, negated = (
        ATGPRegressor(correlation=0.9 * sign, calibrate=False).fit(
            data.X, sign * y, X_target=data.X_target, y_target=data.y_target
        )
        for sign in (1, -1)
    )
    assert_allclose(original.predict(data.X_test), negated.predict(data.X_test), atol=1e-4)
