"""The source ensemble: its choice of learners, and its feature scaling."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from skda import AutoTransferRegressor
from skda._data.scaling import Standardizer


def test_large_source_uses_boosting_and_inducing_points(monkeypatch, rng):
    row_limits = {
        "learners.MIN_BOOSTING_ROWS": 500,
        "model.MAX_VALIDATION_ROWS": 200,
        "gaussian_process.MAX_EXACT_ROWS": 300,
        "gaussian_process.N_INDUCING_POINTS": 100,
    }
    for name, value in row_limits.items():
        monkeypatch.setattr(f"skda.ensemble._source.{name}", value)
    X = rng.normal(size=(1400, 3))
    y = 3.0 * (X[:, 0] > 0) + (X[:, 1] > 0.5) + 0.1 * rng.normal(size=1400)
    model = AutoTransferRegressor().fit(X[:1000], y[:1000], X_target=X[1000:1020], y_target=y[1000:1020] + 2)
    assert model._source_model["outputs"][0]["learner_weights"][-1] > 0.2
    assert pickle.loads(pickle.dumps(model)).score(X[1020:], y[1020:] + 2) > 0.97


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rarely_nonzero_column_is_scaled_by_kurtosis(container, rng):
    X = rng.gamma(2, size=(500, 20)) * (rng.random((500, 20)) < np.geomspace(0.01, 1, 20))
    sample_weight = rng.integers(1, 4, 500)
    X_repeated = X.repeat(sample_weight, axis=0)
    expected = X_repeated.std(axis=0) * np.sqrt(np.maximum(stats.kurtosis(X_repeated, fisher=False) / 6, 1))
    assert_allclose(Standardizer.fit_kurtosis_adjusted(container(X), sample_weight).scale, expected)


def test_features_rare_in_source_do_not_dominate_target_predictions(rng):
    def draw_sample(density):
        X = np.c_[rng.normal(size=(300, 3)), rng.random((300, 200)) < density]
        return X, X[:, :3].sum(axis=1) + 0.7 * rng.normal(size=300)

    (X, y), (X_target, y_target) = draw_sample(0.005), draw_sample(0.2)
    assert AutoTransferRegressor().fit(X, y).score(X_target, y_target) > 0.45  # about 0 with scaling by the std
