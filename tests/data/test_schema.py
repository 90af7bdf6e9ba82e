"""``fit`` infers a schema, and a later table is cast to it or rejected."""

import json
from dataclasses import asdict
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyRegressor

from skda import AutoTransferRegressor, ULSIFRegressor
from skda._data.schema import Schema
from skda._persistence import format_2_tables, format_3
from skda._utils.serialization import from_dict

NAIVE_DATES = pd.date_range("2024-03-30 09:00", periods=12, freq="D")  # spans the start of daylight saving time
BERLIN, TOKYO = NAIVE_DATES.tz_localize("Europe/Berlin"), NAIVE_DATES.tz_localize("Asia/Tokyo")
DURATIONS = pd.to_timedelta(np.arange(12), "min")


def make_frame(values):
    """Return a pandas frame with `values` as its only column, "feature"."""
    return pd.DataFrame({"feature": values})


def parse_values(fit_values, new_values):
    """Return the column `new_values`, parsed with the schema of the column `fit_values`."""
    return Schema.from_table(make_frame(fit_values)).parse_table(make_frame(new_values))


def to_epoch_seconds(dates):
    """Return the POSIX timestamps of `dates`, of shape (n_dates, 1)."""
    return np.array([[date.timestamp()] for date in dates])


@pytest.mark.parametrize("n_rows", [1, 12])
@pytest.mark.parametrize(
    ("fit_values", "new_values", "pattern"),
    [
        (DURATIONS, np.arange(12), "held durations in fit, and now holds numbers.*to_timedelta"),
        (np.arange(12), DURATIONS, "held numbers in fit, and now holds durations.*plain numbers"),
        (NAIVE_DATES, BERLIN, "held dates in fit, and now holds dates with a time zone.*tz_localize"),
        (BERLIN, NAIVE_DATES, r"held dates with a time zone in fit, and now holds dates\b.*tz_localize"),
        (BERLIN.astype(str), BERLIN.tz_convert("UTC"), "held local times .* in UTC.*tz_convert"),
        (np.arange(12) / 2, ["2,5"] * 12, "held numbers in fit, and now holds text, such as '2,5'"),
        (["u", "v"], np.arange(12), "held text in fit, and now holds numbers"),
        (pd.Categorical(["3.1", "3.10"]), [3.1] * 12, "held text .* several categories"),
    ],
)
def test_type_mismatch_error_contains_both_types_and_hint(fit_values, new_values, pattern, n_rows):
    with pytest.raises(ValueError, match=f"Column 'feature' of X or X_target {pattern}"):
        parse_values(fit_values, new_values[:n_rows])


@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
def test_numeric_source_column_with_text_in_target_raises_value_error(frame_class):
    X, X_target = frame_class({"depth": [1.0, 2.0]}), frame_class({"depth": ["?"]})
    with pytest.raises(ValueError, match="Column 'depth'"):
        AutoTransferRegressor().fit(X, [1, 2], X_target=X_target, y_target=[1])


@pytest.mark.parametrize("make_table", [make_frame, lambda values: pl.from_pandas(make_frame(values))])
@pytest.mark.parametrize(
    ("source", "target"), [(DURATIONS, np.arange(12)), (NAIVE_DATES, BERLIN), (np.arange(12), NAIVE_DATES)]
)
def test_reweighter_type_mismatch_raises_value_error(make_table, source, target):
    with pytest.raises(ValueError, match="Column 'feature'"):
        ULSIFRegressor(DummyRegressor()).fit(make_table(source), np.arange(12), X_target=make_table(target))
    model = ULSIFRegressor(DummyRegressor()).fit(make_table(source), np.arange(12), X_target=make_table(source))
    with pytest.raises(ValueError, match="Column 'feature'"):
        model.predict_weights(make_table(target))


@pytest.mark.parametrize(
    "convert", [lambda dates: dates, lambda dates: dates.astype(str), lambda dates: dates.astype(object)]
)
def test_parse_table_returns_local_time_per_domain_and_utc_timestamps(convert):
    source = Schema.from_table(make_frame(convert(BERLIN)))
    target = Schema.from_table(make_frame(convert(TOKYO)), reference=source)
    for schema, dates in (source, BERLIN), (target, TOKYO):
        parsed = schema.parse_table(make_frame(convert(dates)))
        assert_array_equal(parsed.numeric_values, to_epoch_seconds(NAIVE_DATES))
        assert_array_equal(parsed.timestamps, to_epoch_seconds(dates))


def test_parse_table_converts_dates_to_schema_time_zone():
    expected = to_epoch_seconds(NAIVE_DATES)
    assert_array_equal(parse_values(BERLIN, BERLIN.tz_convert("Asia/Tokyo")).numeric_values, expected)
    utc_frame = make_frame(BERLIN.tz_convert("UTC"))
    schema = Schema.from_table(utc_frame, reference=Schema.from_table(make_frame(BERLIN)))
    assert_array_equal(schema.parse_table(utc_frame).numeric_values, expected)


def test_schema_fields_are_json_serializable():
    table = pd.DataFrame({"x": np.arange(12), "date": BERLIN, "duration": DURATIONS, "gene": ["Aa", "aa"] * 6})
    fields = asdict(Schema.from_table(table))
    assert json.dumps(fields)
    assert asdict(Schema(**fields)) == asdict(Schema.from_table(table))


def test_schema_migrated_from_format_2_uses_utc_and_lower_case():
    table = pd.DataFrame({"date": BERLIN, "gene": ["Aa ", "007", True] * 4, "duration": DURATIONS})
    state = SimpleNamespace(names=list(table), numeric=[0, 2], dates=[0], categorical=[1], is_named=True)
    migrated = from_dict(Schema, format_3.migrate_schema(format_2_tables.migrate_schema(state)))
    for schema in migrated, Schema.from_table(table, reference=migrated):
        parsed = schema.parse_table(table)
        assert_array_equal(parsed.numeric_values, np.c_[to_epoch_seconds(BERLIN), 60 * np.arange(12)])
        assert parsed.categories[:3, 0].tolist() == ["aa", "007", "true"]
