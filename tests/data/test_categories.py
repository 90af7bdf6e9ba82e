"""Matching of values to the categories seen in ``fit``."""

import numpy as np
import pandas as pd
import pytest

from skda._data.schema import Schema


@pytest.mark.parametrize(
    ("fit_values", "new_values", "expected"),
    [
        (["Low", "High"], [" low ", "HIGH", None, "New", "new"], ["Low", "High", "nan", "new", "new"]),
        (["AA", "Aa", "aa", "Wild"], ["aa ", "Aa", "AA", "wild", "Bb", "bb"], ["aa", "Aa", "AA", "Wild", "Bb", "bb"]),
        (pd.Categorical([True, False]), [0, 1], ["False", "True"]),
        (pd.Categorical([0, 1]), [True, False], ["1", "0"]),
        (["2,5", "3,5"], ["3.5", "2.5"], ["3,5", "2,5"]),
        (["2,5", "3,5"], [3.5, np.nan], ["3,5", "nan"]),
        (["007", "012", "x"], [12, 7], ["012", "007"]),
        (["Über", "u"], ["U\N{COMBINING DIAERESIS}ber"], ["Über"]),
        (["u", "v"], [np.nan, np.nan], ["nan", "nan"]),
    ],
)
def test_category_matching_ignores_formatting_unless_ambiguous(fit_values, new_values, expected):
    schema = Schema.from_table(pd.DataFrame({"feature": fit_values}))
    assert schema.parse_table(pd.DataFrame({"feature": new_values})).categories[:, 0].tolist() == expected
