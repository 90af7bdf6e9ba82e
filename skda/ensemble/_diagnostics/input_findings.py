"""The findings on the input tables: what differs between the domains, and what was done about it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ..._data.column_matching import parse_spectral_axis
from ..._data.columns import get_column, to_string_array
from ..._data.tables import take_rows
from ..._utils.arrays import Array
from .._arguments import TargetData
from .._calibration.calibrate import CalibrationResult
from .._calibration.column_calibration import ColumnCalibration
from .._calibration.spectra import SpectralCorrection
from .._source.model import SourceModel
from .._target.result import TargetFit
from .formatting import IN_LABEL_UNITS, MAX_LISTED, format_column_names, format_list, format_number
from .report import Finding

WARNING_KINDS = {"units", "gap code", "broken sensor", "missing", "label units", "label column"}  # also a warning
MIN_COMMON_FRACTION, MIN_COMMON_ROWS = 0.1, 5  # of the target's rows, for a category without labels to be reported
IMPUTED = "imputed from the other columns"


def _group_by_key(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[Any, list]]:
    """Return each distinct key of the (key, value) `pairs` with its values, in order of first occurrence."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return list(groups.items())


def _describe_sentinels(detected: Iterable[tuple[int, float]], names: list, table_name: str) -> Iterator[Finding]:
    """Yield one finding per distinct value among the (column index, sentinel) pairs `detected`."""
    for value, columns in _group_by_key((value, names[column]) for column, value in detected):
        text = f"{table_name} {format_column_names(columns)}: the sentinel {value:.10g} was treated as missing."
        yield Finding("gap code", text, columns)


def describe_source(source: SourceModel) -> Iterator[Finding]:
    """Yield the findings on the sentinels in X and on the rows that were dropped for their labels."""
    yield from _describe_sentinels(source.sentinel_detector.detected, source.schema.numeric_names, "X")
    if rows := source.outlier_indices.tolist():
        values = format_list(f"{value:.10g}" for value in np.unique(source.outlier_labels))
        text = f"y contains the sentinel or outlier {values}, unexplained by X; rows {format_list(rows)} were dropped."
        yield Finding("gap code", text, rows=rows)


def describe_target_inputs(
    source: SourceModel, target: TargetData, calibration: CalibrationResult, fit: TargetFit
) -> Iterator[Finding]:
    """Yield the findings on the columns and the rows of the target."""
    yield from _describe_column_matching(source, target, calibration)
    yield from _describe_spectral_correction(target, calibration.spectral_correction)
    yield from _describe_unseen_categories(source, target, calibration)
    yield from _describe_missing_values(source, calibration)
    if calibration.transfer_errors is None:
        yield from _describe_faults(source, calibration)
    else:
        rmse = format_list(map(format_number, np.sqrt(np.mean(calibration.transfer_errors**2, axis=0))))
        count = len(calibration.transfer_errors)
        text = f"Calibration transfer with {count} standards adds an RMSE of about {rmse} {IN_LABEL_UNITS}."
        yield Finding("standards", text)
    for value, rows in _group_by_key(target.sentinel_labels):
        text = f"y_target contains the sentinel {value:.10g}; rows {format_list(rows)} were treated as unlabelled."
        yield Finding("gap code", text, rows=rows)
    if columns := list(target.label_columns):
        text = f"X_target {format_column_names(columns)} equals y_target. Drop it, unless new rows will have it too."
        yield Finding("label column", text, columns)
    yield from _describe_dependent_rows(target, fit)
    yield from _describe_outlier_rows(source, target, calibration)
    yield from _describe_unlabelled_categories(target)


