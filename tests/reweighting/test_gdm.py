"""Tests of GDMRegressor."""

import numpy as np
import pytest

from skda import GDMRegressor


def make_sine_problem(seed):
    """Return X, y, X_target and y_target for y = sin(5x), with x in [0, 1] in the source and [0, 0.3] in the target.

    The target is at the edge of the source, where the DM weights cannot make a linear model fit it.
    """
    rng = np.random.default_rng(seed)
    X, X_target = rng.uniform(0, 1, (300, 1)), rng.uniform(0, 0.3, (100, 1))
    return X, np.sin(5 * X[:, 0]) + 0.1 * rng.normal(size=300), X_target, np.sin(5 * X_target[:, 0])


@pytest.mark.parametrize("shrink_to", ["zero", "dm"])
@pytest.mark.parametrize("seed", range(4))
def test_misspecified_kernel_error_decreases_from_unweighted_to_dm_to_gdm(seed, shrink_to):
    X, y, X_target, y_target = make_sine_problem(seed)
    gdm_error, dm_error, unweighted_error = (
        1 - GDMRegressor(kernel="linear", **options).fit(X, y, X_target=target_rows).score(X_target, y_target)
        for options, target_rows in [
            ({"shrink_to": shrink_to}, X_target),
            ({"generalized": False}, X_target),
            ({}, None),
        ]
    )
    assert gdm_error < dm_error / 3
    assert dm_error < 0.8 * unweighted_error


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(4))
def test_dm_converges_within_500_iterations_on_one_feature(seed):
    X, y, X_target, _ = make_sine_problem(seed)
    assert GDMRegressor(kernel="linear", generalized=False).fit(X, y, X_target=X_target).n_iter_ < 500


def test_only_shrink_to_dm_preserves_source_fit_outside_target():
    X, y, X_target, _ = make_sine_problem(0)
    shrunk_to_zero, shrunk_to_dm = (
        GDMRegressor(shrink_to=shrink_to).fit(X, y, X_target=X_target[:3]) for shrink_to in ("zero", "dm")
    )
    assert shrunk_to_zero.score(X, y) < 0.5 < 0.9 < shrunk_to_dm.score(X, y)


def test_fit_above_row_limit_raises_value_error():
    with pytest.raises(ValueError, match="at most 20,000.*KMMRegressor"):
        GDMRegressor().fit(np.zeros((20_001, 1)), np.zeros(20_001))
