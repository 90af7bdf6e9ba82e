"""Check that saved models predict without TensorFlow, Keras, POT and pandas.

Run `save FILE` in a full environment, and then `check FILE` in one that has none of those libraries.
"""

import sys
from importlib.util import find_spec
from unittest import TestCase

import joblib
from numpy.testing import assert_allclose
from sklearn.base import clone

import skda
from skda.datasets import make_shift

X, y, X_target, y_target = make_shift(60, 40)
y_target[15:] = float("nan")


def fit_clone(model):
    """Return a clone of `model`, fitted on the module's source and target data."""
    return clone(model).fit(X, y, X_target=X_target, y_target=y_target)


def make_error_pattern(library):
    """Return a regex for an error that names `library`, and also Python 3.14 if this Python has no build of it."""
    return rf"(?=.*{library})(?=.*Python 3\.14)" if sys.version_info >= (3, 15) else library


def save_models(path):
    """Fit every public estimator, and write a list of (model, predictions for X_target) to `path`."""
    models = [fit_clone(getattr(skda, name)()) for name in skda.__all__]
    joblib.dump([(model, model.predict(X_target)) for model in models], path)


def check_models(path):
    """Assert that each model in `path` predicts as saved, and that a refit does too or names the missing library."""
    assert not any(map(find_spec, ["tensorflow", "keras", "ot", "pandas"]))
    for model, expected in joblib.load(path):
        assert_allclose(model.predict(X_target), expected, atol=1e-9)
        if hasattr(model, "loss_curve_") or isinstance(model, skda.TLNTKRegressor | skda.IWNRegressor):
            TestCase().assertRaisesRegex(ModuleNotFoundError, make_error_pattern("TensorFlow"), fit_clone, model)
        elif isinstance(model, skda.JDOTRegressor):
            TestCase().assertRaisesRegex(
                ModuleNotFoundError, make_error_pattern("POT"), fit_clone, model.set_params(min_outside_share=0)
            )
        else:
            assert_allclose(fit_clone(model).predict(X_target), expected, atol=1e-6)


if __name__ == "__main__":
    {"save": save_models, "check": check_models}[sys.argv[1]](sys.argv[2])
