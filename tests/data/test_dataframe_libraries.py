"""Parsing is invariant to the data frame library, and to a round trip through a CSV or Parquet file."""

import io
from dataclasses import asdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv, parquet
from sklearn.dummy import DummyRegressor

from skda import ATGPRegressor, AutoTransferRegressor, ULSIFRegressor
from skda._data.schema import Schema

START = datetime(2021, 1, 5, 3, 20, 7)


def make_column_factory(dtype, make_value):
    """Return a function from integers and a null mask to the Arrow array of `make_value` of each integer."""
    return lambda integers, is_missing: pa.array(list(map(make_value, integers.tolist())), dtype, mask=is_missing)


def make_datetime(k):
    """Return the naive datetime 97 * `k` hours after START."""
    return START + timedelta(hours=97 * k)


def make_categorical_factory(categories):
    """Return a column factory for dictionary-encoded `categories`."""
    make_strings = make_column_factory(pa.string(), lambda k: categories[k % len(categories)])
    return lambda integers, is_missing: make_strings(integers, is_missing).dictionary_encode()


INTEGER_TYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
COLUMN_FACTORIES = {
    **{name: make_column_factory(pa.type_for_alias(name), int) for name in INTEGER_TYPES},
    "float32": make_column_factory(pa.float32(), lambda k: k / 8),
    "float64": make_column_factory(pa.float64(), lambda k: k / 7),
    "decimal": make_column_factory(pa.decimal128(9, 2), lambda k: Decimal(7 * k) / 100),
    "boolean": make_column_factory(pa.bool_(), lambda k: k % 2 == 0),
    "text": make_column_factory(pa.string(), lambda k: ["Low", "Mid", "Über"][k % 3]),
    "codes": make_column_factory(pa.string(), lambda k: ["007", "012", "100"][k % 3]),
    "versions": make_categorical_factory(["3.1", "3.10", "3.2"]),
    "genes": make_categorical_factory(["AA", "Aa", "aa"]),
    "day": make_column_factory(pa.date32(), lambda k: date(2021, 1, 1) + timedelta(days=5 * k)),
    "time": make_column_factory(pa.time64("us"), lambda k: time(k % 24, k % 60)),
    **{f"timestamp_{unit}": make_column_factory(pa.timestamp(unit), make_datetime) for unit in ("s", "ms", "ns")},
    "chicago": make_column_factory(
        pa.timestamp("us", "America/Chicago"), lambda k: make_datetime(k).replace(tzinfo=UTC)
    ),
    "utc": make_column_factory(pa.timestamp("ns", "UTC"), lambda k: make_datetime(k).replace(tzinfo=UTC)),
    **{
        f"duration_{unit}": make_column_factory(pa.duration(unit), lambda k: timedelta(minutes=k))
        for unit in ("s", "us", "ns")
    },
}
NULLABLE_DTYPES = {pa.int8(): pd.Int8Dtype(), pa.uint64(): pd.UInt64Dtype(), pa.bool_(): pd.BooleanDtype()}
NULLABLE_DTYPES |= {pa.float32(): pd.Float32Dtype(), pa.string(): pd.StringDtype()}
LIBRARIES = {
    "pyarrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas, nullable": lambda table: table.to_pandas(types_mapper=NULLABLE_DTYPES.get),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


def make_table(names, seed=0, missing_fraction=0.2, n_rows=60):
    """Return an Arrow table with a float column "x" and the columns `names`, and labels that depend on the latter."""
    rng = np.random.default_rng(seed)
    integers = rng.integers(100, size=(len(names), n_rows))
    columns = {
        name: COLUMN_FACTORIES[name](values, rng.random(n_rows) < missing_fraction)
        for name, values in zip(names, integers)
    }
    return pa.table({"x": rng.normal(size=n_rows), **columns}), (integers % 3 + integers / 30).sum(axis=0)


def iter_file_round_trips(table):
    """Yield `table` after it is written to CSV or Parquet and read back, by several pairs of libraries."""
    frame, polars_frame, buffer = table.to_pandas(), pl.from_arrow(table), io.BytesIO()
    yield pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    yield pl.read_csv(frame.to_csv(index=False).encode())
    yield pd.read_parquet(io.BytesIO(frame.to_parquet()))
    parquet.write_table(table, buffer)
    yield pl.read_parquet(buffer.getvalue())
    csv.write_csv(table, buffer := io.BytesIO())
    yield csv.read_csv(io.BytesIO(buffer.getvalue()), convert_options=csv.ConvertOptions(strings_can_be_null=True))
    if not any(dtype == pl.Duration for dtype in polars_frame.dtypes):  # polars cannot write durations to CSV
        yield pl.read_csv(polars_frame.write_csv().encode(), try_parse_dates=True)


def assert_tables_equal(actual, expected):
    """Assert that the parsed tables `actual` and `expected` are equal up to rounding."""
    assert_allclose(actual.numeric_values, expected.numeric_values, rtol=1e-13)
    assert_array_equal(actual.categories, expected.categories)
    assert_array_equal(actual.timestamps, expected.timestamps)


@pytest.mark.parametrize("missing_fraction", [0, 0.3])
@pytest.mark.parametrize("name", COLUMN_FACTORIES)
def test_parse_table_invariant_to_library_and_file_format(name, missing_fraction):
    table, _ = make_table([name], missing_fraction=missing_fraction)
    schema = Schema.from_table(table)
    expected = schema.parse_table(table)
    is_missing = (
        expected.categories[:, 0] == "nan" if schema.categorical_indices else np.isnan(expected.numeric_values[:, 1])
    )
    assert_array_equal(is_missing, table[name].is_null())
    for convert in LIBRARIES.values():
        assert asdict(Schema.from_table(convert(table))) == asdict(schema)
        assert_tables_equal(schema.parse_table(convert(table)), expected)
        for row in range(5):
            assert_tables_equal(schema.parse_table(convert(table.slice(row, 1))), expected[row : row + 1])
    for reloaded in iter_file_round_trips(table):
        try:
            assert_tables_equal(schema.parse_table(reloaded), expected)
        except ValueError as error:
            assert repr(name) in str(error)
            assert name.startswith("duration") or name == "versions"  # every other type can be cast


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("missing_fraction", [0, 0.3])
def test_parse_table_casts_mixed_integer_dtypes(library, missing_fraction):
    table = make_table(INTEGER_TYPES, missing_fraction=missing_fraction)[0].drop_columns("x")
    expected = np.column_stack([column.cast(pa.float64()) for column in table.columns])
    assert_array_equal(Schema.from_table(table).parse_table(LIBRARIES[library](table)).numeric_values, expected)


@settings(max_examples=6)
@given(st.lists(st.sampled_from(sorted(COLUMN_FACTORIES)), min_size=3, max_size=8, unique=True), st.integers(0, 99))
def test_predictions_invariant_to_source_and_target_library(names, seed):
    table, y = make_table(names, seed)
    frames = [LIBRARIES[name](table) for name in ("pandas", "polars", "pyarrow")]
    results = []
    for source, target in zip(frames, frames[1:] + frames[:1]):
        model = AutoTransferRegressor().fit(source, y).adapt(target[:20], y[:20] + 1)
        results += [np.c_[model.predict(rows), model.predict_interval(rows)] for rows in frames]
    assert_allclose(results, results[:1] * len(results), rtol=1e-6, atol=1e-6)


def test_weights_invariant_to_source_and_target_library():
    (source, y), (target, _) = make_table(list(COLUMN_FACTORIES)), make_table(list(COLUMN_FACTORIES), seed=1)
    results = []
    for source_library, target_library in product(["pandas", "polars", "pyarrow"], repeat=2):
        model = ULSIFRegressor(DummyRegressor()).fit(
            LIBRARIES[source_library](source), y, X_target=LIBRARIES[target_library](target)
        )
        results.append(model.predict_weights(LIBRARIES[target_library](source)))
    assert np.ptp(results[0]) > 0.01
    assert_allclose(results, results[:1] * len(results), rtol=1e-6)


@pytest.mark.parametrize("library", LIBRARIES)
def test_numeric_estimator_casts_numeric_dtypes_and_rejects_temporal_dtypes(library):
    table, y = make_table(["uint8", "int64", "float32", "decimal", "boolean"], missing_fraction=0)
    values = np.column_stack([column.cast(pa.float64()) for column in table.columns])
    frame = LIBRARIES[library](table)
    assert_allclose(ATGPRegressor().fit(frame, y).predict(frame), ATGPRegressor().fit(values, y).predict(values))
    for name in "duration_us", "day", "chicago":
        with pytest.raises(ValueError, match=f"column '{name}' holds (durations|dates)"):
            ATGPRegressor().fit(LIBRARIES[library](make_table([name], missing_fraction=0)[0]), y)
