"""The half-width of a prediction interval, in units of the model's predictive standard deviation."""

import numpy as np
from scipy.special import stdtrit

from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as


@make_stored_record
class IntervalScale:
    """A weighted mean of a Student t quantile and the empirical quantile of out-of-sample residuals."""

    degrees_of_freedom: float = store_as("degrees_of_freedom")
    student_scale: float = store_as("student_scale")
    sorted_residuals: Array = store_as("sorted_residuals")  # absolute, and divided by the predictive std
    empirical_quantile_weight: float = store_as("empirical_quantile_weight")
    max_empirical_coverage: float = store_as("max_empirical_coverage")  # n / (n + 1) for n residuals
    min_tail_factor: float = store_as("min_tail_factor")  # the smallest result above that coverage

    def __call__(self, coverage: float) -> float:
        """Return the factor f such that mean ± f · std contains a new label with probability `coverage`."""
        student_quantile = stdtrit(self.degrees_of_freedom, (1 + coverage) / 2) * self.student_scale
        if coverage > self.max_empirical_coverage:
            return max(student_quantile, self.min_tail_factor)
        n, weight = len(self.sorted_residuals), self.empirical_quantile_weight
        empirical_quantile = np.interp(coverage * (n + 1), np.arange(1, n + 1), self.sorted_residuals)
        return (1 - weight) * student_quantile + weight * empirical_quantile
