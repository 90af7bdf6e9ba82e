"""The rows of one domain, without outliers, and their cached mean and covariance. Input to the alignment methods."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._data.domains import Sample
from .._data.scaling import ScaledRows, Standardizer
from .._data.tables import compute_column_extremes
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array

OUTLIER_Z_SCORE = 6  # a row is an outlier if the absolute z-score of any of its features exceeds this
MAX_OUTLIER_FRACTION = 0.03  # outliers are dropped only if their fraction of the total weight is below this


@dataclass(frozen=True)
class DomainMoments:
    """The weighted rows of one domain, with their mean and covariance.

    `len` and the `draw_*` methods count duplicate rows once, and are invariant to the order of the rows.
    """

    sample: Sample  # the rows of positive weight, in input order
    domain_scaler: Standardizer  # the mean and standard deviation of each column within this domain
    feature_scaler: Standardizer  # applied to `rows`, `mean` and `covariance`; see `standardize_jointly`

    @classmethod
    def from_sample(cls, sample: Sample) -> Self:
        """Return the moments of `sample`, without its zero-weight rows and without outliers, which would dominate them.

        If the outliers have MAX_OUTLIER_FRACTION of the weight or more, the domain is heavy-tailed and they are kept.
        """
        moments = cls._from_all_rows(sample.drop_zero_weight_rows())
        if abs(moments.domain_scaler(moments.sample.column_extremes)).max() <= OUTLIER_Z_SCORE:
            return moments
        is_outlier = moments.rows.map(lambda Z: abs(Z).max(axis=1) > OUTLIER_Z_SCORE)
        if moments.rows.share @ is_outlier < MAX_OUTLIER_FRACTION:
            return cls._from_all_rows(moments.sample[np.flatnonzero(~is_outlier)])
        return moments

    @classmethod
    def _from_all_rows(cls, sample: Sample) -> Self:
        """Return the moments of every row of `sample`, with both scalers fitted on those rows."""
        scaler = Standardizer.fit(sample.X, sample.weight, column_extremes=sample.column_extremes)
        return cls(sample, scaler, scaler)

    def __len__(self) -> int:
        return len(self.sample.get_canonical_indices())

    @property
    def rows(self) -> ScaledRows:
        """All weighted rows, standardised by `feature_scaler` on access."""
        return ScaledRows(self.sample.X, self.sample.weight, self.feature_scaler)

    def draw_sample(self, max_rows: int, rng: np.random.Generator) -> Sample:
        """Return at most `max_rows` distinct rows in raw units, each weighted by the total weight of its duplicates.

        The weights are normalised to mean 1 over all distinct rows.
        """
        distinct_indices = self.sample.get_canonical_indices()
        distinct_row_codes = self.sample.expand_from_canonical(np.arange(len(distinct_indices))).astype(int)
        total_weight = np.bincount(distinct_row_codes, self.sample.weight)
        selected = draw_stratified_indices(len(distinct_indices), max_rows, rng)
        return replace(self.sample[distinct_indices[selected]], weight=total_weight[selected] / total_weight.mean())

    def draw_scaled_rows(self, max_rows: int, rng: np.random.Generator) -> ScaledRows:
        """Return the rows and weights of ``draw_sample(max_rows, rng)``, standardised by `feature_scaler`."""
        sample = self.draw_sample(max_rows, rng)
        return ScaledRows(sample.X, sample.weight, self.feature_scaler)

    @property
    def mean(self) -> Array:
        """The weighted mean of `rows`, of shape (n_columns,)."""
        return self.feature_scaler(self.domain_scaler.mean[None])[0]

    @cached_property
    def covariance(self) -> Array:
        """The weighted covariance matrix of `rows`. It is exactly 0 for a column that is constant in this domain."""
        columns = self.feature_scaler.columns
        centring_scaler = Standardizer(self.domain_scaler.mean[columns], np.ones(len(columns)), columns)
        inverse_scale = self.feature_scaler.inverse_scale * (self.domain_scaler.scale[columns] > 0)
        raw_covariance = ScaledRows(self.sample.X, self.sample.weight, centring_scaler).second_moment()
        return raw_covariance * np.outer(inverse_scale, inverse_scale)


def standardize_jointly(source: DomainMoments, target: DomainMoments) -> tuple[DomainMoments, DomainMoments]:
    """Return `source` and `target` with one common `feature_scaler`, which drops the columns constant over both.

    The scaler has the mean and variance of the mixture of the domains, weighted by their numbers of distinct rows.
    """
    source_scaler, target_scaler = source.domain_scaler, target.domain_scaler
    target_fraction = len(target) / (len(source) + len(target))
    mean_difference = target_scaler.mean - source_scaler.mean
    mean = source_scaler.mean + target_fraction * mean_difference
    variance = (
        (1 - target_fraction) * source_scaler.scale**2
        + target_fraction * target_scaler.scale**2
        + target_fraction * (1 - target_fraction) * mean_difference**2
    )
    extremes = compute_column_extremes(np.vstack([source.sample.column_extremes, target.sample.column_extremes]))
    joint_scaler = Standardizer.from_moments(mean, variance, np.array(extremes), drop_constant=True)
    return replace(source, feature_scaler=joint_scaler), replace(target, feature_scaler=joint_scaler)
