"""Accuracy, inputs and errors of `distill`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skda import AutoTransferRegressor, PooledRegressor
from skda.export import distill


def test_distill_test_mse_ratio_below_1_1(distillation):
    student_mse, teacher_mse = (
        np.mean((model.predict(distillation.X_test) - distillation.y_test) ** 2)
        for model in (distillation.student, distillation.model)
    )
    assert student_mse < 1.1 * teacher_mse


def test_student_loads_without_skda_and_contains_no_pool_values(distillation, tmp_path, run_in_subprocess):
    serialized = pickle.dumps(distillation.student)
    assert len(serialized) < 200_000
    assert not any(value.tobytes() in serialized for value in distillation.X_pool["flow"].dropna().to_numpy())
    (tmp_path / "inputs.pkl").write_bytes(
        pickle.dumps((serialized, distillation.X_test, distillation.student.predict(distillation.X_test)))
    )
    run_in_subprocess("""
import pickle, sys, numpy
sys.modules["skda"] = None
serialized, rows, expected = pickle.load(open("inputs.pkl", "rb"))
numpy.testing.assert_allclose(pickle.loads(serialized).predict(rows), expected)
""")


def test_distill_approximates_each_estimator(estimator, data, short_training):
    model = estimator.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    student = distill(model, np.r_[data.X_target, data.X], tolerance=np.inf)
    assert r2_score(model.predict(data.X_test), student.predict(data.X_test)) > 0.85


def test_distill_supports_wrappers_and_multiple_outputs(data, short_training):
    y = np.c_[np.exp(data.y / 4), 1e6 + 1e3 * data.X[:, 1]]
    model = make_pipeline(
        StandardScaler(), TransformedTargetRegressor(AutoTransferRegressor(), transformer=StandardScaler())
    )
    student = distill(model.fit(data.X, y), data.X, tolerance=np.inf)
    assert r2_score(model.predict(data.X), student.predict(data.X), multioutput="raw_values").min() > 0.97


def test_distill_reproduces_constant_model_and_is_deterministic_per_seed(data, short_training):
    assert_allclose(
        distill(PooledRegressor(Ridge()).fit(data.X, 0 * data.y), data.X).predict(data.X_target), 0, atol=1e-12
    )
    model = PooledRegressor().fit(data.X, data.y)
    first, same_seed, other_seed = (
        distill(model, data.X, tolerance=9, random_state=seed).predict(data.X_target) for seed in (1, 1, 2)
    )
    assert (first == same_seed).all() and (first != other_seed).any()


def test_exceeded_tolerance_error_contains_measured_difference(short_training):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 6))
    with pytest.raises(
        ValueError, match=r"exceeds tolerance=0.1. On 100 held-out rows .* by [\d.]+ .* is [\d.]+ times"
    ):
        distill(PooledRegressor(KNeighborsRegressor(1)).fit(X, rng.normal(size=500)), X)


@pytest.mark.parametrize("column", [pd.date_range("2020", periods=60), pd.to_timedelta(np.arange(60), "h")])
def test_date_or_duration_column_error_contains_column_name(data, column):
    table = pd.DataFrame({"x": data.X[:, 0], "since": column})
    with pytest.raises(ValueError, match="X_pool column 'since' contains (dates|durations)"):
        distill(AutoTransferRegressor().fit(table, data.y), table)


def test_invalid_argument_error_contains_parameter_name(data):
    model = PooledRegressor(Ridge())
    with pytest.raises(NotFittedError):
        distill(model, data.X)
    with pytest.raises(ValueError, match="X_pool has 5 rows"):
        distill(model.fit(data.X, data.y), data.X[:5])
    with pytest.raises(ValueError, match="tolerance must be"):
        distill(model, data.X, tolerance=-1)
