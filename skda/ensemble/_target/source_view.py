"""What the target stage reads of the source and of the calibrated rows, for one output. Training caches it."""

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array
from .hypernetwork.records import Tensor


class LabelScale(NamedTuple):
    """The map from labels to the values that the hypernetwork reads."""

    origin: float
    unit: float

    def standardize(self, labels: Tensor) -> Tensor:
        """Return (`labels` - origin) / unit."""
        return (labels - self.origin) / self.unit

    def restore(self, values: Tensor) -> Tensor:
        """Return the labels whose standardised values are `values`."""
        return values * self.unit + self.origin


class SourceRows(NamedTuple):
    """Values per row, as expressions or as arrays. Those in label units are on ``SourceSummary.label_scale``."""

    predictions: Tensor  # (n, 2): under the first and the second column calibration
    noise_std: Tensor
    features: Tensor  # standardised, with the target-only columns last
    source_distance: Tensor  # the log mean squared z-score of the features, under the source's scaler
    learner_deviations: Tensor = None  # (n, 3): ridge, the Gaussian process and the trees, minus the prediction
    tree_spread: Tensor = None  # the log standard deviation of the trees' predictions
    leaves: Tensor = None  # (n, n_trees): the leaf's index, over the mean node count
    trend: Tensor = None  # the part of the prediction that extrapolates a trend in time
    has_missing_value: Tensor = None  # in a column that the source always has
    new_categories: Tensor = None  # (n, n_columns) strings; "" for a category that the source has
    timestamps: Tensor = None  # in seconds
    sites: Tensor = None  # names
    site_variance_fraction: Tensor = None  # of the source's prior: 1 for a new site
    site_effects: Tensor = None  # features of the random effect that remains unknown
    site_factors: Tensor = None


class SourceSummary(NamedTuple):
    """The source's statistics of one output and of each column of ``SourceRows.features``."""

    label_scale: LabelScale
    statistics: Array  # of the labels and the residuals, each of order 1
    residual_quantiles: Array  # standardised, at QUANTILE_Z_SCORES
    r2: float
    label_range: Array  # the lowest and the highest label, standardised
    time_span: float  # in seconds
    relevance: Array  # per column, at most 1; all 1 for a user's estimator
    column_means: Array  # of the source's rows, in the units of the features
    column_stds: Array  # 0 for a column that only varies in the target
    has_second_calibration: bool = False
    has_standards: bool = False

    def append_column(self) -> SourceSummary:
        """Return the summary with one more feature column, which only the target has."""
        return self._replace(
            relevance=np.append(self.relevance, 0.0),
            column_means=np.append(self.column_means, 0.0),
            column_stds=np.append(self.column_stds, 0.0),
        )
