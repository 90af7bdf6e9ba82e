"""Text as files have it: dates, approximate numbers, long notes, pyarrow's string views and site identifiers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from skda import AutoTransferRegressor
from skda._data.schema import Schema

DATES = pd.Series(pd.date_range("2024-01-03", periods=30, freq="D"))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "date_format", ["%Y/%m/%d", "%Y.%m.%d %H:%M", "%Y%m%dT%H%M%S", "%a %Y-%m-%d", "%A, %Y/%m/%d", "%Y-%m-%d (%a)"]
)
def test_year_first_dates_are_read_as_dates(date_format):
    X = pd.DataFrame({"day": DATES.dt.strftime(date_format)})
    assert_array_equal(Schema.from_table(X).parse_table(X).timestamps[:, 0], DATES.astype("datetime64[s]").astype(int))


@pytest.mark.parametrize(
    "values",
    [
        *(DATES.dt.strftime(date_format) for date_format in ("%a %d/%m/%Y", "%Y%m%d", "%Y%m%d_%H%M")),
        *([f"{prefix}{index}" for index in range(30)] for prefix in ("approx. 1", "ca.", "About ")),
    ],
    ids=lambda values: values[0],
)
def test_formatted_dates_and_numbers_raise(values):
    with pytest.raises(ValueError, match="Column 'value' .* may be formatted"):
        Schema.from_table(pd.DataFrame({"value": values}))


def test_formatted_labels_raise_with_cause():
    with pytest.raises(ValueError, match="Invalid y.*thousands and decimal separators"):
        AutoTransferRegressor().fit(np.eye(3), ["3,012.31", "12.5", "1,000.00"])


def test_long_categories_stay_distinct_and_do_not_enlarge_model(rng):
    notes = np.array([f"note_{index}" for index in range(200)], object)
    notes[:40] = ["long " * 1000 + "a", "long " * 1000 + "b"] * 20
    X, y = pd.DataFrame({"x": rng.normal(size=200), "note": notes}), 1.0 * (notes == notes[0])
    model = AutoTransferRegressor().fit(X, y)
    assert model.predict(X[:2].assign(note=[notes[0].upper(), notes[1]])) == pytest.approx([1, 0], abs=0.2)
    assert len(pickle.dumps(model)) < 2 * len(pickle.dumps(model.fit(X.assign(note=X["note"].str[-50:]), y)))


def test_pyarrow_string_views_equal_polars(rng):
    X = pl.DataFrame({"x": rng.normal(size=40), "grade": ["a", "b"] * 20, "crew": ["u", "u", "v", "w"] * 10})
    X, y = X.cast({"crew": pl.Categorical}), X["x"].to_numpy() + np.arange(40) % 2
    assert pa.table(X).schema.field("grade").type == pa.string_view()
    expected, actual = (
        AutoTransferRegressor().fit(table, y, X_target=table[:9], y_target=y[:9] + 1).predict(table)
        for table in (X, pa.table(X))
    )
    assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("names", "spellings"),
    [(["001", "002", "003"], [1, 2, 3]), (["North", "East", "West "], [" north", "EAST", "West"])],
)
def test_sites_match_in_any_spelling(rng, names, spellings):
    codes, x = np.arange(60) % 3, rng.normal(size=60)
    X, respelled = (pd.DataFrame({"x": x, "site": np.array(sites)[codes]}) for sites in (names, spellings))
    y = x + 3 * codes + rng.normal(0, 0.1, 60)
    model = AutoTransferRegressor(domain_column="site").fit(X, y)
    assert_array_equal(model.predict(respelled), model.predict(X))
    expected, actual = (model.adapt(table[:12], y[:12] + 1) for table in (X, respelled))
    assert_array_equal(actual.predict(X), expected.predict(respelled))
    assert model.score(respelled, y) > 0.95


@pytest.mark.filterwarnings("error")
def test_predict_warns_of_sentinel_that_fit_did_not_see(rng):
    X = pd.DataFrame(rng.normal(10, 1, (60, 2)), columns=["flow", "heat"])
    with pytest.warns(UserWarning, match="sentinel -999"):
        model = AutoTransferRegressor().fit(X.assign(heat=X["heat"].mask(X.index < 5, -999)), X["flow"] + 1)
    model.predict(X.assign(heat=-999))
    with pytest.warns(UserWarning, match="X column 'flow' contains 999, .* treated as missing"):
        model.predict(X.assign(flow=999))
