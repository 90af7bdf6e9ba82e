"""The mixed-effects model of sites."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge

from skda.ensemble._source.mixed_model import SiteEffects, SitePrior


def test_site_effects_and_leave_one_out_predictions_match_ridge(rng):
    features, residuals, noise_variance = rng.normal(size=(20, 4)), rng.normal(size=20), rng.uniform(0.5, 2, 20)
    sites = np.array(["a", "b"] * 10)
    effects, loo_predictions = SiteEffects.fit(features, residuals, noise_variance, sites)

    def fit_ridge(rows):
        return Ridge(1, fit_intercept=False).fit(features[rows], residuals[rows], 1 / noise_variance[rows])

    assert_allclose(effects.predict_effects(features, np.full(20, "b")), fit_ridge(sites == "b").predict(features))
    assert_array_equal(effects.predict_effects(features, np.full(20, "new")), 0)
    assert loo_predictions[0] == pytest.approx(fit_ridge(np.arange(2, 20, 2)).predict(features[:1])[0])


def test_site_prior_recovers_true_variances(rng):
    sites, basis = np.arange(4000) // 40, np.c_[np.ones(4000), rng.normal(size=(4000, 4))]
    effects = rng.normal(size=(100, 5)) * [1, 0, 0.5, 0, 0]
    residuals = (basis * effects[sites]).sum(axis=1) + 0.3 * rng.normal(size=4000)
    prior = SitePrior.fit(basis, residuals, sites, n_linear=4, rng=rng, max_factors=0)
    assert_allclose(prior.effect_std, np.sqrt(np.mean(effects**2, axis=0)), atol=0.08)
    assert prior.noise_variance == pytest.approx(0.09, rel=0.1)
