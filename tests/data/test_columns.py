"""Conversion of one column to floats."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from skda._data.columns import to_float_array

DATES = pd.Series(pd.to_datetime(["2020-01-01", None, "2021-07-01"]))


@pytest.mark.parametrize(
    "column",
    [
        DATES,
        DATES.dt.date,
        DATES.astype(str),
        DATES.astype(object),
        DATES.dt.to_period("D"),
        DATES.dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        (DATES - datetime.datetime(1970, 1, 1)).astype(object),
        pl.Series([datetime.date(2020, 1, 1), None, datetime.date(2021, 7, 1)]),
    ],
)
def test_to_float_array_returns_epoch_seconds_for_every_date_type(column):
    assert_array_equal(to_float_array(column), [1577836800, np.nan, 1625097600])
