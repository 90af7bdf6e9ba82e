"""Test whether new rows and their labels follow the distribution that a model was adapted to."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.stats import betabinom

from ..._data.tables import take_rows
from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array, Table, group_indices
from .._calibration.transform import TargetTransform
from .._graph.model import TargetModel
from .._graph.sites import split_sites
from .batch_faults import OUTLIER_RATE, is_count_excessive
from .drift import ColumnBounds, find_drifted_columns
from .formatting import format_column_names, format_list
from .reference import ReferenceDistribution

SIGNIFICANCE_LEVEL = 0.025  # of all the column tests together, and again of the label tests and of the outlier count
MAX_DRIFT_ROWS = 4000  # of the new rows, for the column tests
MIN_SITE_ROWS = 4  # a site with this many rows is also tested separately
COVERAGES = (0.9, 0.99)
MAX_EFFECTIVE_COUNT = 100  # intervals count as calibrated on at most this many labels


@dataclass(frozen=True, repr=False)
class Check:
    """The result of ``check``. Print it for one line per finding.

    Attributes
    ----------
    holds : bool
        False if a column has drifted, if too many rows are outliers, or if too many labels are outside the
        prediction intervals.
    columns : list
        The columns that have drifted.
    unfamiliar : ndarray of bool, of shape (n_rows,)
        Whether each row is an outlier among the rows seen in ``fit`` and ``adapt``.
    lines : list of str
        The findings, as text.
    outlier_scores : ndarray of shape (n_rows,)
        Each row's distance from those rows, over the threshold. ``unfamiliar`` is where it exceeds 1.
    """

    holds: bool
    columns: list
    unfamiliar: Array
    lines: list[str]
    outlier_scores: Array

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def _test_coverage(n_residuals: float, is_outside: Array, significance_level: float) -> tuple[bool, str]:
    """Return whether the miss counts pass a beta-binomial test, and a message with the result.

    `is_outside` has shape (n_labels, 2): whether each label is outside its interval at each of the COVERAGES.
    """
    count, coverages, misses = (
        min(n_residuals, MAX_EFFECTIVE_COUNT),
        np.array(COVERAGES),
        is_outside.sum(axis=0),
    )
    p_values = betabinom.sf(misses - 1, len(is_outside), count * (1 - coverages) + 0.1, count * coverages)
    passes = bool(p_values.min() > significance_level)
    verdict = "as expected" if passes else "which is too many; adapt again with these labels"
    return passes, f"{misses[0]:,} of {len(is_outside):,} labels are outside the 90% prediction intervals, {verdict}."


def _iterate_subsets(sites: Array) -> Iterator[tuple[str, Array, float]]:
    """Yield (line prefix, row indices, significance level) for all rows, then for each large enough site."""
    yield "", np.arange(len(sites)), SIGNIFICANCE_LEVEL
    names, site_rows = group_indices(sites)
    for name, rows in zip(names, site_rows):
        if len(names) > 1 and len(rows) >= MIN_SITE_ROWS:
            yield f"Site {name}: ", rows, SIGNIFICANCE_LEVEL / len(names)


def _test_labels(model: TargetModel, X: Table, y: Array, sites: Array) -> Iterator[tuple[bool, str]]:
    """Yield the result of `_test_coverage` for each output that has labels in `y`, and for each site that fails it."""
    low, high = np.stack([model.predict_interval(X, coverage) for coverage in COVERAGES], axis=3).swapaxes(0, 1)
    is_outside, n_outputs = (y[..., None] < low) | (y[..., None] > high), y.shape[1]
    for output in range(n_outputs):
        labelled, output_prefix = np.flatnonzero(~np.isnan(y[:, output])), f"Output {output}: " if n_outputs > 1 else ""
        for site_prefix, rows, significance_level in _iterate_subsets(sites[labelled]) if len(labelled) else []:
            n_residuals = model.get_residual_count(output)
            passes, line = _test_coverage(
                n_residuals, is_outside[labelled[rows], output], significance_level / n_outputs
            )
            if not passes or not site_prefix:
                yield passes, site_prefix + output_prefix + line


def check_batch(
    model: TargetModel, transform: TargetTransform, reference: ReferenceDistribution, X: Table, y: Array
) -> Check:
    """Test the rows `X` for drift and outliers against `reference`, and the non-NaN labels `y` against `model`."""
    inputs = model.column_map(take_rows(X, make_stride_slice(X.shape[0], MAX_DRIFT_ROWS)))._replace(table=None)
    bounds, lines = ColumnBounds.from_reference(reference, transform), []
    drifted: list = []
    for prefix, rows, level in _iterate_subsets(inputs.sites):
        for names, description in find_drifted_columns(inputs.take_rows(rows), reference, bounds, transform, level):
            if names := [name for name in names if name not in drifted]:
                drifted += names
                lines.append(f"{prefix}X_new {format_column_names(names)}: {description}.")
    lines = lines or ["No column has drifted."]
    scores = model.map_table(lambda block: reference.score_rows(block, transform), X)
    sites = split_sites(X, model.column_map.site_column, model.column_map.site_map)[1]
    has_many_outliers = any(
        is_count_excessive(np.sum(scores[rows] > 1), len(rows), OUTLIER_RATE, reference.n_rows, level / 2).item()
        for _, rows, level in _iterate_subsets(sites)
    )
    if outliers := np.flatnonzero(scores > 1).tolist():
        verdict = ", which is too many" if has_many_outliers else ""
        lines.append(f"{len(outliers):,} of {len(y):,} rows are outliers{verdict}: {format_list(outliers)}.")
    labelled = np.flatnonzero(~np.isnan(y).all(axis=1))
    label_tests = (
        list(_test_labels(model, take_rows(X, labelled), y[labelled], sites[labelled])) if len(labelled) else []
    )
    holds = not drifted and not has_many_outliers and all(passes for passes, _ in label_tests)
    return Check(holds, drifted, scores > 1, lines + [line for _, line in label_tests], scores)
