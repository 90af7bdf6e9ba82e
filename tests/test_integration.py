"""Behaviour beside other libraries: scikit-learn's callbacks and tags, threadpoolctl, MLflow and POT."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sklearn.callback import ProgressBar
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import get_tags
from threadpoolctl import OpenBLASController, threadpool_info, threadpool_limits

from skda import AutoTransferRegressor, PooledRegressor, ResidualTransferRegressor
from skda._utils.threads import limit_blas_threads
from skda.datasets import make_shift
from skda.model_selection import OnTarget

X, y, X_target, y_target = make_shift(40, 40)


def test_on_target_inside_default_pipeline_accepts_equal_row_counts():
    estimator, source = OnTarget(PooledRegressor(Ridge())), {"X_source": X, "y_source": y}
    params = {f"ontarget__{name}": values for name, values in source.items()}
    scores = cross_val_score(make_pipeline(estimator), X_target, y_target, params=params, error_score="raise")
    assert scores == pytest.approx(cross_val_score(estimator, X_target, y_target, params=source))


@pytest.mark.filterwarnings("error")
def test_search_with_progress_bar_does_not_warn_and_keeps_its_scores():
    searches = [GridSearchCV(PooledRegressor(Ridge()), {"target_weight": [0, 1]}, cv=2) for _ in range(2)]
    searches[1].set_callbacks(ProgressBar())
    expected, actual = (search.fit(X, y, X_target=X_target[:20], y_target=y_target[:20]) for search in searches)
    assert actual.best_score_ == expected.best_score_
    search = GridSearchCV(OnTarget(PooledRegressor(Ridge())), {"estimator__target_weight": [0, 1]}, cv=2)
    search.set_callbacks(ProgressBar()).fit(X_target[:20], y_target[:20], X_source=X, y_source=y)
    assert search.best_params_ == {"estimator__target_weight": 1}


def test_tags_allow_strings_and_categories_unless_wrapped_estimator_does_not():
    for estimator, expected in (AutoTransferRegressor(), True), (ResidualTransferRegressor(Ridge()), False):
        tags = get_tags(estimator).input_tags
        assert (tags.string, tags.categorical) == (expected, expected)


def get_blas_thread_counts():
    """Return the set of the thread counts of the loaded BLAS libraries."""
    return {entry["num_threads"] for entry in threadpool_info() if entry["user_api"] == "blas"}


def test_blas_limit_is_lifted_if_second_thread_exits_last():
    first_has_entered, second_has_entered = threading.Event(), threading.Event()

    def enter_first():
        with limit_blas_threads():
            first_has_entered.set()
            assert second_has_entered.wait(30)

    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        OpenBLASController.clear_controlling_thread()
        expected, first = get_blas_thread_counts(), pool.submit(enter_first)
        assert first_has_entered.wait(30)
        with limit_blas_threads():
            second_has_entered.set()
            first.result()
        assert get_blas_thread_counts() == expected


def test_autolog_starts_no_run_for_inner_fits_and_pot_imports_no_other_backend(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    program = """
import sys, mlflow, mlflow.sklearn, skda, skda.datasets, skda.features._pot
from sklearn.linear_model import Ridge
assert not {"jax", "torch", "tensorflow"} & sys.modules.keys()
X, y, X_target, y_target = skda.datasets.make_shift(40, 20)
mlflow.sklearn.autolog(log_models=False, log_datasets=False)
skda.AutoTransferRegressor([Ridge()]).fit(X, y).adapt(X_target, y_target)
Ridge().fit(X, y)
assert len(mlflow.search_runs(output_format="list")) == 1
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
