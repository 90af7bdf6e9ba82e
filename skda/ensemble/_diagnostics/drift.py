"""Tests of each column of new rows against the reference distribution."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.stats import betabinom

from ..._data.sentinels import SentinelDetector
from ..._utils.arrays import Array
from .._calibration.stuck_values import find_stuck_values
from .._calibration.transform import TargetTransform
from .._graph.imputer import GaussianImputer, compute_nan_moments
from .._graph.inputs import GraphInputs
from .._graph.operations import encode_categories
from .batch_faults import (
    MAX_EFFECTIVE_ROWS,
    find_dropouts,
    find_inconsistent_columns,
    find_stuck_categories,
    is_count_excessive,
)
from .reference import N_QUANTILES, ReferenceDistribution

MIN_EFFECT_SIZE = 0.3  # the fraction of a column's values that must have changed, however significant the change is
MAX_MEAN_SHIFT = 2.5  # in standard deviations; a smaller shift is treated as a real change and not as a fault
MAX_STD_INCREASE, MAX_STD_DECREASE = 2, 6  # likewise, as factors; the rows of a short period vary little
MIN_FRACTION_AT_MIN = 0.2  # a column this often at its minimum in the source, such as rainfall, may stay there
LOWER_LIMIT_STDS = 6  # below every known value; a single row beyond it is sufficient evidence


class ColumnBounds(NamedTuple):
    """The plausible values of each numeric column, in the target's units, by the source and the reference."""

    means: Array  # of shape (2, n_columns): the reference's, and the source's
    max_std: Array  # the larger of the two
    min_std: Array
    lower_limit: Array
    upper_limit: Array
    is_often_at_min: Array
    is_used: Array  # False for a column that the model drops as a faulty sensor

    @classmethod
    def from_reference(cls, reference: ReferenceDistribution, transform: TargetTransform) -> Self:
        """Combine `reference` with the source's statistics, mapped to the target's units by `transform`."""
        stats, quantiles = transform.source.column_stats, reference.quantiles
        scale, offset = transform.calibration.scale, transform.calibration.offset

        def pad_target_only(values: Array, fill_value: float = np.nan) -> Array:
            return np.pad(values, (0, quantiles.shape[1] - len(scale)), constant_values=fill_value)

        mean, std = compute_nan_moments(quantiles[1:-1])
        source_std = pad_target_only(np.where(stats.std > 0, stats.std * abs(scale), np.nan))
        source_min = pad_target_only(np.where(scale > 0, stats.minimum * scale + offset, -np.inf))
        source_fence = pad_target_only(transform.source.sentinel_detector.upper_fence * scale + offset)
        max_std = np.fmax(std, source_std)
        return cls(
            means=np.array([mean, pad_target_only(stats.mean * scale + offset)]),
            max_std=max_std,
            min_std=np.fmin(std, source_std),
            lower_limit=np.fmin(source_min, quantiles[0]) - LOWER_LIMIT_STDS * max_std,
            upper_limit=np.fmax(source_fence, SentinelDetector.fit(quantiles, known_values_only=True).upper_fence),
            is_often_at_min=pad_target_only(stats.fraction_at_min, 0) > MIN_FRACTION_AT_MIN,
            is_used=~np.isnan(pad_target_only(scale, 1)),
        )


def _run_kuiper_test(X: Array, reference: ReferenceDistribution, significance_level: float) -> Array:
    """Return the mask of the columns of `X` that differ from `reference`. Kuiper's test detects location and scale."""
    n, m = np.maximum((~np.isnan(X)).sum(axis=0), 1), np.maximum(reference.non_missing_count, 1)
    probabilities = np.linspace(0, 1, N_QUANTILES)[:, None]
    left_cdf, cdf = (
        np.array([compare(X, quantile).sum(axis=0) for quantile in reference.quantiles]) / n
        for compare in (np.less, np.less_equal)
    )
    distance = np.maximum((left_cdf - probabilities).max(axis=0), 0) + np.maximum((probabilities - cdf).max(axis=0), 0)
    statistic = distance**2 * n * m / (n + m)
    p_value = 2 * (4 * statistic - 1) * np.exp(-2 * statistic)  # the leading term, valid for a statistic over 1
    return (distance > MIN_EFFECT_SIZE) & (statistic > 1) & (p_value < significance_level)


def _is_implausible_shift(mean: Array, bounds: ColumnBounds, imputer: GaussianImputer) -> Array:
    """Return the mask of `mean` beyond MAX_MEAN_SHIFT from both known means, also given the other columns' shifts."""
    shifts = (mean - bounds.means) / np.where(bounds.max_std > 0, bounds.max_std, np.inf)
    unexplained, shared = shifts.copy(), slice(len(imputer.mean))
    unexplained[:, shared] -= imputer.predict_from_other_columns(np.nan_to_num(shifts[:, shared]).clip(-3, 3))
    return np.fmin.reduce(abs(np.vstack([shifts, unexplained]))) > MAX_MEAN_SHIFT


