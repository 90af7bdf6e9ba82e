"""The map from the target's numeric values to the units of the source's."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as
from .._graph.expression import Expression
from .._graph.imputer import GaussianImputer
from .._graph.kernels import dot_kernel
from .._graph.operations import fill_nan


@make_stored_record
class ColumnCalibration:
    """u = (x - offset) / scale, then with transfer standards u - (u - source_mean) pattern_filters' patterns."""

    scale: Array = store_as("scale")  # NaN for a faulty sensor, whose values become missing
    offset: Array = store_as("offset")
    target_mean: Array = store_as("target_mean")  # of the uncalibrated columns
    source_mean: Array | None = store_as("source_mean", default=None)
    pattern_filters: Array | None = store_as("pattern_filters", default=None)  # of shape (n_standards, n_columns)
    patterns: Array | None = store_as("patterns", default=None)  # the standards' remaining differences

    @classmethod
    def make_identity(cls, target_mean: Array) -> Self:
        """Return the calibration that changes no column."""
        return cls(np.ones(len(target_mean)), np.zeros(len(target_mean)), target_mean)

    @property
    def changed_columns(self) -> Array:
        """The indices of the columns whose scale is not 1 or whose offset is not 0."""
        return np.flatnonzero((self.scale != 1) | (self.offset != 0))

    def __call__[T: (Expression, Array)](self, X: T) -> T:
        if len(self.changed_columns):
            X = (X - self.offset) / self.scale
        if self.source_mean is None or self.pattern_filters is None or self.patterns is None:
            return X
        return X - dot_kernel(fill_nan(X - self.source_mean, 0.0), self.pattern_filters) @ self.patterns

    def adapt_imputer(self, source_imputer: GaussianImputer) -> GaussianImputer:
        """Return `source_imputer` with the calibrated target mean as its mean."""
        return replace(source_imputer, mean=source_imputer(self(self.target_mean[None]))[0])

    def replace_columns(self, columns: Array, scale: Array | float, offset: Array | float) -> Self:
        """Return a copy in which `columns` have this `scale` and `offset`."""
        scales, offsets = self.scale.copy(), self.offset.copy()
        scales[columns], offsets[columns] = scale, offset
        return replace(self, scale=scales, offset=offsets)
