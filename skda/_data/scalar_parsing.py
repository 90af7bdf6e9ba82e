"""Parse one value of a raw table, independently of the data frame library and of the file format."""

import math
import re
import unicodedata
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

# The value types. Saved schemas contain these strings, so they must not change. Error messages quote them.
NUMBER = "numbers"
DATE = "dates"
ZONED_DATE = "dates with a time zone"
DURATION = "durations"
TIME = "times of day"
TEXT = "text"

MISSING_STRINGS = {"", "nan", "NaN", "None", "<NA>", "NaT"}  # ``str`` of each library's missing values
MISSING_CATEGORY = "nan"  # the category of missing values; saved models contain it too
BOOLEAN_STRINGS = {"true": 1.0, "false": 0.0}
WEEKDAY_PATTERN = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\.?"
# Such as 2024/1/3 or 20240103T1015, with an optional weekday at either end.
YEAR_FIRST_DATE_PATTERN = re.compile(
    rf"(?:{WEEKDAY_PATTERN},? )?(?P<year>(?:1[6-9]|2[01])\d\d)"
    r"(?:(?P<separator>[-/.])(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)|(?P<compact_month>\d\d)(?P<compact_day>\d\d))"
    rf"(?P<time>[T ]\d\d[\d:.+Z-]*)?(?:,? \(?{WEEKDAY_PATTERN}\)?)?",
    re.IGNORECASE,
)
EPOCH, SECOND = datetime(1970, 1, 1), timedelta(seconds=1)

type ParsedScalar = float | datetime | timedelta | time | str | None


def parse_scalar(value: Any) -> ParsedScalar:
    """Return `value` as a float, datetime, timedelta, time or str, or None if it is missing. Strings are parsed."""
    if isinstance(value, str):
        parsed = _parse_string(value.strip())
        return _parse_year_first_date(parsed) if isinstance(parsed, str) else parsed
    if isinstance(value, np.datetime64 | np.timedelta64):
        return parse_scalar(value.astype(f"{value.dtype.kind}8[us]").item())
    if isinstance(value, float | int | np.bool_ | Decimal | Real):
        return None if math.isnan(value) else float(value)
    if isinstance(value, datetime | timedelta | time):
        return value if value == value else None
    if isinstance(value, date):
        return datetime.combine(value, time())
    return parse_scalar(value.decode(errors="replace") if isinstance(value, bytes) else str(value))


def _parse_string(text: str) -> ParsedScalar:
    """Return the missing value, number, boolean (as a float) or ISO date or time in `text`; otherwise `text` itself."""
    if text in MISSING_STRINGS:
        return None
    if "_" in text:  # ``float`` would accept it as a digit separator
        return text
    with suppress(ValueError):
        return parse_scalar(float(text))
    if text[:4].isdigit() and text[4:5] == "-":
        with suppress(ValueError):
            return datetime.fromisoformat(text + "-01" if len(text) == len("2020-03") else text)
    if text[2:3] == ":":
        with suppress(ValueError):
            # An interval such as 08:00-12:00 would parse as a time with a UTC offset.
            if (time_of_day := time.fromisoformat(text)).tzinfo is None:
                return time_of_day
    return BOOLEAN_STRINGS.get(text.lower(), text)


def _parse_year_first_date(text: str) -> datetime | str:
    """Return the date that `text` has in YEAR_FIRST_DATE_PATTERN; otherwise `text` itself."""
    if match := YEAR_FIRST_DATE_PATTERN.fullmatch(text):
        month, day = (match[name] or match[f"compact_{name}"] for name in ("month", "day"))
        with suppress(ValueError):
            return datetime.fromisoformat(f"{match['year']}-{month:0>2}-{day:0>2}{match['time'] or ''}")
    return text


def get_value_type(value: ParsedScalar) -> str:
    """Return NUMBER, DATE, ZONED_DATE, DURATION, TIME or TEXT for `value`, a non-missing result of `parse_scalar`."""
    match value:
        case float():
            return NUMBER
        case datetime():
            return DATE if value.tzinfo is None else ZONED_DATE
        case timedelta():
            return DURATION
        case time():
            return TIME
    return TEXT


def to_local_and_utc(value: ParsedScalar, time_zone: str) -> tuple[float, float]:
    """Return the parsed `value` as a float twice: with a date in local time, and in UTC. Text and None give NaN.

    Dates are seconds since 1970; durations and times of day are seconds. The local time of a time-zone-aware date is
    that of `time_zone`, or that of the date itself if `time_zone` is "".
    """
    match value:
        case float():
            return value, value
        case datetime():
            value = value.astimezone(ZoneInfo(time_zone)) if time_zone and value.tzinfo else value
            since_epoch = datetime.combine(value.date(), value.time()) - EPOCH
            return since_epoch / SECOND, (since_epoch - (value.utcoffset() or timedelta())) / SECOND
        case timedelta():
            return value / SECOND, value / SECOND
        case time():
            return to_local_and_utc(datetime.combine(EPOCH, value), "UTC")
    return math.nan, math.nan


def to_canonical_string(value: Any) -> str:
    """Return `value` as a category string: "1" for 1, 1.0 and "1", and MISSING_CATEGORY for any missing value."""
    if isinstance(value, float | np.floating) and math.isfinite(value):
        return str(int(value)) if value % 1 == 0 else f"{value:.7g}"  # the precision of float32
    return MISSING_CATEGORY if (text := str(value)) in MISSING_STRINGS else text


def make_category_key(text: str) -> tuple[str, str]:
    """Return a normalised key for the category `text`, and the value type that `text` parses as.

    The key is the same for "Low" and "low", for "007" and "7", for "2,5" and "2.5", and for "True" and "1".
    """
    text = unicodedata.normalize("NFKC", text)
    if text.isdecimal():  # it may have more digits than a float can represent
        return text.lstrip("0") or "0", NUMBER
    value = _parse_string(text.replace(",", ".").strip())  # saved models contain the keys, so they must not change
    if value is None or isinstance(value, str):
        return text.lower(), TEXT
    return to_canonical_string(value), get_value_type(value)
