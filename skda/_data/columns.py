"""Infer the type of one column of a raw table, and parse it. A column is a narwhals series or any sequence."""

from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import narwhals.stable.v2 as nw
import numpy as np

from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, Table
from .scalar_parsing import (
    DATE,
    DURATION,
    NUMBER,
    TEXT,
    ZONED_DATE,
    get_value_type,
    parse_scalar,
    to_canonical_string,
    to_local_and_utc,
)
from .string_validation import MAX_INTEGER_CATEGORIES, check_category_values, check_not_compact_dates
from .tables import as_frame, is_frame

SECOND = np.timedelta64(1, "s")
MAX_CHECKED_ROWS = 1000  # rows of a text column that are passed to `check_category_values`


class NumericColumn(NamedTuple):
    """A column as floats, with NaN for missing values. Dates are seconds since 1970; durations and times, seconds."""

    local_values: Array  # dates are in local time
    utc_values: Array  # dates that have a time zone are in UTC; all other values equal `local_values`
    type_examples: dict[str, Any]  # a raw value for each value type in the column; None if the dtype gives the type


def get_column(X: Table, index: int) -> Any:
    """Return column `index` of `X`: a narwhals series if `X` is a data frame, and an array otherwise."""
    return as_frame(X)[:, index] if is_frame(X) else X[:, index]


def format_column_reference(name: Any) -> str:
    """Return the phrase that starts an error message about the column `name`, which is None if it is unknown."""
    return "A column of X or X_target" if name is None else f"Column {name!r} of X or X_target"


def _to_list(column: Any) -> list:
    """Return the values of `column` as Python objects. NumPy's dates and durations stay NumPy scalars."""
    if isinstance(column, nw.Series):
        return column.to_list()
    values = np.asarray(column, object if isinstance(column, list) else None)
    return list(values) if values.dtype.kind in "mM" else values.tolist()


def factorize_column(column: Any) -> tuple[list, Array]:
    """Return the distinct values of `column` in order of appearance, and each row's index into them."""
    values, code_by_value = _to_list(column), dict[Any, int]()
    try:
        codes = [code_by_value.setdefault(value, len(code_by_value)) for value in values]
    except TypeError:  # unhashable values, such as lists
        return factorize_column(list(map(str, values)))
    return list(code_by_value), np.array(codes, int)


def _get_type_from_dtype(column: Any) -> str | None:
    """Return the value type that the dtype of `column` implies, or None if the values must be inspected."""
    if not isinstance(column, nw.Series):
        return {"m": DURATION, "M": DATE, **dict.fromkeys("fiub", NUMBER)}.get(np.asarray(column).dtype.kind)
    dtype = column.dtype
    if dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean:
        return NUMBER
    if isinstance(dtype, nw.Datetime):
        return ZONED_DATE if dtype.time_zone else DATE
    return DATE if dtype == nw.Date else DURATION if dtype == nw.Duration else None


def infer_column_type(column: Any, *, strict: bool = True) -> str:
    """Return the value type of `column`. It is TEXT for a categorical column, including one of few integer strings.

    With `strict`, mixed types and text that may be formatted dates or measurements raise an error instead.
    """
    if isinstance(column.dtype, nw.Categorical | nw.Enum):
        return TEXT
    if value_type := _get_type_from_dtype(column):
        return value_type
    raw_values = factorize_column(column)[0]
    values = [value for value in map(parse_scalar, raw_values) if value is not None]
    value_types = set(map(get_value_type, values)) or {NUMBER}
    if len(value_types) > 1 or TEXT in value_types:
        if strict:
            name = getattr(column, "name", None)
            subsample = _to_list(column[make_stride_slice(len(column), MAX_CHECKED_ROWS)])
            check_category_values(subsample, format_column_reference(name), is_named=name is not None)
        return TEXT
    has_strings = any(isinstance(value, str) and parse_scalar(value) is not None for value in raw_values)
    are_integers = all(isinstance(value, float) and value.is_integer() for value in values)
    if not has_strings or not are_integers or len(set(values)) > MAX_INTEGER_CATEGORIES:
        return value_types.pop()
    if strict:
        numbers = {int(value) for value in values if isinstance(value, float)}
        check_not_compact_dates(numbers, format_column_reference(getattr(column, "name", None)))
    return TEXT


