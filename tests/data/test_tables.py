"""Row and column operations on arrays and data frames."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from skda._data.tables import compute_column_extremes, stack_rows

GRADES = ["low", "mid", "high"]


def make_grade_frame(categories, ordered=True):
    """Return a pandas frame whose categorical column "grade" has each of `categories` once."""
    return pd.DataFrame({"grade": pd.Categorical(categories, categories, ordered)})


@pytest.mark.parametrize(("top", "bottom"), [(GRADES, GRADES[:2]), (GRADES[1:], GRADES[:2]), (GRADES[::2], GRADES)])
def test_stack_rows_preserves_category_order(top, bottom):
    column = stack_rows(make_grade_frame(top), make_grade_frame(bottom))["grade"]
    assert (list(column), list(column.cat.categories), column.cat.ordered) == (top + bottom, GRADES, True)
    enum_frames = (pl.DataFrame({"grade": grades}, {"grade": pl.Enum(grades)}) for grades in (top, bottom))
    assert stack_rows(*enum_frames)["grade"].dtype == pl.Enum(GRADES)


def test_stack_rows_preserves_unordered_codes_and_rejects_conflicting_orders():
    top = make_grade_frame(GRADES, ordered=False)
    column = stack_rows(top, pd.DataFrame({"grade": ["extra", "low"]}))["grade"]
    assert (list(column.cat.codes), column.cat.ordered) == ([0, 1, 2, 3, 0], False)
    assert top.equals(make_grade_frame(GRADES, ordered=False))
    with pytest.raises(ValueError, match="'grade' orders its categories"):
        stack_rows(make_grade_frame(GRADES), make_grade_frame(GRADES[::-1]))


@pytest.mark.parametrize("make_top", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    "make_bottom", [pd.DataFrame, pl.DataFrame, pa.table, lambda columns: pd.DataFrame(columns).to_numpy()]
)
def test_stack_rows_returns_type_of_first_table(make_top, make_bottom):
    stacked = stack_rows(make_top({"n": [1], "word": ["a"]}), make_bottom({"n": [2.5], "word": ["b"]}))
    assert type(stacked) is type(make_top({"n": [1]}))
    assert np.asarray(stacked, object).tolist() == [[1, "a"], [2.5, "b"]]


@pytest.mark.parametrize("n_rows", [5, 64, 95])
def test_column_extremes_cover_every_row_and_ignore_nan(n_rows):
    X = np.where(np.eye(n_rows), np.arange(1.0, n_rows + 1), np.nan)  # row i has the only number of column i
    assert_allclose(compute_column_extremes(X), [np.arange(1, n_rows + 1)] * 2)
