"""The example in every public docstring runs, and prints the documented output."""

import doctest

import pytest
from matplotlib import pyplot

import skda

MODULES = [skda, *(getattr(skda, name) for name in dir(skda) if name not in skda.__all__)]
PUBLIC_OBJECTS = [getattr(module, name) for module in MODULES for name in module.__all__]


@pytest.mark.parametrize(
    "public_object",
    [public_object for public_object in PUBLIC_OBJECTS if ">>>" in public_object.__doc__],
    ids=lambda public_object: public_object.__name__,
)
def test_docstring_example_passes(public_object):
    test = doctest.DocTestParser().get_doctest(public_object.__doc__, {}, public_object.__name__, None, 0)
    assert doctest.DocTestRunner().run(test).failed == 0
    pyplot.close("all")
