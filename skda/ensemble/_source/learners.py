"""The interface of the source's learners, and its implementations for ridge regression and gradient boosting."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from ..._data.scaling import ScaledRows
from ..._numerics.resampling import draw_stratified_indices, resample_indices
from ..._numerics.ridge_path import fit_ridge_path
from ..._numerics.trees import pack_booster
from ..._utils.arrays import Array
from ..._utils.parameters import draw_seed
from .._graph.expression import Expression
from .._graph.operations import look_up_rows, stack_columns, sum_rows
from .._graph.trees import apply_trees

MIN_BOOSTING_ROWS = 10_000
MAX_BOOSTING_ELEMENTS = 2 * 10**7  # of the training matrix


@dataclass(frozen=True)
class TrainingData:
    """The arguments of `Learner.fit`."""

    rows: ScaledRows
    y: Array  # standardised, of shape (n_rows, n_outputs)
    validation_indices: Array  # the rows that need out-of-sample predictions
    n_jobs: int | None = None
    # Per standardised column: 1 if screening selected it, and otherwise the relative scale, at most 1, that the
    # Gaussian process fitted for the rejected columns.
    relevance: Array | float = 1.0

    @property
    def n_features(self) -> int:
        """The number of standardised columns."""
        return len(self.rows.standardizer.columns)


class Learner(ABC):
    """One model of a `SourceEnsemble`."""

    @classmethod
    def is_applicable(cls, data: TrainingData) -> bool:
        """Return whether the ensemble should fit this learner on `data`."""
        return True

    @classmethod
    @abstractmethod
    def fit(cls, data: TrainingData, rng: np.random.Generator) -> tuple[Self, Array]:
        """Return the model, and its out-of-sample predictions of shape (n_validation_rows, n_outputs)."""

    @abstractmethod
    def build_prediction_graph[T: (Expression, Array)](self, X: T, Z: T) -> tuple[T, dict[str, T]]:
        """Return predictions for the encoded rows `X`, or `Z` when standardised, and named intermediate values."""


@dataclass(frozen=True, eq=False)
class RidgeLearner(Learner):
    """Ridge regression, on columns scaled by their relevance, with the penalty of least leave-one-out error."""

    coefficients: Array

    @classmethod
    def fit(cls, data: TrainingData, rng: np.random.Generator) -> tuple[Self, Array]:
        """Return the model, and its leave-one-out predictions for the validation rows."""
        coefficients, loo_predictions = fit_ridge_path(
            lambda rows: data.rows[rows] * data.relevance,
            data.y,
            data.rows.weight,
            data.n_features,
            data.validation_indices,
        )
        return cls(coefficients * np.reshape(data.relevance, (-1, 1))), loo_predictions

    def build_prediction_graph[T: (Expression, Array)](self, X: T, Z: T) -> tuple[T, dict[str, T]]:
        """Return ``Z @ coefficients``, and no intermediate value."""
        return Z @ self.coefficients, {}


@dataclass(frozen=True, eq=False)
class BoostingLearner(Learner):
    """Histogram gradient boosting, with one model per output."""

    boosters: list[Any]

    @classmethod
    def is_applicable(cls, data: TrainingData) -> bool:
        """Return whether it would train on more than MIN_BOOSTING_ROWS rows, which the other learners cannot use."""
        n_rows = min(len(data.y) - len(data.validation_indices), MAX_BOOSTING_ELEMENTS // data.n_features)
        return n_rows > MIN_BOOSTING_ROWS

    @classmethod
    def fit(cls, data: TrainingData, rng: np.random.Generator) -> tuple[Self, Array]:
        """Return the model fitted without the validation rows, and its predictions for them."""
        rows, n_features = data.rows, data.n_features
        subsample = draw_stratified_indices(len(rows), MAX_BOOSTING_ELEMENTS // n_features, rng)
        train = np.setdiff1d(subsample, data.validation_indices)
        train = train[resample_indices(rows.weight[train], len(train), rng.random())]  # weighted binning is slow
        options = {"max_features": min(1.0, 50 / n_features), "random_state": draw_seed(rng), "early_stopping": True}
        Z = rows[train]
        boosters = [HistGradientBoostingRegressor(max_iter=300, **options).fit(Z, y) for y in data.y[train].T]
        return cls(boosters), np.column_stack([booster.predict(rows[data.validation_indices]) for booster in boosters])

    def build_prediction_graph[T: (Expression, Array)](self, X: T, Z: T) -> tuple[T, dict[str, T]]:
        """Return each booster's sum of leaf values for the standardised rows `Z`, and no intermediate value."""
        predictions = [
            sum_rows(look_up_rows(node_values, apply_trees(Z, splits))) + intercept
            for splits, node_values, intercept in map(pack_booster, self.boosters)
        ]
        return stack_columns(*predictions), {}
