"""Site effects that are fitted on the source."""

import numpy as np
import pytest

from skda import AutoTransferRegressor


def test_site_prior_halves_mse_of_new_site_with_three_labels(multi_site):
    model_without_sites, errors = AutoTransferRegressor().fit(multi_site.X.drop(columns="site"), multi_site.y), []
    for _, X_site in multi_site.X_target.groupby("site"):
        y_site = multi_site.y_target[X_site.index]
        variants = (multi_site.source_model, X_site), (model_without_sites, X_site.drop(columns="site"))
        errors.append([multi_site.compute_mse(model.adapt(X[:3], y_site[:3]), X, y_site) for model, X in variants])
    mse_with_sites, mse_without_sites = np.mean(errors, axis=0)
    assert mse_with_sites < min(0.3, mse_without_sites / 2)


@pytest.mark.filterwarnings("error")
def test_source_model_fits_known_sites_and_covers_unseen_sites(multi_site):
    source_model, X_target, y_target = multi_site.source_model, multi_site.X_target, multi_site.y_target
    assert multi_site.compute_mse(source_model, multi_site.X, multi_site.y) < 0.1
    for model in source_model, source_model.adapt(X_target):
        assert multi_site.compute_coverage(model, X_target, y_target) > 0.85
        rmse = np.sqrt(multi_site.compute_mse(model, X_target, y_target))
        assert np.diff(model.predict_interval(X_target)).mean() < 5 * rmse  # a calibrated interval has 3.3
    unseen_width, known_width = (np.diff(source_model.predict_interval(X)).mean() for X in (X_target, multi_site.X))
    assert unseen_width > 3 * known_width
    low, high = source_model.adapt(X_target).report().expected_error_range
    assert low < np.sqrt(multi_site.compute_mse(source_model, X_target, y_target)) < high < 4 * low


def test_interval_width_follows_site_noise(multi_site):
    X, y = multi_site.X, multi_site.y
    is_noisy = (X["site"] == "old 3").to_numpy()
    y_noisy = y + is_noisy * np.random.default_rng(0).normal(0, 1.5, len(y))
    widths = np.diff(AutoTransferRegressor(domain_column="site").fit(X, y_noisy).predict_interval(X)).ravel()
    assert widths[is_noisy].mean() > 2.5 * widths[~is_noisy].mean()
