"""The affine map from the source model's predictions to the target's labels."""

import warnings

import numpy as np
import pytest

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("error")


def test_predictions_are_continuous_in_label_scale_and_recover_large_factors(rng):
    X = rng.normal(size=(512, 1))
    y = np.exp(X[:, 0]) * rng.lognormal(0, 0.4, 512)
    source_model, X_target, y_target = AutoTransferRegressor().fit(X[:500], y[:500]), X[500:], y[500:]

    def estimate_scale(true_scale):
        with warnings.catch_warnings(action="ignore"):
            return source_model.adapt(X_target, true_scale * y_target).predict(X_target).sum() / y_target.sum()

    scales = np.array([estimate_scale(true_scale) for true_scale in np.geomspace(1, 4, 40)])
    assert abs(np.diff(np.log(scales))).max() < 0.15
    assert scales[-1] == pytest.approx(4, rel=0.25)
    assert estimate_scale(1000) == pytest.approx(1000, rel=0.25)


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (0.02, 0), (7, 500)])
def test_labels_in_other_units_warn_and_are_rescaled(dataset, assert_warns_once, scale, offset):
    y_target = scale * dataset.y_target + offset
    model = assert_warns_once(lambda: dataset.adapt_model(y=y_target), "y_target is about .* times the source model's")
    assert dataset.compute_mse(model, y=y_target) / scale**2 < 1.3 * dataset.compute_mse(dataset.adapt_model())


def test_zero_inflated_labels_in_other_units_retain_their_mean():
    rng = np.random.default_rng(0)

    def draw_sample(n_rows):
        X = rng.normal(size=(n_rows, 3))
        return X, (rng.logistic(X[:, 0]) > 1.7) * rng.gamma(2, 50, n_rows)

    source_model = AutoTransferRegressor().fit(*draw_sample(600))
    for X_target, y_target in (draw_sample(60) for _ in range(4)):
        with pytest.warns(UserWarning, match="times the source model's predictions"):
            predicted = source_model.adapt(X_target, 100 * y_target).predict(X_target)
        assert predicted.mean() == pytest.approx(100 * y_target.mean(), rel=0.4)
