"""Several columns whose unit changed together."""

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor

AREAS = ["living", "garden", "cellar"]


def draw_houses(rng, n_rows):
    """Return three areas in square feet, three other columns, and a price."""
    size = rng.normal(size=n_rows)
    X = pd.DataFrame({name: 1000 * np.exp(0.25 * size + 0.2 * rng.normal(size=n_rows)) for name in AREAS})
    X = X.assign(age=rng.uniform(1, 80, n_rows), distance=rng.gamma(6, size=n_rows), tax=rng.gamma(9, size=n_rows))
    return X, X["living"] / 10 + X["garden"] / 20 - X["age"] / 2 + rng.normal(0, 5, n_rows)


@pytest.fixture(scope="module")
def source_model():
    return AutoTransferRegressor().fit(*draw_houses(np.random.default_rng(1), 200))


@pytest.mark.parametrize("n_labels", [0, 20])
def test_areas_in_other_unit_are_rescaled_with_one_finding(source_model, rng, n_labels):
    X, y = draw_houses(rng, 200)
    X[AREAS] /= 10.764
    with pytest.warns(UserWarning, match="about 1[01] times lower than in X"):
        model = source_model.adapt(X, y.where(X.index < n_labels))
    assert [item.columns for item in model.report().findings if item.kind == "units"] == [AREAS]
    assert model.score(X, y) > 0.9


def test_shared_change_is_real_if_another_column_changes_more(source_model, rng):
    X, _ = draw_houses(rng, 200)
    X[[*AREAS, "tax"]] *= [8, 8, 8, 16]
    assert not [item for item in source_model.adapt(X).report().findings if item.kind == "units"]
