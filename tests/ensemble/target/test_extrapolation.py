"""The shrinkage of the correction outside the range of the target rows."""

import numpy as np
import pytest


def draw_single_season(dataset, seed):
    """Return 30 target rows with a narrow range of "heat", and labels whose noise is spuriously correlated with it."""
    rng = np.random.default_rng(seed)
    X, confounder = dataset.X_target[30 * seed :][:30], rng.normal(size=30)
    X = X.assign(heat=66 + confounder / 2, draft=4.2 + confounder / 10 + 0.2 * rng.normal(size=30))
    return X, dataset.compute_true_mean(X) + 1.5 + 0.1 * confounder + 0.2 * rng.normal(size=30)


def test_weak_effect_is_not_extrapolated(dataset):
    models = [dataset.source_model.adapt(*draw_single_season(dataset, seed)) for seed in range(12)]
    assert np.mean([dataset.compute_mse(model) for model in models]) < 0.8  # over 2 without shrinkage
    assert np.mean([dataset.compute_coverage(model) for model in models]) > 0.7


def test_effect_of_rare_rows_seen_in_adapt_is_not_shrunk(dataset):
    is_rare, noise = np.arange(400) % 20 == 0, np.random.default_rng(0).normal(0, 0.4, 400)
    X_target, y_target = dataset.X_target.assign(bypass=is_rare), dataset.y_target + 2 * is_rare + noise
    errors = dataset.adapt_model(X_target, y_target, n_labels=140).predict(X_target) - y_target
    assert np.mean(errors[is_rare]) == pytest.approx(0, abs=0.4)


def test_strong_effect_is_extrapolated(dataset):
    X_target, centred_flow = dataset.X_target, dataset.X_target["flow"].to_numpy() - 10
    y_target, is_central = dataset.y_target + 3 * centred_flow, abs(centred_flow) < 0.7
    model = dataset.source_model.adapt(X_target[is_central][:30], y_target[is_central][:30])
    assert np.mean((model.predict(X_target[~is_central]) - y_target[~is_central]) ** 2) < 0.5
