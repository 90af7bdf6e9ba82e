"""The Gaussian process correction of the source model."""

import numpy as np
import pytest

from skda import AutoTransferRegressor


def test_noise_free_irrelevant_source_does_not_dominate_target_labels():
    X = np.random.default_rng(0).normal(size=(900, 3))
    y_target = X[:, 0] + 0.5 * X[:, 1] + 0.25 * np.random.default_rng(1).normal(size=900)
    source_model = AutoTransferRegressor().fit(X[:300], np.sin(3 * X[:300, 2]))
    models = (source_model.adapt(X[rows], y_target[rows]) for rows in np.arange(300, 390).reshape(6, 15))
    assert np.mean([model.score(X[330:], y_target[330:]) for model in models]) > 0.85  # the noise limits R² to 0.95


@pytest.mark.filterwarnings("error")
def test_adapt_fits_nonlinear_shift_in_only_informative_column():
    rng = np.random.default_rng(0)
    X, X_target = rng.normal(size=(400, 15)), rng.normal(size=(500, 15))
    source_model = AutoTransferRegressor().fit(X, np.sin(2 * X[:, 0]) + 0.05 * rng.normal(size=400))
    y_target = abs(X_target[:, 0]) + 0.05 * rng.normal(size=500)
    assert source_model.adapt(X_target[:25], y_target[:25]).score(X_target[25:], y_target[25:]) > 0.6


@pytest.mark.filterwarnings("error")
def test_linear_source_model_extrapolates_beyond_label_range():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (300, 3))
    X[220:, 0] *= 5
    y = X @ [1, -1, 0.5] + 0.4 * rng.normal(size=300)
    model = AutoTransferRegressor().fit(X[:200], y[:200], X_target=X[200:220], y_target=y[200:220] + 2)
    assert model.score(X[220:], y[220:] + 2) > 0.95


def test_rare_indicator_with_large_effect_is_learned(dataset):
    is_rare = np.arange(400) % 10 == 0
    X, y = dataset.X_target.assign(bypass=is_rare), dataset.y_target + 15 * is_rare
    assert dataset.compute_mse(dataset.source_model.adapt(X[:20], y[:20]), X, y) < 0.1 * y.var()


def test_intervals_are_wider_for_category_without_labels(dataset):
    kinds = np.array(["p", "q"])[np.arange(400) % 2]
    source_model, X = (
        AutoTransferRegressor().fit(dataset.X.assign(kind=kinds[:300]), dataset.y),
        dataset.X_target.assign(kind=kinds),
    )
    model = source_model.adapt(X, np.where((kinds == "p") & (X.index < 50), dataset.y_target, np.nan))
    widths = np.diff(model.predict_interval(X))
    assert widths[kinds == "q"].mean() > 1.5 * widths[kinds == "p"].mean()
