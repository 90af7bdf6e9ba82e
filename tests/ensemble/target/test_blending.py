"""The weights of the candidates that are fitted outside the mixture."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.integrate import quad
from sklearn.ensemble import HistGradientBoostingRegressor

from skda.ensemble._target.blending import compute_blend_weights


def test_blend_weights_minimize_mse_with_many_rows(rng):
    residuals = rng.normal(size=(3, 5000)) * [[1], [30], [2]]
    assert_allclose(compute_blend_weights(residuals, np.ones(5000)), [0.8, 0, 0.2], atol=0.03)


def test_blend_weight_matches_posterior_mean_under_arcsine_prior(rng):
    residuals = rng.normal(size=(2, 6))

    def integrate_moment(power):
        def compute_integrand(weight):
            return weight**power * np.sum(([1 - weight, weight] @ residuals) ** 2) ** -3

        return quad(compute_integrand, 0, 1, weight="alg", wvar=(-0.5, -0.5))[0]

    assert_allclose(
        compute_blend_weights(residuals, np.ones(6))[1], integrate_moment(1) / integrate_moment(0), atol=0.01
    )


def test_many_labels_use_target_only_column_as_well_as_boosting(dataset, rng):
    X = dataset._draw_features(rng, 1800).assign(wind=rng.normal(size=1800))
    y = dataset.compute_true_mean(X) + 2 * np.sin(3 * X["wind"]) * (X["load"] - 5) + rng.normal(0, 0.3, 1800)
    model, reference = (
        dataset.source_model.adapt(X[:1200], y[:1200]),
        HistGradientBoostingRegressor().fit(X[:1200], y[:1200]),
    )
    error, reference_error = (np.mean((item.predict(X[1200:]) - y[1200:]) ** 2) for item in (model, reference))
    assert error < 1.3 * reference_error
    assert 0.5 < np.mean((model.loo_predictions_ - y[:1200]) ** 2) / error < 1.5
