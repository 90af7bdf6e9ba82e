"""The screening of columns."""

import numpy as np
import pytest
from scipy.stats import zscore

from skda.ensemble._source.screening import screen_columns


def find_selected_columns(X, y):
    """Return the set of the indices of the columns that `screen_columns` selects."""
    return set(np.flatnonzero(screen_columns(zscore(X), zscore(y).reshape(len(y), -1), np.ones(len(y)))))


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda X: X[:, 7], {7}),
        (lambda X: abs(X[:, 7]), {7}),
        (lambda X: X[:, 7] * X[:, 150], {7, 150}),
        (lambda X: 10 * X[:, 3] + X[:, 7] * X[:, 150] + np.sin(2 * X[:, 9]), {3, 7, 9, 150}),
        (lambda X: np.c_[X[:, 7], X[:, 150] ** 2].T, {7, 150}),
    ],
    ids=["linear", "even", "product", "weak beside strong", "two outputs"],
)
def test_screen_columns_selects_relevant_columns_and_few_others(function, expected, rng):
    X = rng.normal(size=(600, 200))
    selected = find_selected_columns(X, (function(X) + rng.normal(0, 0.3, 600)).T)
    assert expected <= selected and len(selected) <= len(expected) + 4


def test_screen_columns_selects_under_one_column_on_average_for_noise(rng):
    counts = [len(find_selected_columns(rng.normal(size=(200, 50)), rng.normal(size=200))) for _ in range(30)]
    assert np.mean(counts) < 1


def test_screen_columns_selects_copies_but_not_columns_that_are_only_correlated(rng):
    X = rng.normal(size=(600, 30)) + rng.normal(size=(600, 1))
    X[:, 1] = 2 * X[:, 0]
    selected = find_selected_columns(X, X[:, 0] + rng.normal(0, 0.5, 600))
    assert {0, 1} <= selected and len(selected) <= 4
