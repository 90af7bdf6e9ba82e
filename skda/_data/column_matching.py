"""Find the source's columns among the target's: by name, or by position on a spectral axis such as wavelength."""

import re

import numpy as np

from .._utils.arrays import Array
from .schema import Schema
from .validation import diff_column_names

MIN_CHANNELS = 10  # fewer numeric column names are not treated as an axis
CHANNEL_NAME = re.compile(r"(\D*)(\d+(?:\.\d+)?)(\D*|\s*cm\^?-1\)?)")  # a prefix, a position and a suffix
MIN_SHARED_FRACTION = 0.75  # two axes are one grid if they share this fraction of the positions where they overlap


def parse_spectral_axis(schema: Schema) -> dict[int, float]:
    """Return the axis position, by numeric column index, of columns named like "1100 nm" and "1102.5 nm".

    The names must share their prefix and suffix. The result is empty if fewer than MIN_CHANNELS do.
    """
    axes: dict[tuple, dict[int, float]] = {}
    for column, name in enumerate(schema.numeric_names):
        if match := CHANNEL_NAME.fullmatch(str(name)):
            axes.setdefault(match.group(1, 3), {})[column] = float(match[2])
    channels = max(axes.values(), key=len, default={})
    return channels if len(channels) >= MIN_CHANNELS else {}


def has_different_grids(source: Schema, target: Schema) -> bool:
    """Return whether the columns of `source` and `target` are two grids on one axis, which cannot match by name."""
    if set(source.names) == set(target.names):
        return False
    source_axis, target_axis = parse_spectral_axis(source), parse_spectral_axis(target)
    if not source_axis or not target_axis:
        return False
    source_grid, target_grid = np.array([*source_axis.values()]), np.array([*target_axis.values()])
    positions = np.union1d(source_grid, target_grid)
    start, end = max(source_grid.min(), target_grid.min()), min(source_grid.max(), target_grid.max())
    is_shared = np.isin(positions[(positions >= start) & (positions <= end)], np.intersect1d(source_grid, target_grid))
    source_names = set(np.array(source.numeric_names, object)[[*source_axis]])
    target_names = set(np.array(target.numeric_names, object)[[*target_axis]])
    return not source_names & target_names or bool(is_shared.mean() < MIN_SHARED_FRACTION)


def find_source_column_indices(target: Schema, source: Schema, interpolate: bool) -> Array:
    """Return the index of each numeric column of `source` among those of `target`, or -1 if it is absent.

    With `interpolate`, the channels of a spectral axis get fractional indices. Raises ValueError if the tables share
    no column, or if names differ only in letter case or punctuation.
    """
    if target.names == source.names:
        return np.arange(len(source.numeric_indices))
    index_by_name = {name: index for index, name in enumerate(target.numeric_names)}
    indices = np.array([index_by_name.get(name, -1) for name in source.numeric_names], float if interpolate else int)
    if interpolate:
        source_axis = parse_spectral_axis(source)
        indices[[*source_axis]] = _interpolate_indices(parse_spectral_axis(target), np.array([*source_axis.values()]))
        return indices
    absent, extra = diff_column_names(source.names, target.names)
    extra_by_key = {_normalize_name(name): name for name in extra}
    if renames := {extra_by_key[key]: name for name in absent if (key := _normalize_name(name)) in extra_by_key}:
        raise ValueError(
            "X_target has column names that differ from those of X only in letter case or punctuation. "
            f"Rename them: {renames}."
        )
    if len(absent) == len(source.names):
        raise ValueError(
            f"X_target has none of the columns of X: expected names such as {absent[:5]}, got {extra[:5]}. Rename them."
        )
    return indices


def _interpolate_indices(target_axis: dict[int, float], source_grid: Array) -> Array:
    """Return the fractional column index on `target_axis` of each position in `source_grid`; -1 outside its range."""
    columns = np.array(sorted(target_axis, key=target_axis.__getitem__))
    target_grid = np.sort([*target_axis.values()])
    if (is_jump := abs(np.diff(columns)) > 1).any():
        first = is_jump.argmax()
        raise ValueError(
            f"The spectral columns of X_target are out of order: positions {target_grid[first]:g} and "
            f"{target_grid[first + 1]:g} are not adjacent. Sort them by position, with no other column between them."
        )
    indices = np.interp(source_grid, target_grid, columns, left=-1, right=-1)
    if np.mean(indices >= 0) < 0.25:
        raise ValueError(
            f"The spectral axis of X runs from {source_grid.min():g} to {source_grid.max():g}, and that of X_target "
            f"from {target_grid.min():g} to {target_grid.max():g}; at least 25% of the first must overlap the second. "
            "Give both axes one unit, or keep only the range that they share."
        )
    return indices


def _normalize_name(name: object) -> str:
    """Return the alphanumeric characters of the column name `name`, in lower case."""
    return "".join(filter(str.isalnum, str(name).lower()))
