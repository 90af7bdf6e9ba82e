"""Categories are distinguished from formatted dates and measurements."""

import uuid

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor
from skda._data.columns import is_categorical


@pytest.mark.parametrize(
    ("values", "hint"),
    [
        (["03/04/2020", "05/04/2020"], "to_datetime"),
        (["03-Mar-2020", "05-Apr-2020"], "to_datetime"),
        (["Mar 03, 2020", "Apr 05, 2020"], "to_datetime"),
        ([f"{k} m2" for k in range(20)], "plain numbers"),
        ([f"1 {k}" for k in range(300, 320)], "plain numbers"),
        ([f"USD {k}" for k in range(60)], "plain numbers"),
        ([uuid.UUID(int=k) for k in range(3)], "drop it"),
        ([f"{k},5 %" for k in range(20)], "plain numbers"),
        ([str(pd.Timedelta(minutes=k)) for k in range(20)], "plain numbers"),
        (["03/2020", "04/2020"], "to_datetime"),
        (["?", *map(str, range(60))], "NaN for missing values"),
        ([f"{1e3 * k:,.2f}" for k in range(60)], "plain numbers"),
    ],
)
def test_formatted_dates_and_measurements_raise_value_error(values, hint):
    with pytest.raises(ValueError, match=f"Column 'feature'.*{hint}"):
        AutoTransferRegressor().fit(pd.DataFrame({"feature": values}), np.arange(len(values)))


@pytest.mark.parametrize(
    "values",
    [
        ["18-25", "26-35", "65+"],
        [f"{k} to {k + 9} years" for k in range(0, 200, 10)],
        [f"({k}.5, {k + 1}.5]" for k in range(30)],
        [f"{k:02}:00-{k + 1:02}:00" for k in range(23)],
        [f"{k}-{k + 1}" for k in range(1990, 2020)],
        [f"{k}{letter}" for k in range(1, 13) for letter in "abc"],
        [f"plant {k}" for k in range(70)],
        [f"P{k}" for k in range(100)],
        ["May", "June"],
        ["1_2", "2_1"],
    ],
)
def test_intervals_and_names_are_categorical(values):
    assert is_categorical(np.array(values * 3, object))


@pytest.mark.parametrize(
    "format_identifier", ["S-{:04}".format, "id_{}".format, lambda k: str(uuid.uuid5(uuid.NIL, str(k)))]
)
def test_row_identifiers_are_categorical(format_identifier):
    assert is_categorical(np.array(list(map(format_identifier, range(300))), object))
