"""Stack frames that do not match the expected scikit-learn internals raise ValueError.

The routing tests in this directory fail if scikit-learn changes a name that skda/_compose/stack_inspection.py reads.
"""

import inspect
import re
from functools import partial

import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score, cross_validate, permutation_test_score

from skda.model_selection import OnTarget


@pytest.mark.parametrize("name", ["X_test", "score_params_test", "_fit_and_score", "test"])
def test_renamed_sklearn_internal_raises_value_error(dataset, make_target_model, name, monkeypatch):
    """Simulate a scikit-learn release that renames `name` in _fit_and_score."""
    module = inspect.getmodule(cross_validate)
    source = re.sub(rf"\b{name}\b", f"{name}_renamed", inspect.getsource(module._fit_and_score))
    namespace = dict(vars(module))
    exec(source, namespace)
    function = namespace.get("_fit_and_score_renamed", namespace["_fit_and_score"])
    if name == "test":
        function = partial(lambda inner, *args, test, **kwargs: inner(*args, test_renamed=test, **kwargs), function)
    monkeypatch.setattr(module, "_fit_and_score", function)
    with pytest.raises(ValueError, match="Cannot route.*OnTarget"):
        cross_val_score(
            make_target_model(),
            dataset.X,
            dataset.y,
            params={"X_target": dataset.X_target, "y_target": dataset.y_target},
            error_score="raise",
        )
    assert_allclose(
        cross_val_score(
            OnTarget(make_target_model()),
            dataset.X_target,
            dataset.y_target,
            params={"X_source": dataset.X, "y_source": dataset.y},
        ),
        1,
    )


def test_permutation_test_score_raises_value_error(dataset, make_target_model):
    with pytest.raises(ValueError, match="permutation_test_score.*OnTarget"):
        permutation_test_score(
            make_target_model(),
            dataset.X,
            dataset.y,
            params={"X_target": dataset.X_target, "y_target": dataset.y_target},
        )