def _has_more_missing_values(X: Array, reference: ReferenceDistribution, significance_level: float) -> Array:
    """Return the mask of the columns of `X` whose missing rate exceeds that of `reference`, by a beta-binomial test."""
    count, reference_count = np.isnan(X).sum(axis=0), reference.n_rows - reference.non_missing_count
    mask = count > len(X) * (MIN_EFFECT_SIZE + reference_count / reference.n_rows)
    p_values = betabinom.sf(
        count[mask] - 1, len(X), reference_count[mask] + 1, reference.non_missing_count[mask] + 1e-9
    )
    mask[mask] = p_values < significance_level
    return mask


def _find_numeric_drift(
    inputs: GraphInputs,
    reference: ReferenceDistribution,
    bounds: ColumnBounds,
    transform: TargetTransform,
    significance_level: float,
) -> dict[str, Array]:
    """Return a mask over the numeric columns of `reference` for each kind of drift, keyed by its description."""
    source, X = transform.source, np.hstack([inputs.numeric_values, inputs.target_only_values])
    (mean, std), columns = compute_nan_moments(X), np.arange(X.shape[1])
    has_dropouts = find_dropouts(inputs, reference, transform, significance_level / 4)
    differs = _run_kuiper_test(X, reference, significance_level / 2) & ~np.isnan(X).all(axis=0)
    may_be_constant = bounds.is_often_at_min & (mean < bounds.means[1]) & bool(inputs.timestamps.size)
    if transform.column_map.site_column is not None and len(np.unique(inputs.sites)) == 1:
        varies_within_site = source.column_stats.is_continuous & source.has_sites
        may_be_constant |= ~np.pad(varies_within_site, (0, inputs.target_only_values.shape[1]))
    has_collapsed = differs & (std < bounds.min_std / MAX_STD_DECREASE) & ~may_be_constant
    stuck_columns = [
        column for column, _ in find_stuck_values(inputs.numeric_values, inputs.timestamps, source.column_stats)
    ]
    is_stuck = np.isin(columns, stuck_columns) | (has_collapsed & (std == 0))
    is_outside_range = (mean < reference.quantiles[0]) | (mean > reference.quantiles[-1])
    has_shifted = differs & is_outside_range & _is_implausible_shift(mean, bounds, source.imputer)
    has_widened = differs & (std > MAX_STD_INCREASE * bounds.max_std)
    n_beyond = np.sum((bounds.lower_limit > X) | (bounds.upper_limit < X), axis=0) * (bounds.max_std > 0)
    exceeds_limits = (n_beyond > len(X) / 2) | is_count_excessive(
        n_beyond, len(X), 0, MAX_EFFECTIVE_ROWS, significance_level
    )
    has_drifted = (has_collapsed | has_shifted | has_widened | exceeds_limits) & ~is_stuck
    is_tested = bounds.is_used & ~np.isin(columns, source.schema.date_indices)
    return {
        "stuck at one value": is_stuck & is_tested,
        "the distribution has drifted; check the unit and the sensor": has_drifted & is_tested,
        "more values are 0 than before, as when a sensor drops out": np.pad(
            has_dropouts, (0, len(mean) - len(has_dropouts))
        )
        & is_tested,
        "the fraction of missing values has increased": _has_more_missing_values(X, reference, significance_level / 4)
        & bounds.is_used,
    }


def find_drifted_columns(
    inputs: GraphInputs,
    reference: ReferenceDistribution,
    bounds: ColumnBounds,
    transform: TargetTransform,
    significance_level: float,
) -> Iterator[tuple[list, str]]:
    """Yield (column names, description) for each kind of drift in `inputs`, with a Bonferroni correction."""
    column_map, known_categories = transform.column_map, transform.source.known_categories
    column_level, numeric_names = significance_level / len(column_map.schema.names), column_map.schema.numeric_names
    indices = np.concatenate([np.rint(column_map.numeric_indices).astype(int), column_map.target_only_indices])
    masks = _find_numeric_drift(inputs, reference, bounds, transform, column_level)
    if not np.any(list(masks.values())):  # one faulty column makes those that are correlated with it inconsistent too
        mask = find_inconsistent_columns(inputs, reference, transform, column_level / 2)
        masks["inconsistent with the other columns; check for a swap or an offset"] = (
            np.pad(mask, (0, len(indices) - len(mask))) & bounds.is_used
        )
    for description, mask in masks.items():
        yield [numeric_names[index] for index in np.unique(indices[mask & (indices >= 0)])], description
    n_rows = len(inputs.categories)
    if column_map.site_column is None or len(np.unique(inputs.sites)) > 1:  # a category may describe the site
        stuck = column_map.categorical_indices[list(find_stuck_categories(inputs, reference, column_level))]
        yield [column_map.schema.categorical_names[index] for index in stuck], "stuck at one category"
    for column, (index, known) in enumerate(zip(column_map.categorical_indices, reference.categories)):
        if column < len(known_categories):
            known = np.union1d(known, known_categories[column])
        n_unseen = np.sum(encode_categories(inputs.categories[:, column], known) < 0)
        if index >= 0 and n_unseen > MIN_EFFECT_SIZE * n_rows:
            singletons = reference.singleton_count[column]  # their rate is the Good-Turing estimate of the unseen rate
            if betabinom.sf(n_unseen - 1, n_rows, singletons + 1, reference.n_rows - singletons + 0.1) < column_level:
                description = f"{n_unseen:,} of {n_rows:,} rows have categories not seen in fit or adapt"
                yield [column_map.schema.categorical_names[index]], description
