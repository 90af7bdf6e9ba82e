"""Match the values of a categorical column to the categories seen in ``fit``, regardless of their formatting."""

from hashlib import blake2b
from typing import Any

import numpy as np

from .._utils.arrays import Array
from .columns import factorize_column
from .scalar_parsing import MISSING_CATEGORY, TEXT, get_value_type, make_category_key, parse_scalar, to_canonical_string

# Maps each key from `make_category_key` to the category seen in ``fit``, or to None if several had that key.
type CategoryMap = dict[str, str | None]


def _to_stripped_string(value: Any) -> str:
    """Return the canonical string of `value` without surrounding whitespace; MISSING_CATEGORY if it is blank."""
    return to_canonical_string(to_canonical_string(value).strip())


def _abbreviate_string(text: str, max_length: int) -> str:
    """Return `text` if it has at most `max_length` characters, and otherwise its start followed by its hash."""
    if len(text) <= max_length:
        return text
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).hexdigest()
    return text[: max_length - len(digest)] + digest


def build_category_map(column: Any) -> tuple[CategoryMap, list[str]]:
    """Return the `CategoryMap` of `column`, and the value types that the column may have in later tables.

    Those are TEXT and each type that a category parses as: the category "007" may later be the number 7.
    """
    category_map: CategoryMap = {}
    value_types = {TEXT}
    for category in sorted(set(map(_to_stripped_string, factorize_column(column)[0])) - {MISSING_CATEGORY}):
        key, value_type = make_category_key(category)
        category_map[key] = None if key in category_map else category
        value_types.add(value_type)
    return category_map, sorted(value_types)


def match_categories(
    column: Any, category_map: CategoryMap, column_reference: str, max_length: int | None = None
) -> tuple[Array, dict[str, Any]]:
    """Return each row's category as `category_map` writes it, and an example of each non-text type in `column`.

    A category of over `max_length` characters is abbreviated, since an array of strings has the width of its longest.
    Raises ValueError, naming `column_reference`, for a non-text value that matches several categories.
    """
    values, codes = factorize_column(column)
    strings = list(map(_to_stripped_string, values))
    keys = [make_category_key(string)[0] for string in strings]
    type_examples = {}
    for value, string, key in zip(values, strings, keys):
        if string == MISSING_CATEGORY or isinstance(value, str):
            continue
        if (value_type := get_value_type(parse_scalar(value))) != TEXT:
            type_examples[value_type] = value
            if key in category_map and category_map[key] is None:
                raise ValueError(
                    f"{column_reference} held text in fit, and now holds {value_type}: {value!r} matches several "
                    "categories. Read the column as strings."
                )
    # An unseen category is represented by its key, unless some known categories differ only in their formatting.
    has_unseen = not all(key in category_map for key in keys)
    fallbacks = strings if has_unseen and None in category_map.values() else keys
    categories = [category_map.get(key, fallback) or string for string, key, fallback in zip(strings, keys, fallbacks)]
    if max_length:
        categories = [_abbreviate_string(category, max_length) for category in categories]
    return np.array(categories, str)[codes], type_examples


def to_lower_case_categories(column: Any) -> Array:
    """Return each value of `column` as a stripped, lower-case string: its category if there is no `CategoryMap`."""
    values, codes = factorize_column(column)
    return np.array([_to_stripped_string(value).lower() for value in values], str)[codes]
