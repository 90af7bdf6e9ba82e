"""Containers for the validated source and target data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Table, make_block_slices, map_blocks
from .scaling import is_non_constant
from .tables import compute_column_extremes, stack_rows, take_rows, to_dense

TARGET = 0  # the domain code of the target; sources have the codes 1, 2, ...
NEGLIGIBLE_WEIGHT = 1e-4  # relative to the mean weight


@dataclass(frozen=True)
class Sample:
    """Rows `X` with their labels `y` of shape (n_rows, n_outputs), their weights and their domain codes."""

    X: Table
    y: Array
    weight: Array
    domain: Array

    @classmethod
    def from_arrays(cls, X: Table, y: Array | None = None, weight: Array | None = None) -> Self:
        """Return a sample of target rows. By default `y` has shape (n_rows, 0), and every weight is 1."""
        n_rows = X.shape[0]
        y = np.empty((n_rows, 0)) if y is None else y
        return cls(X, y, np.ones(n_rows) if weight is None else weight, np.full(n_rows, TARGET))

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Array | slice) -> Sample:
        return Sample(take_rows(self.X, rows), self.y[rows], self.weight[rows], self.domain[rows])

    def __add__(self, other: Sample) -> Sample:
        return Sample(
            stack_rows(self.X, other.X),
            np.concatenate([self.y, other.y]),
            np.concatenate([self.weight, other.weight]),
            np.concatenate([self.domain, other.domain]),
        )

    def drop_rows(self, indices: Array) -> Sample:
        """Return the sample without the rows at `indices`."""
        return self[np.delete(np.arange(len(self)), indices)]

    def drop_zero_weight_rows(self) -> Sample:
        """Return the sample of the rows whose weight is positive."""
        return self if self.weight.all() else self[np.flatnonzero(self.weight)]

    def drop_negligible_weight_rows(self) -> Sample:
        """Return the sample of the rows whose weight exceeds NEGLIGIBLE_WEIGHT times the mean weight.

        A column that varies only in the other rows has a weighted standard deviation near 0, and standardising by it
        would give new rows huge values.
        """
        is_retained = self.weight > NEGLIGIBLE_WEIGHT * self.weight.mean()
        return self if is_retained.all() else self[np.flatnonzero(is_retained)]

    def to_canonical(self) -> Sample:
        """Return the canonical form: the distinct rows of positive weight, in an order that depends only on content.

        The weights of equal rows are summed, and then normalised to mean 1. Any function of the result therefore treats
        a weight of 2 as a repeated row. The order is invariant to the input order, to units and to constant columns.
        """
        if not len(self):
            return self
        order, is_first = self._canonical_order
        weight = np.add.reduceat(self.weight[order], np.flatnonzero(is_first))
        return replace(self[order[is_first]], weight=weight / weight.mean())

    def get_canonical_indices(self) -> Array:
        """Return the index in this sample of each row of `to_canonical`."""
        order, is_first = self._canonical_order
        return order[is_first]

    def expand_from_canonical(self, values: Array) -> Array:
        """Map `values`, one per row of `to_canonical`, to one per row of this sample. Rows of weight 0 get 0."""
        order, is_first = self._canonical_order
        result = np.zeros(len(self))
        result[order] = values[np.cumsum(is_first) - 1]
        return result

    @cached_property
    def column_extremes(self) -> Array:
        """The minimum and maximum of each column of `X`, of shape (2, n_features)."""
        return np.array(compute_column_extremes(self.X))

    @cached_property
    def _canonical_order(self) -> tuple[Array, Array]:
        """The indices of the rows of positive weight in canonical order, and whether each differs from the previous."""
        sample = self.drop_zero_weight_rows()
        feature_key = _project_rows(sample.X, sample.column_extremes, seed=0)
        sort_key = feature_key + _project_rows(sample.y, compute_column_extremes(sample.y), seed=1)
        order = np.lexsort([sort_key, sample.domain])
        tied = np.flatnonzero(np.diff(sort_key[order]) == 0) + 1
        is_first = np.ones(len(order), bool)
        for block in make_block_slices(len(tied), sample.X.shape[1]) if len(tied) else []:
            current, previous = sample[order[tied[block]]], sample[order[tied[block] - 1]]
            is_different = np.column_stack(
                [
                    to_dense(current.X) != to_dense(previous.X),
                    current.y != previous.y,
                    current.domain != previous.domain,
                ]
            )
            is_first[tied[block]] = is_different.any(axis=1)
        return np.flatnonzero(self.weight)[order], is_first


def _project_rows(X: Table, column_extremes: Array | tuple[Array, Array], seed: int) -> Array:
    """Return one number per row of `X`: a random projection, fixed by `seed`, of the columns scaled to unit range.

    Equal rows get exactly equal numbers.
    """
    low, high = column_extremes
    is_varying = is_non_constant(low, high)
    direction = np.zeros(X.shape[1])
    direction[is_varying] = np.random.default_rng(seed).normal(size=is_varying.sum()) / (high - low)[is_varying]
    if sparse.issparse(X):
        return X @ direction
    # A matrix product may round equal rows differently.
    return map_blocks(lambda block: ((block - low) * direction).sum(axis=1), X)


@dataclass(frozen=True)
class Domains:
    """The validated data of one call of ``fit``.

    Attributes
    ----------
    source : Sample
        The source rows.
    target : Sample
        The labelled target rows; there may be none.
    unlabelled : table
        The unlabelled target rows; there may be none.
    source_names : list
        The name of each source, in the order of the domain codes 1, 2, ...
    """

    source: Sample
    target: Sample
    unlabelled: Table
    source_names: list

    @property
    def has_target(self) -> bool:
        """Whether there is any target row, labelled or not."""
        return len(self.target) + self.unlabelled.shape[0] > 0

    @property
    def X_target(self) -> Table:
        """All target rows, the labelled ones first."""
        return stack_rows(self.target.X, self.unlabelled) if len(self.target) else self.unlabelled

    @property
    def y_target(self) -> Array:
        """The labels of `X_target`, with NaN for the unlabelled rows."""
        return np.pad(self.target.y, [(0, self.unlabelled.shape[0]), (0, 0)], constant_values=np.nan)

    def drop_target(self) -> Domains:
        """Return a copy with the same source and no target row."""
        return replace(self, target=self.target[:0], unlabelled=self.target[:0].X)

    def compute_source_fractions(self) -> dict:
        """Return each source's fraction of the total weight of the source rows, by source name."""
        weights = np.bincount(self.source.domain - 1, self.source.weight, len(self.source_names))
        return dict(zip(self.source_names, (weights / weights.sum()).tolist()))

    def to_canonical(self) -> Domains:
        """Return a copy with `Sample.to_canonical` applied to the source and to the labelled target rows."""
        return replace(self, source=self.source.to_canonical(), target=self.target.to_canonical())

    def pool_labelled(self, target_weight: float | None = None) -> Sample:
        """Return the source rows and then the labelled target rows, which get `target_weight` of the total weight.

        `target_weight` is a fraction. At 0 or 1 only one domain is returned, and None leaves the weights unchanged.
        """
        source, target = self.source, self.target
        if not len(target) or target_weight == 0:
            return source
        if target_weight == 1:
            return target
        pooled = source + target
        if target_weight is None:
            return pooled
        weight_fractions = np.concatenate(
            [
                (1 - target_weight) * source.weight / source.weight.sum(),
                target_weight * target.weight / target.weight.sum(),
            ]
        )
        return replace(pooled, weight=weight_fractions * pooled.weight.sum())
