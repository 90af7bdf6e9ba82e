"""Tests of ImportanceWeightedScorer."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV

from skda import KMMRegressor
from skda.metrics import ImportanceWeightedScorer


def test_scorer_estimates_target_error_and_ranks_search_candidates():
    rng = np.random.default_rng(0)
    X, X_target = rng.normal(size=(2000, 1)), 1 + 0.4 * rng.normal(size=(2000, 1))
    scorer, linear_model = ImportanceWeightedScorer(X, X_target), LinearRegression().fit(X, X[:, 0] ** 2)
    assert -scorer(linear_model, X, X[:, 0] ** 2) == pytest.approx(
        np.mean((linear_model.predict(X_target) - X_target[:, 0] ** 2) ** 2), rel=0.3
    )
    search = GridSearchCV(KMMRegressor(LinearRegression()), {"weight_penalty": [1e6, 1e-3]}, scoring=scorer, cv=2)
    assert search.fit(X, X[:, 0] ** 2, X_target=X_target).best_index_ == 1
