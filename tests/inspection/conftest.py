"""Fixtures shared by the tests of the displays."""

import pytest
from matplotlib import pyplot


@pytest.fixture(autouse=True)
def close_figures():
    """Close every matplotlib figure after each test."""
    yield
    pyplot.close("all")


@pytest.fixture
def markup_name():
    """A name that matplotlib would omit from a legend (leading underscore) or fail to parse as mathtext."""
    return r"_cost in $\frac or $"
