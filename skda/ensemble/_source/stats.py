"""Robust statistics of the numeric columns of one domain."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as
from .._graph.imputer import compute_nan_moments

MAX_DISCRETE_VALUES = 10  # a column with more distinct values is continuous


@make_stored_record
class ColumnStats:
    """Per-column statistics, after winsorising 0.5% of the values at each end."""

    mean: Array = store_as("mean")  # NaN for a column without values
    std: Array = store_as("std")
    is_continuous: Array = store_as("is_continuous")
    non_missing_count: Array = store_as("non_missing_count")
    minimum: Array = store_as("minimum")
    relative_median_position: Array = store_as("relative_median_position")  # (median - min) / (max - min)
    median_excess_over_min: Array = store_as("median_excess_over_min")  # among the values above the minimum
    above_min_count: Array = store_as("above_min_count")

    @classmethod
    def from_array(cls, X: Array) -> Self:
        """Compute the statistics of `X`, which has NaN for missing values and for outliers."""
        sorted_values, counts, columns = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0), np.arange(X.shape[1])
        low, high = sorted_values[counts // 200, columns], sorted_values[counts - 1 - counts // 200, columns]
        mean, std = compute_nan_moments(np.clip(X, low, high))
        distinct_count = (np.diff(sorted_values, axis=0) > 0).sum(axis=0) + 1
        median, value_range = sorted_values[counts // 2, columns], np.where(high > low, high - low, np.inf)
        excess_median_rank = np.minimum(((low >= X).sum(axis=0) + counts) // 2, counts - 1)
        return cls(
            mean=np.where(counts > 0, mean, np.nan),
            std=std,
            is_continuous=(std > 0) & (distinct_count > np.minimum(MAX_DISCRETE_VALUES, counts / 2)),
            non_missing_count=counts,
            minimum=low,
            relative_median_position=(median - low) / value_range,
            median_excess_over_min=sorted_values[excess_median_rank, columns] - low,
            above_min_count=(low < X).sum(axis=0),
        )

    def exclude_site_descriptors(self, X: Array, sites: Array) -> Self:
        """Return a copy that clears `is_continuous` for columns of `X` that vary more between `sites` than within."""
        if not np.ptp(sites):
            return self
        within_variances = [compute_nan_moments(X[sites == site])[1] ** 2 for site in np.unique(sites)[:100]]
        return replace(self, is_continuous=self.is_continuous & (np.mean(within_variances, axis=0) > self.std**2 / 2))

    @property
    def fraction_at_min(self) -> Array:
        """The fraction of each column's values that equal its minimum, such as the zeros of rainfall."""
        return 1 - self.above_min_count / np.maximum(self.non_missing_count, 1)
