"""Infer the column types of a raw table in ``fit``, and parse later tables according to them."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Table
from .._utils.serialization import make_stored_record, store_as
from .categories import CategoryMap, build_category_map, match_categories, to_lower_case_categories
from .columns import (
    NumericColumn,
    contains_strings,
    format_column_reference,
    get_column,
    get_time_zone,
    infer_column_type,
    parse_numeric_column,
)
from .scalar_parsing import DATE, DURATION, NUMBER, TEXT, TIME, ZONED_DATE
from .tables import get_column_names, has_non_numeric_columns, is_frame, list_columns, to_dense, to_numeric_array

MAX_CATEGORY_LENGTH = 64
CONVERSION_HINTS = {  # by the expected value type
    NUMBER: "Convert it to plain numbers, with NaN for missing values.",
    DATE: "Convert it to dates in local time without a time zone, as pandas.to_datetime and dt.tz_localize(None) do.",
    ZONED_DATE: "Convert it to dates in their time zone, as pandas.to_datetime and dt.tz_localize(zone) do.",
    DURATION: "Convert it to durations, as pandas.to_timedelta does.",
    TIME: "Convert it to times of day, such as 14:30:00.",
    TEXT: "Use the categories that it had in fit.",
}


@make_stored_record
class ParsedTable:
    """A table split into floats and category strings. The floats can be sparse only if none is missing."""

    # (n_rows, n_numeric), with NaN for missing values. Dates are seconds since 1970 in local time.
    numeric_values: Table = store_as("numeric_values")
    categories: Array = store_as("categories")  # (n_rows, n_categorical)
    # (n_rows, n_dates): the date columns again, in UTC. The default has no column.
    timestamps: Array = store_as("timestamps", default=None)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.timestamps is None:
            object.__setattr__(self, "timestamps", np.empty((len(self), 0)))

    def __len__(self) -> int:
        return len(self.categories)

    def __getitem__(self, rows: Array | slice) -> ParsedTable:
        return ParsedTable(self.numeric_values[rows], self.categories[rows], self.timestamps[rows])

    def to_dense(self) -> ParsedTable:
        """Return this table with `numeric_values` as a dense float64 array."""
        return replace(self, numeric_values=to_dense(self.numeric_values).astype(float, copy=False))

    def to_finite_array(self) -> Table:
        """Return a finite matrix in which two rows are equal exactly if they are equal in this table.

        It has the numeric values with the column minimum for NaN, missing-value indicators, and integer category codes.
        """
        codes = [np.unique(column, return_inverse=True)[1] for column in self.categories.T]
        if sparse.issparse(self.numeric_values):
            return self.numeric_values
        is_missing = np.isnan(self.numeric_values)
        if not codes and not is_missing.any():
            return self.numeric_values
        imputed_values = np.where(is_missing, np.nan_to_num(np.fmin.reduce(self.numeric_values)), self.numeric_values)
        return np.column_stack([imputed_values, is_missing[:, is_missing.any(axis=0)], *codes])


@make_stored_record
class Schema:
    """The name and type of each column of a table. Fields have builtin types, and dicts are keyed by column index."""

    names: list = store_as("names")
    numeric_indices: list[int] = store_as("numeric_indices")  # all non-categorical columns, including dates
    date_indices: list[int] = store_as("date_indices")  # indices into `numeric_indices`
    categorical_indices: list[int] = store_as("categorical_indices")
    has_names: bool = store_as("has_names")  # if False, `names` are the column indices
    # The value types that a column accepts. A column without an entry accepts only NUMBER.
    value_types: dict[int, list[str]] = store_as("value_types")
    # The time zone that defines local time for a column of time-zone-aware dates; "" for each value's UTC offset.
    time_zones: dict[int, str] = store_as("time_zones")
    # A categorical column without an entry is matched by its stripped, lower-case strings.
    category_maps: dict[int, CategoryMap] = store_as("category_maps")
    # If True, a data frame that NumPy converts to a numeric array is used as that array. Its durations are then in the
    # unit of the data frame library, not in seconds.
    uses_native_duration_unit: bool = store_as("uses_native_duration_unit", default=False)
    max_category_length: int | None = store_as("max_category_length", default=None)  # see `match_categories`

    @classmethod
    def from_table(cls, X: Table, reference: Schema | None = None, *, strict: bool = True) -> Self:
        """Return the schema of `X`. A column named in `reference` inherits its types and categories, not its time zone.

        Text that may be formatted dates or measurements raises ValueError if `strict`, and is categorical otherwise.
        """
        names = get_column_names(X) or list(range(X.shape[1]))
        reference = reference or cls([], [], [], [], False, {}, {}, {}, max_category_length=MAX_CATEGORY_LENGTH)
        index_by_name = {name: index for index, name in enumerate(reference.names)}
        reference_indices = {index: index_by_name[name] for index, name in enumerate(names) if name in index_by_name}
        value_types = _reindex_entries(reference.value_types, reference_indices)
        time_zones = _reindex_entries(reference.time_zones, reference_indices)
        category_maps = _reindex_entries(reference.category_maps, reference_indices)
        for index in time_zones:
            if value_types[index] == [ZONED_DATE]:
                time_zones[index] = _resolve_time_zone(get_column(X, index), time_zones[index])
        new_indices = [index for index in range(len(names)) if index not in reference_indices]
        for index in new_indices if new_indices and has_non_numeric_columns(X) else []:
            value_type = infer_column_type(column := get_column(X, index), strict=strict)
            if value_type == TEXT:
                category_maps[index], value_types[index] = build_category_map(column)
            elif value_type != NUMBER:
                value_types[index] = [value_type]
            if value_type == ZONED_DATE:
                time_zones[index] = get_time_zone(column)
        categorical_indices = sorted(index for index, types in value_types.items() if TEXT in types)
        numeric_indices = sorted(set(range(len(names))) - set(categorical_indices))
        date_indices = [
            numeric_index
            for numeric_index, index in enumerate(numeric_indices)
            if {DATE, ZONED_DATE}.intersection(value_types.get(index, []))
        ]
        return cls(
            names=names,
            numeric_indices=numeric_indices,
            date_indices=date_indices,
            categorical_indices=categorical_indices,
            has_names=is_frame(X),
            value_types=value_types,
            time_zones=time_zones,
            category_maps=category_maps,
            uses_native_duration_unit=reference.uses_native_duration_unit and not (categorical_indices or date_indices),
            max_category_length=reference.max_category_length,
        )

    @property
    def numeric_names(self) -> list:
        """The names of the non-categorical columns, in table order."""
        return [self.names[index] for index in self.numeric_indices]

    @property
    def categorical_names(self) -> list:
        """The names of the categorical columns, in table order."""
        return [self.names[index] for index in self.categorical_indices]

    def parse_table(self, X: Table) -> ParsedTable:
        """Return `X`, which has this schema's columns in this order, as a `ParsedTable`.

        Each column is cast to its type in the schema. Raises ValueError, naming the column, if that is impossible.
        """
        n_rows = X.shape[0]
        if not self.value_types or self.uses_native_duration_unit:
            values = np.asarray(X) if self.uses_native_duration_unit and is_frame(X) else to_numeric_array(X)
            if values is not None and values.dtype.kind in "fiub":
                return ParsedTable(self._check_numeric_values(values), np.empty((n_rows, 0), str))
        columns = list_columns(X)
        numeric = [self._parse_numeric_column(columns[index], index) for index in self.numeric_indices]
        categories = [self._parse_categorical_column(columns[index], index) for index in self.categorical_indices]
        local_values = np.array([column.local_values for column in numeric]).reshape(len(numeric), n_rows).T
        timestamps = [numeric[index].utc_values for index in self.date_indices]
        return ParsedTable(
            self._check_numeric_values(local_values),
            np.array(categories, str).reshape(len(categories), n_rows).T,
            np.array(timestamps).reshape(len(timestamps), n_rows).T,
        )

    def _parse_numeric_column(self, column: Any, index: int) -> NumericColumn:
        """Return `column` as floats, after checking it against the value types and time zone of column `index`."""
        time_zone = self.time_zones.get(index)
        parsed = parse_numeric_column(column, time_zone or "")
        self._check_types(parsed.type_examples, index)
        if time_zone == "" and parsed.type_examples and get_time_zone(column) == "UTC" and not contains_strings(column):
            raise ValueError(
                f"{self._format_column(index)} held local times with UTC offsets in fit, and now holds times in UTC, "
                "whose local time is unknown. Convert it to its time zone, as dt.tz_convert(zone) does."
            )
        return parsed

    def _parse_categorical_column(self, column: Any, index: int) -> Array:
        """Return the category string of each value of `column`, matched to the categories of column `index`."""
        if index not in self.category_maps:
            return to_lower_case_categories(column)
        categories, type_examples = match_categories(
            column, self.category_maps[index], self._format_column(index), self.max_category_length
        )
        self._check_types(type_examples, index)
        return categories

    def _check_types(self, type_examples: dict[str, Any], index: int) -> None:
        """Raise ValueError if `type_examples`, keyed by value type, has a type that column `index` does not accept."""
        accepted_types = self.value_types.get(index, [NUMBER])
        for actual_type, example in type_examples.items():
            if actual_type not in accepted_types:
                expected_type = TEXT if TEXT in accepted_types else accepted_types[0]
                example_clause = "" if example is None else f", such as {example!r}"
                raise ValueError(
                    f"{self._format_column(index)} held {expected_type} in fit, and now holds {actual_type}"
                    f"{example_clause}. {CONVERSION_HINTS[expected_type]}"
                )

    def _check_numeric_values(self, X: Table) -> Table:
        """Return the numeric columns `X` as floats. Raises ValueError for infinity, and for NaN if `X` is sparse."""
        if sparse.issparse(X):
            if not np.isfinite(X.data).all():
                raise ValueError(
                    "X or X_target is sparse and contains NaN or infinity; expected finite numbers. "
                    "For missing values, pass a dense table with NaN."
                )
        elif (is_infinite := np.isinf(X)).any():
            index = self.numeric_indices[is_infinite.any(axis=0).argmax()]
            raise ValueError(
                f"{self._format_column(index)} contains infinity; expected finite numbers. Use NaN for missing values."
            )
        return X if X.dtype in (np.float32, np.float64) else X.astype(float)

    def _format_column(self, index: int) -> str:
        """Return the phrase that starts an error message about column `index`."""
        return format_column_reference(self.names[index])


def _reindex_entries[T](entries: dict[int, T], old_indices: dict[int, int]) -> dict[int, T]:
    """Return `entries` keyed by new column indices. `old_indices` maps each new index to its key in `entries`."""
    return {index: entries[old_index] for index, old_index in old_indices.items() if old_index in entries}


def _resolve_time_zone(column: Any, fallback: str) -> str:
    """Return the time zone of `column`, or `fallback` if that is UTC or all values are missing.

    Files and databases convert every time zone to UTC, so UTC does not identify the local time.
    """
    time_zone = get_time_zone(column)
    return fallback if time_zone == "UTC" or not parse_numeric_column(column).type_examples else time_zone
