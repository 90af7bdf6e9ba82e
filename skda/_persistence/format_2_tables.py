"""Migrate schemas, sentinel detectors and encoders to format 3, so that they parse tables as format 2 did."""

from typing import Any

import numpy as np

_repeated_digits = [
    float(digit * count + fraction)
    for digit in "789"
    for count in range(3, 11)
    for fraction in ("", "." + digit, "." + digit * 2)
]
_integer_limits = [2.0**bits - offset for bits in (15, 16, 31, 32, 63) for offset in (0, 1)]
_magnitudes = np.array([*_repeated_digits, *_integer_limits, 99, 99.9, 99.99, 999.25, 999.999, 9999.999])
KNOWN_SENTINELS = np.unique(np.concatenate([_magnitudes, -_magnitudes, [-9]]).astype(np.float32))


def migrate_schema(schema: Any) -> dict[str, Any]:
    """Return a schema that lower-cases categories, reads dates in UTC, and accepts durations in numeric columns."""
    date_indices = [schema.numeric[index] for index in schema.dates]
    value_types = {index: ["numbers", "durations"] for index in schema.numeric}
    value_types |= {index: ["dates", "dates with a time zone", "times of day"] for index in date_indices}
    value_types |= {index: ["text"] for index in schema.categorical}
    return {key: getattr(schema, key) for key in ("names", "numeric", "dates", "categorical", "is_named")} | {
        "types": value_types,
        "zones": dict.fromkeys(date_indices, "UTC"),
        "levels": {},
        "durations_as_stored": not date_indices and not schema.categorical,
    }


def migrate_sentinel_detector(detector: Any) -> dict[str, Any]:
    """Return the format 3 fields of the format 2 sentinel `detector`.

    The outlier fences are computed from each column's range. A value outside them is a missing-value sentinel if it
    is in KNOWN_SENTINELS or its magnitude is at least 1e20.
    """
    low, high = detector.low, detector.high
    margin = 3 * np.where(high > low, high - low, 10 * np.maximum(abs(high), 1))
    return {
        "below": np.where(low >= 0, np.maximum(low - margin, -98.5), low - margin),
        "above": high + margin,
        "found": detector.found,
        "spellings": KNOWN_SENTINELS,
        "huge": 1e20,
    }


def migrate_encoder(encoder: Any) -> dict[str, Any]:
    """Return a one-hot encoder without a schema, which takes each column in the type that it has."""
    return {"levels": encoder.levels, "fill": encoder.fill, "flagged": encoder.flagged, "schema": None}
