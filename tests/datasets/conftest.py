"""Fixtures shared by the tests of the data sets."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def correlated_table():
    """A DataFrame whose columns have strong, moderate and no correlation with the labels, and those labels."""
    rng = np.random.default_rng(0)
    y = rng.normal(size=2000)
    return pd.DataFrame(
        y[:, None] * [3, -0.3, 0] + rng.normal(size=(2000, 3)), columns=["strong", "moderate", "none"]
    ), y