def is_categorical(column: Any) -> bool:
    """Return whether `infer_column_type`, in strict mode, classifies `column` as categorical."""
    return infer_column_type(column) == TEXT


def get_time_zone(column: Any) -> str:
    """Return the IANA name of the time zone of the dates in `column`; "" for none, several, or only UTC offsets."""
    if isinstance(column.dtype, nw.Datetime):
        names = {str(column.dtype.time_zone)}
    else:
        names = {str(value.tzinfo) for value in map(parse_scalar, _to_list(column)) if isinstance(value, datetime)}
    try:
        return ZoneInfo(names.pop()).key if len(names) == 1 else ""
    except ZoneInfoNotFoundError, ValueError:
        return ""


def contains_strings(column: Any) -> bool:
    """Return whether any value of `column` is a ``str``."""
    return _get_type_from_dtype(column) is None and any(isinstance(value, str) for value in _to_list(column))


def parse_numeric_column(column: Any, time_zone: str = "") -> NumericColumn:
    """Return `column` as floats. Text that is not a number, date or time gives NaN, and an entry in `type_examples`.

    The local time of a time-zone-aware date is that of `time_zone`, or that of the date itself if `time_zone` is "".
    """
    value_type = _get_type_from_dtype(column)
    if value_type is None:
        return _parse_values(_to_list(column), time_zone)
    if value_type == ZONED_DATE:
        local_dates = column.dt.convert_time_zone(time_zone) if time_zone else column
        local_values = _cast_to_floats(local_dates.dt.replace_time_zone(None), DATE)
        utc_values = _cast_to_floats(column.dt.convert_time_zone("UTC").dt.replace_time_zone(None), DATE)
    else:
        local_values = utc_values = _cast_to_floats(column, value_type)
    return NumericColumn(local_values, utc_values, {} if np.isnan(local_values).all() else {value_type: None})


def _cast_to_floats(column: Any, value_type: str) -> Array:
    """Return `column`, whose dtype has the `value_type` NUMBER, DATE or DURATION, as floats. Time is in seconds."""
    if value_type == NUMBER:
        return np.asarray(column.cast(nw.Float64).to_numpy() if isinstance(column, nw.Series) else column, float)
    values = np.asarray(column.to_numpy() if isinstance(column, nw.Series) else column)
    if values.dtype.kind not in "mM":  # for example a pandas column with an Arrow dtype
        return _parse_values(_to_list(column), "").local_values
    if value_type == DATE:  # in microseconds, so that rounding is independent of the column's resolution
        values = values.astype("datetime64[us]") - np.datetime64(0, "us")
    return values / SECOND


def _parse_values(raw_values: list, time_zone: str) -> NumericColumn:
    """Return the result of `parse_numeric_column` for a list of `raw_values`, which are parsed one at a time."""
    values = list(map(parse_scalar, raw_values))
    local_values, utc_values = np.array([to_local_and_utc(value, time_zone) for value in values]).reshape(-1, 2).T
    type_examples = {get_value_type(value): raw for value, raw in zip(values, raw_values) if value is not None}
    return NumericColumn(local_values, utc_values, type_examples)


def to_float_array(column: Any) -> Array:
    """Return `column` as floats, with dates in UTC seconds since 1970. Raises ValueError for text or infinity."""
    _, values, type_examples = parse_numeric_column(column)
    column_reference = format_column_reference(getattr(column, "name", None))
    if TEXT in type_examples:
        raise ValueError(
            f"{column_reference} contains the text {type_examples[TEXT]!r}; expected numbers or ISO 8601 dates. "
            "Convert it, with NaN for missing values."
        )
    if np.isinf(values).any():
        raise ValueError(f"{column_reference} contains infinity; expected finite numbers. Use NaN for missing values.")
    return values


def to_string_array(column: Any) -> Array:
    """Return the array of `to_canonical_string` of each value in `column`."""
    values, codes = factorize_column(column)
    return np.array(list(map(to_canonical_string, values)), str)[codes]
