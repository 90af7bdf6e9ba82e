"""Results on a Dask cluster of two local worker processes equal the serial results."""

import joblib
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skda import AutoTransferRegressor, PooledRegressor, WANNRegressor
from skda.model_selection import OnTarget, compare


@pytest.fixture(scope="module")
def client():
    """A client of a two-process cluster on the loopback interface."""
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def make_scaled_pipeline(model):
    """Return a Pipeline of a StandardScaler and `model`."""
    return Pipeline([("scale", StandardScaler()), ("model", model)])


def run_search(data, n_jobs):
    """Return the mean test scores of a grid search with target fit parameters."""
    model = GridSearchCV(
        make_scaled_pipeline(WANNRegressor(max_iter=20)), {"model__max_norm": [0.3, 1]}, cv=2, n_jobs=n_jobs
    )
    return model.fit(data.X, data.y, model__X_target=data.X_target, model__y_target=data.y_target).cv_results_[
        "mean_test_score"
    ]


def run_cross_validation(data, n_jobs):
    """Return the cross-validation scores of a Pipeline inside a TransformedTargetRegressor."""
    model = TransformedTargetRegressor(
        make_scaled_pipeline(PooledRegressor(Ridge(), 0.5)), transformer=StandardScaler()
    )
    return cross_val_score(
        model,
        data.X,
        data.y,
        params={"model__X_target": data.X_target, "model__y_target": data.y_target},
        n_jobs=n_jobs,
    )


def run_on_target_search(data, n_jobs):
    """Return the mean test scores of a grid search over OnTarget."""
    model = GridSearchCV(
        OnTarget(make_scaled_pipeline(PooledRegressor(Ridge()))),
        {"estimator__model__target_weight": [0, 0.5]},
        n_jobs=n_jobs,
    )
    return model.fit(data.X_target[:12], data.y_target[:12], X_source=data.X, y_source=data.y).cv_results_[
        "mean_test_score"
    ]


def run_compare(data, n_jobs):
    """Return the error column of `compare`."""
    return compare(
        [make_scaled_pipeline(PooledRegressor(Ridge()))],
        data.X,
        data.y,
        X_target=data.X_target,
        y_target=data.y_target,
        n_jobs=n_jobs,
        verbose=True,
    )["error"]


def run_auto_transfer(data, n_jobs):
    """Return the test predictions of an AutoTransferRegressor with a user-supplied candidate."""
    model = AutoTransferRegressor([make_scaled_pipeline(PooledRegressor(Ridge(), 0.5))], n_jobs=n_jobs)
    return model.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target).predict(data.X_test)


@pytest.mark.parametrize(
    "run_job", [run_search, run_cross_validation, run_on_target_search, run_compare, run_auto_transfer]
)
def test_dask_backend_matches_serial_result(client, data, run_job):
    def count_executed_tasks():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    initial_task_count = count_executed_tasks()
    with joblib.parallel_config(backend="dask"):
        result = run_job(data, -1)
    assert count_executed_tasks() > initial_task_count
    assert_allclose(result, run_job(data, None), atol=1e-6)
