"""Random regression functions and label shifts, which the synthetic families share."""

from collections.abc import Callable

import numpy as np

type Function = Callable[[np.ndarray], np.ndarray]  # from rows of shape (n, d) to values of shape (n,)

SMOOTH_TERMS: list[Callable[[np.ndarray, np.ndarray], np.ndarray]] = [
    lambda a, b: a,
    lambda a, b: a * b,
    lambda a, b: a**2 / 2,
    lambda a, b: np.sin(1.5 * a + b / 2),
    lambda a, b: np.tanh(1.5 * a),
    lambda a, b: np.exp(a / 2),
    lambda a, b: a / (1 + b**2 / 2),
    lambda a, b: np.exp(-(a**2 + b**2) / 2),
]
ROUGH_TERMS: list[Callable[[np.ndarray, np.ndarray], np.ndarray]] = [
    lambda a, b: abs(a),
    lambda a, b: np.maximum(a, b),
    lambda a, b: 1.0 * (a > 0.3),
    lambda a, b: a * (b > 0),
]


def draw_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Return a number between `low` and `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_function(X: np.ndarray, rng: np.random.Generator, *, smooth: bool = False) -> Function:
    """Return a sum of 2 to 6 terms in sparse projections of the columns, with mean 0 and variance 1 on the rows `X`.

    The columns must have about unit variance. If `smooth`, the function is infinitely differentiable.
    """
    shapes, n_columns, terms = SMOOTH_TERMS if smooth else SMOOTH_TERMS + ROUGH_TERMS, X.shape[1], []
    for _ in range(rng.integers(2, 7)):
        projection = np.eye(n_columns)[:, rng.integers(n_columns, size=2)]
        projection += rng.normal(0, 0.6, (n_columns, 2)) * (
            rng.random((n_columns, 2)) < rng.choice([0, 1.5 / n_columns])
        )
        shape = shapes[0 if rng.random() < 0.25 else rng.integers(len(shapes))]
        terms.append(
            (rng.choice([-1, 1]) * rng.lognormal(0, 0.5), shape, projection / np.linalg.norm(projection, axis=0))
        )

    def sum_terms(rows: np.ndarray) -> np.ndarray:
        return np.sum([weight * shape(*(rows @ projection).T) for weight, shape, projection in terms], axis=0)

    values = sum_terms(X)
    return lambda rows: (sum_terms(rows) - values.mean()) / values.std()


def sample_shifted_function(
    function: Function, X: np.ndarray, rng: np.random.Generator, *, smooth: bool = False
) -> Function:
    """Return scale · function + offset + a random function, where one log-uniform magnitude sets all three changes."""
    magnitude, discrepancy = draw_log_uniform(rng, 0.05, 1), sample_function(X, rng, smooth=smooth)
    scale, offset, weight = (
        np.exp(magnitude * rng.normal(0, 0.4)),
        1.5 * magnitude * rng.normal(),
        magnitude * rng.uniform(0, 0.6),
    )
    return lambda rows: scale * function(rows) + offset + weight * discrepancy(rows)
