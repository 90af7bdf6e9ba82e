"""Tests of DINORegressor in mode "init"."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda import ATGPRegressor, DINORegressor
from skda.datasets import make_shift, make_sprites
from skda.dino import DomainBasis
from skda.gaussian_process import NeuralKernel


def compute_target_mse(model, X, y, X_target, y_target, n_labels):
    """Fit `model` with the first `n_labels` target labels, and return its MSE on the other target rows."""
    labels = y_target.copy()
    labels[n_labels:] = np.nan
    model.fit(X, y, X_target=X_target, y_target=labels)
    return np.mean((model.predict(X_target[n_labels:]) - y_target[n_labels:]) ** 2)


def test_prediction_without_added_terms_matches_closed_form_posterior_mean(data):
    model = DINORegressor(added_terms=False, calibrate=False)
    model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    process, basis = model._algorithm, model.basis_
    X, domain = np.r_[data.X, data.X_target[:12], data.X_test], np.repeat([1, 0], [60, 62])
    Z, (embedding_scale, noise_std) = process._apply_length_scales(X), np.exp(process._domain_parameters[domain, 2:4].T)
    beta = basis.compute_beta(basis.compute_queries(Z, domain), domain, model.temperatures_[domain])
    scaled_beta = process._amplitude * embedding_scale[:, None] * beta
    K = NeuralKernel()(Z) * (scaled_beta @ basis.factor @ basis.factor.T @ scaled_beta.T)
    y = (np.r_[data.y, data.y_target[:12]] - data.y.mean()) / data.y.std()
    mean = K[72:, :72] @ np.linalg.solve(K[:72, :72] + np.diag(noise_std[:72] ** 2), y)
    assert_allclose(model.predict(data.X_test), data.y.mean() + data.y.std() * mean, atol=1e-5)


@pytest.mark.parametrize("added_terms", [False, True])
def test_learned_beta_reduces_mse_on_images(added_terms, monkeypatch):
    task = *make_sprites(300, "noise", size=10), *make_sprites(500, "color", size=10, random_state=1), 60
    learned_beta_mse = compute_target_mse(DINORegressor(added_terms=added_terms), *task)
    monkeypatch.setattr(
        DomainBasis, "compute_queries", lambda self, Z, domain: np.zeros((len(Z), 8))
    )  # makes β uniform
    assert learned_beta_mse < 0.8 * compute_target_mse(DINORegressor(added_terms=added_terms), *task)


def test_mse_is_lower_than_atgp_under_feature_dependent_label_shift():
    X, y, X_target, y_target = make_shift(300, 1100, feature_shift=0, label_shift=0)
    task = X, y, X_target, y_target * (1 + X_target[:, 1] / 3), 60
    assert compute_target_mse(DINORegressor(), *task) < 0.7 * compute_target_mse(ATGPRegressor(), *task)


def test_added_terms_reduce_mse_with_negated_source_labels():
    X, y, X_target, y_target = make_shift(300, 500, feature_shift=0, label_shift=0)
    task = X, -y, X_target, y_target, 15
    baseline_mse = compute_target_mse(DINORegressor(added_terms=False), *task)
    assert compute_target_mse(DINORegressor(), *task) < 0.5 * baseline_mse


def test_noisy_target_labels_without_shift_preserve_source_function():
    def compute_excess_mse(model, seed):
        rng = np.random.default_rng(seed)
        X, X_target = rng.normal(size=(2, 100, 8))
        y, true_values = X.sum(axis=1) + 0.1 * rng.normal(size=100), X_target.sum(axis=1)
        model.fit(X, y, X_target=X_target[:10], y_target=true_values[:10] + 2 * rng.normal(size=10))
        return np.mean((model.predict(X_target) - true_values) ** 2)

    # Fitting only an offset to ten labels of variance 4 would give an excess MSE of 0.4.
    assert np.median([compute_excess_mse(DINORegressor(), seed) for seed in range(5)]) < 0.1


def test_label_calibration_without_shift_is_identity():
    X, y, X_target, y_target = make_shift(100, 10, feature_shift=0, label_shift=0)
    model = DINORegressor().fit(X, y, X_target=X_target, y_target=y_target + np.resize([1, -1], 10))
    assert (model.label_offset_, model.label_gain_) == (0, 1)


@pytest.mark.parametrize("sign", [1, -1])
def test_basis_includes_unlabelled_rows_and_intervals_have_nominal_coverage(sign):
    X, y, X_target, y_target = make_shift(300, 1030)
    labels = np.where(np.arange(60) < 30, y_target[:60], np.nan)
    model = DINORegressor().fit(X, sign * y, X_target=X_target[:60], y_target=labels)
    assert (model.basis_.domain == 0).sum() == 60
    mean, std = model.predict(X_target[60:], return_std=True)
    assert model.score(X_target[60:], y_target[60:]) > 0.97
    assert 0.8 < np.mean(abs(mean - y_target[60:]) < 1.645 * std) < 0.99


def test_source_domain_reduces_error_with_conflicting_sources():
    X, y, X_target, y_target = make_shift(300, 200)
    source_names = np.repeat(["related", "negated"], 150)
    y = np.where(source_names == "related", y, -y)
    separate_score, pooled_score = (
        DINORegressor()
        .fit(X, y, X_target=X_target[:10], y_target=y_target[:10], source_domain=source_domain)
        .score(X_target, y_target)
        for source_domain in (source_names, None)
    )
    assert 1 - separate_score < (1 - pooled_score) / 2
