"""Generate small synthetic transfer problems."""

from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._utils.arrays import Array
from .._utils.parameters import make_rng


def make_shift(
    n_source: int = 300,
    n_target: int = 300,
    n_features: int = 4,
    *,
    feature_shift: float = 0.5,
    label_shift: float = 1.0,
    noise: float = 0.1,
    random_state: Any = 0,
) -> tuple[Array, Array, Array, Array]:
    """Generate a smooth regression problem whose target differs in both p(x) and p(y | x).

    Parameters
    ----------
    n_source, n_target : int, default=300
        The number of rows in each domain.
    n_features : int, default=4
        The number of features, which are standard normal in the source.
    feature_shift : float, default=0.5
        The offset added to each feature of the target.
    label_shift : float, default=1
        ``label_shift * (1 + x₀ / 2)`` is added to the target's labels.
    noise : float, default=0.1
        The standard deviation of the Gaussian label noise.
    random_state : int, RandomState or None, default=0
        The random seed.

    Returns
    -------
    X, y, X_target, y_target : ndarray
        The features and labels of the source, then those of the target.

    Examples
    --------
    >>> from skda.datasets import make_shift
    >>> [array.shape for array in make_shift(100, 10)]
    [(100, 4), (100,), (10, 4), (10,)]
    """
    rng = make_rng(random_state)
    X = rng.normal(size=(n_source + n_target, n_features))
    X[n_source:] += feature_shift
    y = X @ (-0.7) ** np.arange(n_features) + np.sin(2 * X[:, -1]) + noise * rng.normal(size=len(X))
    y[n_source:] += label_shift * (1 + X[n_source:, 0] / 2)
    return X[:n_source], y[:n_source], X[n_source:], y[n_source:]


def make_curves(n_source: int = 1000, n_target: int = 10, *, noise: float = 0.1, random_state: Any = 0) -> Bunch:
    """Generate the one-dimensional problem of the WANN paper (its Figure 2).

    Each source row follows sin(20x) + k x³ for one k of -2, -1, 0, 1, 2; the target has k = -0.75.

    Parameters
    ----------
    n_source : int, default=1000
        The number of source rows, uniform on [0, 1].
    n_target : int, default=10
        The number of labelled target rows, evenly spaced.
    noise : float, default=0.1
        The standard deviation of the Gaussian label noise.
    random_state : int, RandomState or None, default=0
        The random seed.

    Returns
    -------
    Bunch
        ``X``, ``y`` and ``curve`` (k) of the source; ``X_target`` and ``y_target``; and 200 noiseless target
        points, ``X_test`` and ``y_test``.

    Examples
    --------
    >>> from skda.datasets import make_curves
    >>> make_curves().X_target.shape
    (10, 1)
    """
    rng = make_rng(random_state)

    def draw_labels(x: Array, cubic_coefficient: Any, noise_std: float) -> Array:
        return np.sin(20 * x) + cubic_coefficient * x**3 + noise_std * rng.normal(size=len(x))

    x, curve = rng.random(n_source), rng.integers(-2, 3, n_source)
    x_target, x_test = np.linspace(0, 1, n_target), np.linspace(0, 1, 200)
    return Bunch(
        X=x[:, None],
        y=draw_labels(x, curve, noise),
        curve=curve,
        X_target=x_target[:, None],
        y_target=draw_labels(x_target, -0.75, noise),
        X_test=x_test[:, None],
        y_test=draw_labels(x_test, -0.75, 0),
    )
