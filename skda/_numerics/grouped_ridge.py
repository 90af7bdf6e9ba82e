"""Bayesian linear regression with one prior variance per group of columns, fitted by maximum marginal likelihood."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from .._utils.arrays import Array
from .linalg import compute_cholesky, invert_from_factor

N_ITERATIONS = 20
PENALTY_BOUNDS = 1e-8, 1e8


class GroupedRidgeFit(NamedTuple):
    """The posterior of the coefficients. Those of an excluded group have mean 0, std 0 and an infinite penalty."""

    coefficients: Array
    coefficient_std: Array
    penalties: Array  # per column: the noise variance over the prior variance
    log_evidence: float  # up to a constant that is the same for any set of groups


@dataclass(frozen=True, eq=False)
class GroupedRidge:
    """The centred regression problem. Every row is multiplied by the square root of its weight."""

    X: Array
    y: Array
    gram: Array
    column_groups: Array  # the group name of each column

    @classmethod
    def from_blocks(cls, blocks: Mapping[str, Array], y: Array, weight: Array) -> Self:
        """Return the problem whose groups are `blocks`, each of shape (n_rows, n_columns) with entries of order 1."""
        values = np.column_stack([*blocks.values(), y])
        values = (values - np.average(values, axis=0, weights=weight)) * np.sqrt(weight / weight.mean())[:, None]
        X, column_groups = values[:, :-1], np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
        return cls(X, values[:, -1], X.T @ X, column_groups)

    def fit(self, excluded_groups: Collection[str] = ()) -> GroupedRidgeFit:
        """Return the fit without `excluded_groups`, after N_ITERATIONS of MacKay's fixed-point update."""
        columns = np.flatnonzero(~np.isin(self.column_groups, list(excluded_groups)))
        groups = np.unique(self.column_groups[columns], return_inverse=True)[1]
        gram, moment, sum_of_squares = self.gram[np.ix_(columns, columns)], (self.y @ self.X)[columns], self.y @ self.y
        next_penalties, n_degrees = np.ones(len(columns)), len(self.y) - 1
        for _ in range(N_ITERATIONS):
            penalties = next_penalties
            factor = compute_cholesky(gram, penalties)
            inverse = invert_from_factor(factor)
            mean = inverse @ moment
            noise_variance = max(sum_of_squares - mean @ moment, 1e-9 * sum_of_squares + 1e-280) / n_degrees
            group_degrees, group_squares = (
                np.bincount(groups, 1 - penalties * inverse.diagonal()),
                np.bincount(groups, mean**2),
            )
            ratios = np.maximum(group_degrees, 1e-9) / (group_squares / noise_variance + 1e-30)
            next_penalties = ratios.clip(*PENALTY_BOUNDS)[groups]
        log_evidence = np.log(np.sqrt(penalties) / factor.diagonal()).sum() - n_degrees / 2 * np.log(noise_variance)
        result = np.tile([[0], [0], [np.inf]], len(self.gram))
        result[:, columns] = mean, np.sqrt(noise_variance * inverse.diagonal()), penalties
        return GroupedRidgeFit(result[0], result[1], result[2], log_evidence)

    def solve_without_rows(self, rows: Array, penalties: Array) -> Array:
        """Return the coefficients under the per-column `penalties`, fitted on all but the `rows`."""
        X, y = self.X[rows], self.y[rows]
        precision = self.gram - X.T @ X + np.diag(np.minimum(penalties, 1e30))
        return np.linalg.solve(precision, self.y @ self.X - y @ X)
