"""The predictive distribution: quantiles, intervals and the standard deviation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import Lasso

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda.ensemble._graph.quantiles import QUANTILE_Z_SCORES, interpolate_offsets
from skda.ensemble._target.uncorrected import estimate_residual_quantiles


@pytest.mark.parametrize(
    ("n_residuals", "distribution"), [(30, stats.norm()), (500, stats.t(3)), (200, stats.expon(-1))]
)
def test_residual_quantiles_attain_nominal_levels(n_residuals, distribution):
    samples = distribution.rvs(size=(500, n_residuals), random_state=0)
    levels = distribution.cdf([estimate_residual_quantiles(residuals) for residuals in samples])
    assert_allclose(levels.mean(axis=0), stats.norm.cdf(QUANTILE_Z_SCORES), atol=0.015)


def test_normal_offsets_are_interpolated_exactly():
    offsets, z_scores = 0.5 + 2 * QUANTILE_Z_SCORES, np.array([-5, -1.2, 0, 0.3, 2.576, 4])
    assert_allclose(interpolate_offsets(offsets, z_scores), 0.5 + 2 * z_scores)


def test_quantiles_do_not_cross_and_central_ones_equal_interval(dataset):
    model, X = dataset.adapt_model(), dataset.X_target.mask(np.eye(400, 4, dtype=bool))
    assert (np.diff(model.predict_quantiles(X, np.linspace(0.001, 0.999, 50))) >= 0).all()
    assert_allclose(model.predict_quantiles(X, [0.9, 0.1])[:, ::-1], model.predict_interval(X, 0.8))


def test_std_matches_rmse_and_leaves_mean_unchanged(dataset):
    model = dataset.adapt_model(n_labels=60)
    mean, std = model.predict(dataset.X_target, return_std=True)
    assert_array_equal(mean, model.predict(dataset.X_target))
    assert np.mean(std[100:] ** 2) == pytest.approx(dataset.compute_mse(model), rel=0.5)


def test_quantiles_and_std_have_last_axis_for_outputs(dataset):
    y, y_target = (np.column_stack([labels, -100 * labels]) for labels in (dataset.y, dataset.y_target))
    model = AutoTransferRegressor().fit(dataset.X, y, X_target=dataset.X_target[:20], y_target=y_target[:20])
    mean, std = model.predict(dataset.X_target[:7], return_std=True)
    assert model.predict_quantiles(dataset.X_target[:7], [0.1, 0.5, 0.9]).shape == (7, 3, 2)
    assert mean.shape == (7, 2)
    assert_allclose(std[:, 1], 100 * std[:, 0], rtol=0.5)


@pytest.mark.parametrize("n_labels", [0, 100, 300])
def test_quantiles_follow_skewed_noise(n_labels):
    rng, levels = np.random.default_rng(0), np.array([0.1, 0.5, 0.9])
    X = rng.normal(size=(2500, 3))
    y = np.exp(0.5 * X[:, 0] + 0.8 * rng.normal(size=2500))
    model = AutoTransferRegressor().fit(X[:600], y[:600])
    model = model.adapt(X[600:][:n_labels], y[600:][:n_labels]) if n_labels else model
    low, median, high = (quantiles := model.predict_quantiles(X[1000:], levels)).T
    assert_allclose(np.mean(y[1000:, None] <= quantiles, axis=0), levels, atol=0.07)
    assert np.mean(high - median) > 1.5 * np.mean(median - low)


@pytest.mark.parametrize(
    ("quantiles", "message"), [(0.5, "got 0.5"), ([], "non-empty"), ([0.5, 90], r"quantiles\[1\].*90")]
)
def test_invalid_quantiles_raise_value_error(dataset, quantiles, message):
    with pytest.raises(ValueError, match=message):
        dataset.source_model.predict_quantiles(dataset.X, quantiles)


@pytest.mark.filterwarnings("error")
def test_interval_width_with_one_label_is_within_three_times_oracle():
    rng = np.random.default_rng(0)
    X, X_target = rng.normal(size=(600, 200)), rng.normal(size=(200, 200))
    y, y_target = (Z[:, :3].sum(axis=1) + rng.normal(size=len(Z)) for Z in (X, X_target))
    source_model = ResidualTransferRegressor(Lasso(0.1)).fit(X, y)
    models = (source_model.adapt(X_target[[row]], y_target[[row]] + 1) for row in range(5))
    widths = [np.diff(model.predict_interval(X_target)).mean() for model in models]
    oracle_width = 2 * 1.645 * np.sqrt(2)  # the training label and the test label each have noise variance 1
    assert 1 < np.median(widths) / oracle_width < 3
