"""Per-column affine calibration."""

import pytest

pytestmark = pytest.mark.filterwarnings("error")


def test_affine_distortion_of_every_column_is_calibrated(dataset):
    mean, std = dataset.X_target.mean(), dataset.X_target.std()
    X_target = (dataset.X_target - mean) * [1.6, 0.6, 0.7, 1.8] + mean + std * [1, -1.5, 1.5, 0.5]
    model = dataset.adapt_model(X_target)
    assert dataset.compute_mse(model, X_target) < 1.4 * dataset.compute_mse(dataset.adapt_model())
    assert "Per-column affine calibration has ensemble weight" in model.report()
