"""The inputs of a prediction graph, and the map that extracts them from a target table."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from ..._data.categories import CategoryMap
from ..._data.encoding import OneHotTableEncoder
from ..._data.scalar_parsing import MISSING_CATEGORY
from ..._data.schema import ParsedTable, Schema
from ..._data.sentinels import SentinelDetector
from ..._data.tables import take_rows, to_dense
from ..._utils.arrays import Array, Table
from ..._utils.serialization import from_dict, make_stored_record, store_as
from .expression import EvaluationCache, Expression, make_input
from .sites import split_sites
from .spectra import INTENSITY_CONVERSIONS, resample_channels

BLOCK_ROWS = 384


class InputExpressions(NamedTuple):
    """The graph input for each field of `GraphInputs`, in the same order."""

    table: Expression = make_input("table")
    raw_values: Expression = make_input("raw_values")
    numeric_values: Expression = make_input("numeric_values")
    categories: Expression = make_input("categories")
    target_only_values: Expression = make_input("target_only_values")
    timestamps: Expression = make_input("timestamps")
    sites: Expression = make_input("sites")
    perturbation_signs: Expression = make_input("perturbation_signs")


INPUTS = InputExpressions()
INPUT_NAMES = [expression.arguments[0] for expression in INPUTS]


class GraphInputs(NamedTuple):
    """The values of `INPUTS` for some target rows."""

    table: Table  # the rows in the user's container, without the site column; None if no user estimator needs them
    raw_values: Array  # the target's numeric columns, unchanged
    numeric_values: Array  # the source's numeric columns, with NaN for sentinels and for absent columns
    categories: Array  # strings: the source's categorical columns, then the target-only ones
    target_only_values: Array  # the numeric columns that the source lacks, standardised
    timestamps: Array  # of shape (n_rows, 1), or (n_rows, 0) without a date column
    sites: Array  # the site name of each row; "" without a site column
    perturbation_signs: Array | None = None  # per column, the standard deviations to add to imputed values

    def take_rows(self, rows: Array | slice) -> GraphInputs:
        """Return the inputs of the selected `rows`."""
        arrays = {name: getattr(self, name)[rows] for name in self._fields[1:-1]}
        return self._replace(table=None if self.table is None else take_rows(self.table, rows), **arrays)

    def map_blocks(self, function: Callable[[GraphInputs], Array]) -> Array:
        """Return ``function(self)``, computed on BLOCK_ROWS rows at a time."""
        if len(self.numeric_values) <= BLOCK_ROWS:
            return function(self)
        starts = range(0, len(self.numeric_values), BLOCK_ROWS)
        return np.concatenate([function(self.take_rows(slice(start, start + BLOCK_ROWS))) for start in starts])

    def to_cache(self) -> EvaluationCache:
        """Return a cache that evaluates expressions of `INPUTS` on these rows."""
        return EvaluationCache(zip(INPUTS, self))  # type: ignore[arg-type]


@make_stored_record
class ColumnMap:
    """The index of each source column among the target's columns. Call it on a table to get its `GraphInputs`."""

    schema: Schema = store_as("schema")  # the target's, without the site column
    sentinel_detector: SentinelDetector = store_as("sentinel_detector")
    # Per numeric source column, an index among the target's numeric columns: -1 if absent, fractional to interpolate.
    numeric_indices: Array = store_as("numeric_indices")
    # The same for categorical columns, followed by the indices of the target-only ones.
    categorical_indices: Array = store_as("categorical_indices")
    target_only_indices: Array = store_as("target_only_indices")  # the numeric columns that the source lacks
    target_only_mean: Array = store_as("target_only_mean")
    target_only_scale: Array = store_as("target_only_scale")
    site_column: int | None = store_as("site_column", default=None)
    # A `OneHotTableEncoder` as a dict. If present, its output is the numeric values and the fields above are unused.
    encoder: dict | None = store_as("encoder", default=None)
    # With a spectral correction: the (start, stop) of the target's channels, and any key of INTENSITY_CONVERSIONS.
    channel_range: tuple[int, int] | None = store_as("channel_range", default=None)
    intensity_conversion: str | None = store_as("intensity_conversion", default=None)
    time_column: int = store_as("time_column", default=0)  # the index among the date columns of the time axis
    site_map: CategoryMap | None = store_as("site_map", default=None)  # None in a model from saved format 3 or earlier

    @classmethod
    def from_source(cls, schema: Schema, sentinel_detector: SentinelDetector, site_column: int | None) -> Self:
        """Return the identity map, for tables that have the source's `schema`."""
        indices = np.arange(len(schema.numeric_indices)), np.arange(len(schema.categorical_indices))
        return cls(schema, sentinel_detector, *indices, np.zeros(0, int), np.zeros(0), np.zeros(0), site_column)

    def __call__(self, X: Table) -> GraphInputs:
        X, sites = split_sites(X, self.site_column, self.site_map)
        if self.encoder:
            empty = np.empty((X.shape[0], 0))
            values = to_dense(from_dict(OneHotTableEncoder, self.encoder)(X)).astype(float, copy=False)
            return GraphInputs(X, values, values, empty, empty, empty, sites)
        return self.map_parsed_table(X, self.schema.parse_table(X), sites)

    def map_parsed_table(self, X: Table, parsed: ParsedTable, sites: Array | None = None) -> GraphInputs:
        """Return the inputs for the table `X`, given its `parsed` values and the site name of each row."""
        parsed = parsed.to_dense()
        values = self.sentinel_detector(parsed.numeric_values)
        scale = np.where(self.target_only_scale > 0, self.target_only_scale, np.inf)
        time_axis = slice(self.time_column, self.time_column + 1)
        has_no_time = np.isnan(values[:, self.schema.date_indices[time_axis]])
        return GraphInputs(
            table=X,
            raw_values=parsed.numeric_values,
            numeric_values=self._map_numeric_values(values),
            categories=_interpolate_columns(parsed.categories, self.categorical_indices, MISSING_CATEGORY),
            target_only_values=(values[:, self.target_only_indices] - self.target_only_mean) / scale,
            timestamps=np.where(has_no_time, np.nan, parsed.timestamps[:, time_axis]),
            sites=np.full(len(parsed), "") if sites is None else sites,
        )

    def warn_of_new_sentinels(self, inputs: GraphInputs) -> None:
        """Warn if a value of `inputs` was treated as missing, although its column had no such sentinel before."""
        if self.encoder or not (mask := self.sentinel_detector.find_sentinels(inputs.raw_values)).any():
            return
        found = set(zip(np.nonzero(mask)[1].tolist(), inputs.raw_values[mask].tolist()))
        for column, value in sorted(found - set(map(tuple, self.sentinel_detector.detected))):
            warnings.warn(
                f"X column {self.schema.numeric_names[column]!r} contains {value:.10g}, which is far outside its range "
                "in fit and is a common sentinel, so it was treated as missing. If it is missing, pass NaN. If it is a "
                "measurement, adapt to labelled rows that have such values.",
                stacklevel=2,
            )

    def _map_numeric_values(self, values: Array) -> Array:
        """Return the target's numeric `values` in the source's columns, with any spectral correction applied."""
        mapped = _interpolate_columns(values, self.numeric_indices, np.nan)
        if self.channel_range is None:
            return mapped
        start, stop = self.channel_range
        spectra, is_channel = values[:, start:stop], (start <= self.numeric_indices) & (self.numeric_indices < stop)
        if self.intensity_conversion:
            spectra = INTENSITY_CONVERSIONS[self.intensity_conversion](spectra)
        mapped = mapped.astype(float)  # a copy, since it may be the user's array
        mapped[:, is_channel] = resample_channels(spectra, self.numeric_indices[is_channel] - start)
        return mapped


def _interpolate_columns(values: Array, indices: Array, fill_value: Any) -> Array:
    """Return ``values[:, indices]``, interpolated linearly at a fractional index and `fill_value` at index -1."""
    if len(indices) == values.shape[1] and (indices == np.arange(len(indices))).all():
        return values
    padded, left = np.column_stack([values, np.full(len(values), fill_value)]), np.floor(indices).astype(int)
    if (left == indices).all():
        return padded[:, left]
    return padded[:, left] + (indices - left) * (padded[:, np.ceil(indices).astype(int)] - padded[:, left])
