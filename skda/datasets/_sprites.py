"""Generate synthetic images of one shape on a background."""

from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from .._utils.arrays import Array
from .._utils.parameters import make_rng, require_int, require_one_of


def make_sprites(
    n_samples: int = 1000, look: str = "color", *, size: int = 16, random_state: Any = 0
) -> tuple[Array, Array]:
    """Generate images of squares, ellipses and diamonds, labelled by scale and position, in one of three styles.

    This imitates the Color, Noisy and Scream variants of dSprites. It is not that data set, and
    errors on it cannot be compared with published ones.

    Parameters
    ----------
    n_samples : int, default=1000
        The number of images.
    look : {"color", "noise", "texture"}, default="color"
        The image style: a coloured shape on black, a white shape on noise, or a shape that inverts a texture patch.
    size : int, default=16
        The side length of an image, in pixels.
    random_state : int, RandomState or None, default=0
        The random seed.

    Returns
    -------
    X : ndarray of shape (n_samples, size * size * 3)
        Flattened RGB images with values in [0, 1].
    y : ndarray of shape (n_samples, 3)
        Scale, horizontal and vertical position, each in [0, 1].

    Examples
    --------
    >>> from skda.datasets import make_sprites
    >>> X, y = make_sprites(5, "noise")
    >>> X.shape, y.shape
    ((5, 768), (5, 3))
    """
    require_one_of("color", "noise", "texture").check("look", look)
    require_int(4).check("size", size)
    rng = make_rng(random_state)
    y = rng.random((n_samples, 3))
    radius, centre_x, centre_y = (np.array([0.1, 0.2, 0.2]) + y * [0.1, 0.6, 0.6]).T[:, :, None, None]
    grid, angle = (np.arange(size) + 0.5) / size, rng.uniform(0, np.pi, (n_samples, 1, 1))
    offset = (grid - centre_x + 1j * (grid[:, None] - centre_y)) * np.exp(1j * angle)
    u, v = abs(offset.real), abs(offset.imag)
    distance = np.choose(
        rng.integers(3, size=angle.shape), [np.maximum(u, v) * 1.1, np.hypot(0.8 * u, 1.25 * v), 0.8 * (u + v)]
    )
    opacity = np.clip(0.5 + size * (radius - distance), 0, 1)[..., None]
    if look == "color":
        images = opacity * rng.uniform(0.5, 1, (n_samples, 1, 1, 3))
    elif look == "noise":
        images = opacity + (1 - opacity) * rng.random((n_samples, size, size, 3))
    else:
        texture = gaussian_filter(
            np.random.default_rng(0).normal(size=(8 * size, 8 * size, 3)), (size / 5, size / 5, 0.7)
        )
        texture = np.clip(0.35 + 0.15 * texture / texture.std(), 0, 1)
        top, left = rng.integers(7 * size, size=(2, n_samples, 1, 1))
        patches = texture[top + np.arange(size)[:, None], left + np.arange(size)]
        images = opacity * (1 - patches) + (1 - opacity) * patches
    return images.reshape(n_samples, -1), y
