"""Format lists, column names and numbers for findings."""

from collections.abc import Iterable, Sequence
from typing import Any

MAX_LISTED = 5
IN_LABEL_UNITS = "in label units"


def format_list(items: Iterable[Any]) -> str:
    """Return the first MAX_LISTED `items` separated by commas, followed by the count of any others."""
    strings = list(map(str, items))
    suffix = f" and {len(strings) - MAX_LISTED:,} more" if len(strings) > MAX_LISTED else ""
    return ", ".join(strings[:MAX_LISTED]) + suffix


def format_column_names(names: Sequence[Any]) -> str:
    """Return "column 'a'" or "columns 'a', 'b'". The `names` of an array's columns are indices, without quotes."""
    listed = format_list(repr(str(name)) if isinstance(name, str) else name for name in names)
    return f"column{'' if len(names) == 1 else 's'} {listed}"


def format_number(value: Any, digits: int = 0) -> str:
    """Return `value` with `digits` significant digits. The default is 2, or 3 near 1 so that a factor is not "1"."""
    digits = digits or (3 if 0.95 < value < 1.1 else 2)
    return f"{float(f'{value:.{digits}g}'):,.10g}"
