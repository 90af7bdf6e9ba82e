"""One-hot encoding and imputation of raw tables."""

from itertools import product

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from skda.base import OneHotTableEncoder


def test_encoder_invariant_to_string_conversion(data):
    days = pd.date_range("2020", periods=60)
    frame = pd.DataFrame({"x": data.X[:, 0].round(2), "day": days, "code": pd.Categorical(np.arange(60) % 3)})
    tables = [frame.astype(str), frame]
    encoders = [OneHotTableEncoder.fit(table, np.ones(60)) for table in tables]
    expected = np.c_[frame["x"], [day.timestamp() for day in days], np.tile(np.eye(3), (20, 1))]
    for encoder, table in product(encoders, tables):
        assert_array_equal(encoder(table), expected)


def test_encoder_separates_numerically_equal_categories_and_warns_if_none_matches():
    frame = pd.DataFrame({"version": pd.Categorical(["3.1", "3.10", "007", "7"] * 3)})
    encoder = OneHotTableEncoder.fit(frame, np.ones(12))
    assert np.linalg.matrix_rank(encoder(frame)) == 4
    with pytest.warns(UserWarning, match="No value in column 'version'"):
        encoder(frame.assign(version="4.0"))


def test_unseen_category_warning_preserves_letter_case():
    frame = pd.DataFrame({"x": np.arange(12), "city": ["Oslo", "Rome"] * 6})
    encoder = OneHotTableEncoder.fit(frame, np.ones(12))
    with pytest.warns(UserWarning, match="column 'city' of X, such as 'New York',.* such as 'Oslo'"):
        encoder(frame.assign(city="New York"))


def test_encoder_without_schema_matches_exact_strings():
    encoder = OneHotTableEncoder({1: np.array([" a", "A"])}, np.array([5.0]), np.array([0]))
    table = pa.table({"x": [1.0, None, 2.0], "word": [" a", "A", "a"]})
    assert encoder(table).tolist() == [[1, 0, 1, 0], [5, 1, 0, 1], [2, 0, 0, 0]]
