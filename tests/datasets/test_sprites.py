"""Tests of make_sprites."""

import numpy as np

from skda.datasets import make_sprites


def test_make_sprites_labels_match_measured_size_and_position():
    X, y = make_sprites(200)
    opacity = X.reshape(200, 16, 16, 3)[..., 0]
    opacity /= opacity.max(axis=(1, 2), keepdims=True)
    area = opacity.sum(axis=(1, 2))
    measurements = (
        np.sqrt(area),
        opacity.sum(axis=1) @ np.arange(16) / area,
        opacity.sum(axis=2) @ np.arange(16) / area,
    )
    assert min(np.corrcoef(measurement, labels)[0, 1] for measurement, labels in zip(measurements, y.T)) > 0.95
    for look in "noise", "texture":
        images = make_sprites(200, look)[0]
        assert 0 <= images.min() < images.max() <= 1
        assert images.mean() > 3 * X.mean()