def _describe_column_matching(
    source: SourceModel, target: TargetData, calibration: CalibrationResult
) -> Iterator[Finding]:
    """Yield the findings on an interpolated spectral grid, or on the columns that only one domain has."""
    if calibration.is_interpolated:
        n_target, n_source = (len(parse_spectral_axis(schema)) for schema in (target.schema, source.schema))
        n_outside = (calibration.transforms[0].column_map.numeric_indices < 0).sum()
        suffix = f"; the {n_outside} outside its range were imputed" if n_outside else ""
        yield Finding("grid", f"The {n_target} channels of X_target were interpolated to the {n_source} of X{suffix}.")
    elif target.schema.names != source.schema.names:
        if absent := [name for name in source.schema.names if name not in target.schema.names]:
            yield Finding("missing", f"X_target lacks {format_column_names(absent)}: {IMPUTED}.", absent)
        if extra := [name for name in target.schema.names if name not in source.schema.names]:
            text = f"Only X_target has {format_column_names(extra)}: its effect is fitted on the target labels."
            yield Finding("new column", text, extra)


def _describe_spectral_correction(target: TargetData, correction: SpectralCorrection) -> Iterator[Finding]:
    """Yield the findings on a conversion of the target's intensities and on a shift of its spectral axis."""
    texts = [f"The spectra of X_target were converted from {correction.conversion}."] if correction.conversion else []
    if shift := correction.axis_shift:
        texts.append(
            f"The channels of X_target lie {format_number(abs(shift), 3)} {'above' if shift > 0 else 'below'} the "
            "positions in their names, relative to X; the spectra were resampled."
        )
    for text in texts:
        names = target.schema.numeric_names
        yield Finding("units", text, [names[column] for column in parse_spectral_axis(target.schema)])


def _quote_categories(target: TargetData, name: Any, rows: Array) -> str:
    """Return the values of the column `name` in the subsample's `rows`, as the user wrote them."""
    originals = to_string_array(get_column(take_rows(target.subsample, rows), target.schema.names.index(name)))
    return format_list(repr(value.strip()) for value in originals.tolist())


def _describe_unlabelled_categories(target: TargetData) -> Iterator[Finding]:
    """Yield one finding per categorical column with common values that none of the labelled rows has."""
    for name, values in zip(target.schema.categorical_names, target.parsed_subsample.categories.T):
        categories, first_rows, counts = np.unique(values, return_index=True, return_counts=True)
        is_listed = counts >= max(MIN_COMMON_FRACTION * len(values), MIN_COMMON_ROWS)
        is_listed &= ~np.isin(categories, values[target.labelled_subsample_indices])
        if len(target.y) and is_listed.any():
            text = (
                f"X_target {format_column_names([name])} has no label for "
                f"{_quote_categories(target, name, first_rows[is_listed])}, which "
                f"{counts[is_listed].sum() / len(values):.0%} of its rows have. Label some of those rows."
            )
            yield Finding("unlabelled category", text, [name])


def _describe_outlier_rows(
    source: SourceModel, target: TargetData, calibration: CalibrationResult
) -> Iterator[Finding]:
    """Yield the finding on the rows that have a value far from those of both domains."""
    if rows := target.subsample_indices[calibration.is_outlier.any(axis=1)].tolist():
        names = [source.schema.numeric_names[column] for column in np.flatnonzero(calibration.is_outlier.any(axis=0))]
        text = (
            f"X_target has extreme values in {format_column_names(names)}, in row{'s' * (len(rows) > 1)} "
            f"{format_list(rows)}. The expected RMSE does not apply to such rows."
        )
        yield Finding("outlier rows", text, names, rows)


def _describe_unseen_categories(
    source: SourceModel, target: TargetData, calibration: CalibrationResult
) -> Iterator[Finding]:
    """Yield one finding per categorical column with values that the source lacks, quoted as the user wrote them."""
    columns = zip(source.schema.categorical_names, source.known_categories, calibration.inputs.categories.T)
    for name, known, values in columns:
        categories, first_rows = np.unique(values, return_index=True)
        if name in target.schema.names and len(rows := first_rows[~np.isin(categories, known)]):
            listed = _quote_categories(target, name, rows)
            yield Finding(
                "new level", f"X_target {format_column_names([name])} has categories that X lacks: {listed}.", [name]
            )


