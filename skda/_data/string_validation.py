"""Distinguish categories from dates and measurements that are formatted as strings in a non-standard way."""

import calendar
import re
from collections import Counter
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from numbers import Real

import numpy as np

from .scalar_parsing import WEEKDAY_PATTERN, parse_scalar, to_canonical_string

MAX_INTEGER_CATEGORIES = 50  # a column of up to this many distinct integer strings is categorical
MAX_MEASUREMENT_CATEGORIES = 12  # the same for numbers with a unit, such as "250 ml"
MIN_COMPACT_DATES = 4
NUMERIC_TYPES = (Real, Decimal, date, time, timedelta)  # the types that are parsed as floats
MONTH_NAMES = "|".join([*calendar.month_name[1:], *calendar.month_abbr[1:]])
DATE_PATTERN = re.compile(
    rf"^({WEEKDAY_PATTERN},? )?\d{{1,4}}[-/. ]\d\d?[-/. ]\d{{1,4}}\b|^(19|20)\d\d[01]\d[0-3]\d\D\d\d"
    rf"|^\d\d?/\d{{4}}$|^(?=.*\d).*(?<![a-z])({MONTH_NAMES})(?![a-z])",
    re.IGNORECASE,
)
# One number, with any separators, between a sign, currency or word and a unit. The interval 20-24 does not match.
MEASUREMENT_PATTERN = re.compile(
    r"((?i:approx\w*|about|around|ca|circa|est|over|under|max|min)\b|(?P<prefix>[^\W\d]+\.? ))?"
    r"\W*\d+([.,:'\s]\d+| days? \d+)*(?P<unit>\D*|\s?[^\W\d]\D*[23])"
)
CATEGORY_HINT = "If it is categorical, give it a categorical dtype; if it is not a feature, drop it."


def check_category_values(values: list, column_reference: str, *, is_named: bool) -> None:
    """Raise ValueError unless `values`, from a column that is not all numbers or all dates, are valid categories.

    Unsupported objects, mixed types, and strings that look like dates or measurements are invalid. The message starts
    with `column_reference`. Unsupported objects raise TypeError instead if the column is not named (`is_named`).
    """
    values = [value for value in values if parse_scalar(value) is not None]
    if unsupported := [
        value for value in values if not isinstance(value, (str, bytes, Enum, np.bool_, *NUMERIC_TYPES))
    ]:
        problem = f"{column_reference} contains {type(unsupported[0]).__name__} objects"
        if not is_named:  # the wording that scikit-learn's estimator checks expect for an array
            raise TypeError(f"{problem}, but each argument must be a string, a date or a number.")
        raise ValueError(f"{problem}; expected numbers, dates or strings. Convert it to numbers. {CATEGORY_HINT}")
    if numeric_values := [value for value in values if isinstance(value, NUMERIC_TYPES)]:
        other_value = next((value for value in values if type(value) is not type(numeric_values[0])), values[-1])
        raise ValueError(
            f"{column_reference} mixes types, such as {numeric_values[0]!r} and {other_value!r}. "
            f"Convert it to plain numbers or to dates of one type, with NaN for missing values. {CATEGORY_HINT}"
        )
    strings = sorted({to_canonical_string(value).strip() for value in values})
    unparsed_strings = (string for string in strings if isinstance(parse_scalar(string), str))
    example = next(unparsed_strings, strings[0] if strings else "")
    if sum(bool(DATE_PATTERN.search(string)) for string in strings) > len(strings) / 2:
        raise ValueError(
            f"{column_reference} contains strings that may be formatted dates or numbers, such as {example!r}. "
            f"Convert it with pandas.to_datetime and its format, or to plain numbers. {CATEGORY_HINT}"
        )
    if _is_measurement_column(strings, len(values)):
        raise ValueError(
            f"{column_reference} contains strings that may be formatted numbers, such as {example!r}. "
            f"Convert it to plain numbers, with NaN for missing values. {CATEGORY_HINT}"
        )


def check_not_compact_dates(numbers: set[int], column_reference: str) -> None:
    """Raise ValueError if the distinct `numbers`, which a column has as strings, are all dates such as 20240103."""
    if len(numbers) >= MIN_COMPACT_DATES and all(isinstance(parse_scalar(f"{number}T00"), date) for number in numbers):
        raise ValueError(
            f"{column_reference} contains strings that may be formatted dates, such as '{min(numbers)}'. "
            f"Convert it with pandas.to_datetime(column, format='%Y%m%d'). {CATEGORY_HINT}"
        )


def _is_measurement_column(strings: list[str], n_rows: int) -> bool:
    """Return whether most of the distinct `strings` are numbers with the same unit, and too many to be categories.

    Numbers with a word as their prefix, as in "plant 7", must also be distinct in over half of the `n_rows`.
    """
    formats = Counter(match.group("prefix", "unit") for match in map(MEASUREMENT_PATTERN.fullmatch, strings) if match)
    for (prefix, _), count in formats.most_common(1):
        max_categories = max(MAX_INTEGER_CATEGORIES, n_rows / 2) if prefix else MAX_MEASUREMENT_CATEGORIES
        return count > len(strings) / 2 and len(strings) > max_categories
    return False
