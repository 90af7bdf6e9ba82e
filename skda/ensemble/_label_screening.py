"""Find what is not a label in ``y_target``, and labels that were left among the features."""

from dataclasses import replace

import numpy as np

from .._data.outliers import find_sentinel_labels
from .._utils.arrays import Array
from ._arguments import TargetData
from ._source.model import SourceModel

MIN_EQUAL_LABELS = 3  # distinct labels that a column must equal, to be taken for the label column
MIN_MONOTONIC_LABELS = 7  # the same for a monotonic function of them; its probability by chance is 2 / 7!
MIN_ZERO_COUNT, MIN_ZERO_FRACTION = 3, 0.25  # fewer zeros are handled as outlier labels
MIN_ZERO_DISTANCE = 3  # from 0 to the nearest other label, in units of the labels' resolution


def drop_sentinel_labels(source: SourceModel, target: TargetData) -> TargetData:
    """Return `target` with the sentinels among its labels as missing. Those of the source's labels count too."""
    if not len(target.y):
        return target

    def get_features(rows: Array) -> Array:
        return target.parsed_subsample[target.labelled_subsample_indices[rows]].to_finite_array()

    low, high = extremes = source.label_extremes
    is_inherited = np.transpose([np.isin(*pair) for pair in zip(target.y.T, source.outlier_labels.T)])
    is_sentinel = is_inherited & ((target.y < low) | (target.y > high))
    is_sentinel |= find_sentinel_labels(get_features, target.y, extremes)
    y = np.where(is_sentinel, np.nan, target.y)
    sentinel_rows, kept = target.labelled_indices[np.nonzero(is_sentinel)[0]], ~np.isnan(y).all(axis=1)
    return replace(
        target,
        labelled_subsample_indices=target.labelled_subsample_indices[kept],
        labelled_indices=target.labelled_indices[kept],
        y=y[kept],
        sample_weight=target.sample_weight[kept],
        groups=None if target.groups is None else target.groups[kept],
        sentinel_labels=list(zip(target.y[is_sentinel].tolist(), sentinel_rows.tolist())),
    )


def _compare_columns_with_labels(values: Array, y: Array) -> tuple[Array, Array]:
    """Return which columns of `values` equal the labels `y`, and which are known only where `y` is not NaN.

    The latter also equal the labels or are a monotonic function of them, as after a scaler, and are missing or
    constant in the unlabelled rows.
    """
    is_labelled, (distinct, first_rows) = ~np.isnan(y), np.unique(y[~np.isnan(y)], return_index=True)
    labelled, unlabelled = values[is_labelled], values[~is_labelled]
    steps = np.diff(labelled[first_rows], axis=0)
    matches = (abs(labelled - y[is_labelled, None]) <= 2e-7 * abs(labelled)).all(axis=0)  # float32 precision
    is_equal = matches & (len(distinct) >= MIN_EQUAL_LABELS)
    is_monotonic = ((steps > 0).all(axis=0) | (steps < 0).all(axis=0)) & (len(distinct) >= MIN_MONOTONIC_LABELS)
    is_missing = np.isnan(unlabelled).all(axis=0) & (0 < len(unlabelled) < len(y))
    is_filled = (unlabelled == unlabelled[:1]).all(axis=0) & (len(unlabelled) >= MIN_MONOTONIC_LABELS)
    return is_equal, (is_missing & (matches | is_monotonic)) | (is_filled & (is_equal | is_monotonic))


def find_label_columns(source: SourceModel, target: TargetData) -> list:
    """Return the names of the columns that equal the labels in both tables, and are known for every target row.

    Raise ValueError for any other column that holds the labels, since new rows will not have it.
    """
    values, names = target.parsed_subsample.numeric_values, target.schema.numeric_names
    is_equal, is_leaked = np.any([_compare_columns_with_labels(values, y) for y in target.subsample_labels.T], axis=0)
    leaked = [
        ("X_target", "y_target", names[column])
        for column in np.flatnonzero(is_leaked | is_equal)
        if is_leaked[column] or names[column] not in source.schema.names
    ]
    for name in (source.schema.numeric_names[column] for column in source.label_columns):
        if name not in names or np.isnan(values[:, names.index(name)]).any():
            leaked.append(("X", "y", name))
    for table_name, label_name, name in leaked:
        raise ValueError(
            f"{table_name} column {name!r} holds the labels {label_name}, which a new row will not have. Drop that "
            "column from X and X_target."
        )
    return [names[column] for column in np.flatnonzero(is_equal)]


def check_zeros_are_labels(source: SourceModel, target: TargetData) -> None:
    """Raise ValueError if many target labels are 0, which is apart from both the source's labels and the others."""
    for y, (low, high) in zip(target.y.T, source.label_extremes.T):
        y = y[~np.isnan(y)]
        n_zeros, others = np.sum(y == 0), np.unique(abs(y[y != 0]))
        if n_zeros < max(MIN_ZERO_COUNT, MIN_ZERO_FRACTION * len(y)) or low <= 0 <= high:
            continue
        if len(others) > MIN_ZERO_COUNT:
            is_apart = others[0] > MIN_ZERO_DISTANCE * np.diff(others).min()
        else:  # too few to show a resolution
            is_apart = others.min(initial=min(abs(low), abs(high))) > (high - low) / 4
        if is_apart:
            raise ValueError(
                f"y_target is 0 in {n_zeros:,} of {len(y):,} rows, but y is never 0: it ranges from {low:.4g} to "
                f"{high:.4g}. Use NaN for unlabelled rows. If the zeros are real labels, set label_range to include "
                f"them, such as label_range={(0, None) if low > 0 else (None, 0)}."
            )