def _describe_missing_values(source: SourceModel, calibration: CalibrationResult) -> Iterator[Finding]:
    """Yield the findings on target columns that are empty, contain sentinels, or are stuck at one value."""
    column_map, raw_values = calibration.transforms[0].column_map, calibration.inputs.raw_values
    is_empty = (calibration.column_stats.non_missing_count == 0) & (column_map.numeric_indices >= 0)
    is_empty &= source.column_stats.non_missing_count > 0
    if empty := [name for name, flag in zip(source.schema.numeric_names, is_empty) if flag]:
        yield Finding("missing", f"X_target has only missing values in {format_column_names(empty)}: {IMPUTED}.", empty)
    columns, rows = np.nonzero(column_map.sentinel_detector.find_sentinels(raw_values).T)
    detected, names = (
        dict.fromkeys(zip(columns.tolist(), raw_values[rows, columns].tolist())),
        column_map.schema.numeric_names,
    )
    yield from _describe_sentinels(
        (pair for pair in detected if pair not in calibration.stuck_values), names, "X_target"
    )
    for column, value in calibration.stuck_values:
        text = f"X_target {format_column_names([names[column]])} is stuck at {value:.10g}: that value was {IMPUTED}."
        yield Finding("broken sensor", text, [names[column]])


def _format_unit_change(faults: ColumnCalibration, column: np.integer) -> str:
    """Return the phrase that relates the target's values of `column` to the source's."""
    scale, offset = faults.scale[column], faults.offset[column]
    if offset or scale < 0:
        return f"{format_number(scale)} times those of X" + (f" plus {format_number(offset)}" if offset else "")
    return f"{format_number(max(scale, 1 / scale))} times {'higher' if scale > 1 else 'lower'} than in X"


def _describe_faults(source: SourceModel, calibration: CalibrationResult) -> Iterator[Finding]:
    """Yield the findings on columns that were rescaled, and on those that were dropped as faulty."""
    faults, names = calibration.fault_calibration, source.schema.numeric_names
    faulty = np.flatnonzero(np.isnan(faults.scale))
    rescaled = np.setdiff1d(faults.changed_columns, faulty)
    unit_changes = _group_by_key((_format_unit_change(faults, column), names[column]) for column in rescaled)
    for change, columns in unit_changes[:MAX_LISTED]:
        text = f"X_target {format_column_names(columns)}: values are about {change}, and were rescaled."
        yield Finding("units", text, columns)
    if others := [name for _, columns in unit_changes[MAX_LISTED:] for name in columns]:
        yield Finding("units", f"X_target {format_column_names(others)}: values were rescaled too.", others)
    for varies, columns in _group_by_key(
        (calibration.column_stats.std[column] > 0, names[column]) for column in faulty
    ):
        text = f"values are {'only noise' if varies else 'constant'}, and were {IMPUTED}."
        yield Finding("broken sensor", f"X_target {format_column_names(columns)}: {text}", columns)


def _describe_dependent_rows(target: TargetData, fit: TargetFit) -> Iterator[Finding]:
    """Yield the findings on labelled rows that are replicates, form groups, or duplicate source rows."""
    n_retained = len(fit.retained_indices)
    if n_retained < len(target.y):
        text = f"The {len(target.y)} labelled rows are replicates of {n_retained} samples, and were merged."
        yield Finding("replicates", text, rows=np.setdiff1d(target.labelled_indices, fit.retained_indices).tolist())
    if fit.n_groups < n_retained:
        yield Finding("groups", f"The labelled rows form {fit.n_groups} groups, so errors are leave-one-group-out.")
    if rows := np.sort(fit.source_duplicate_indices).tolist():
        text = (
            f"{len(rows)} labelled rows have the features of source rows, so out-of-fold source predictions were used."
        )
        yield Finding("seen", text, rows=rows)
