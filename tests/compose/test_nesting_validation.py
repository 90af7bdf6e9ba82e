"""Unsupported nestings of wrappers raise ValueError, and their supported variants give exact results."""

import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from sklearn.ensemble import BaggingRegressor, StackingRegressor, VotingRegressor
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    TimeSeriesSplit,
    cross_val_score,
    learning_curve,
    validation_curve,
)

TARGET_WEIGHTS = [0, 0.5, 1]


def make_voting_regressor(model, n_jobs=None):
    """Return a VotingRegressor of two copies of `model`."""
    return VotingRegressor([("first", model), ("second", model)], n_jobs=n_jobs)


def test_nested_cross_validation_requires_serial_inner_search(
    dataset, make_target_model, add_scaler, make_target_params
):
    search = GridSearchCV(add_scaler(make_target_model()), {"model__target_weight": TARGET_WEIGHTS}, cv=2)
    assert_allclose(cross_val_score(search, dataset.X, dataset.y, params=make_target_params("model__"), cv=3), 1)
    with pytest.raises(ValueError, match="Set n_jobs on the outer call"):
        cross_val_score(
            search.set_params(n_jobs=2),
            dataset.X,
            dataset.y,
            params=make_target_params("model__"),
            cv=2,
            error_score="raise",
        )


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_search_inside_transforming_pipeline_raises_value_error(
    dataset, make_target_model, add_scaler, make_target_params, n_jobs
):
    model = add_scaler(GridSearchCV(make_target_model(), {"target_weight": TARGET_WEIGHTS}, n_jobs=n_jobs))
    with pytest.raises(ValueError, match="Put the search outside"):
        model.fit(dataset.X, dataset.y, **make_target_params("model__"))


def test_unknown_wrapper_raises_value_error(dataset, make_target_model, add_scaler):
    class CustomWrapper(BaseEstimator):
        def fit(self, X, y, **params):
            self.model_ = make_target_model().fit(X, y, **params)

    CustomWrapper().fit(dataset.X, dataset.y, X_target=dataset.X_target, y_target=dataset.y_target)
    with pytest.raises(ValueError, match="Cannot route X_target and y_target through CustomWrapper"):
        add_scaler(CustomWrapper()).fit(
            dataset.X, dataset.y, model__X_target=dataset.X_target, model__y_target=dataset.y_target
        )
    with sklearn.config_context(enable_metadata_routing=True), pytest.raises(ValueError, match="BaggingRegressor"):
        BaggingRegressor(make_target_model(), max_features=1).fit(
            dataset.X, dataset.y, X_target=dataset.X_target, y_target=dataset.y_target
        )


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("cv", [TimeSeriesSplit(), GroupKFold()])
def test_ordered_or_grouped_splitter_raises_value_error(
    dataset, make_target_model, add_scaler, make_target_params, cv, n_jobs
):
    groups = {"groups": np.arange(60) // 6} if isinstance(cv, GroupKFold) else {}
    routed_groups, keyword_groups = (groups, {}) if sklearn.get_config()["enable_metadata_routing"] else ({}, groups)
    arguments = {"cv": cv, "n_jobs": n_jobs, "params": make_target_params("model__") | routed_groups, **keyword_groups}
    for run_validation in [
        lambda model: cross_val_score(model, dataset.X, dataset.y, **arguments),
        lambda model: learning_curve(model, dataset.X, dataset.y, **arguments),
        lambda model: validation_curve(
            model, dataset.X, dataset.y, param_name="verbose", param_range=[False], **arguments
        ),
        lambda model: GridSearchCV(model, {}, cv=cv, n_jobs=n_jobs).fit(
            dataset.X, dataset.y, **make_target_params("model__"), **groups
        ),
    ]:
        with pytest.raises(ValueError, match=f"{type(cv).__name__} splits the source.*OnTarget"):
            run_validation(add_scaler(make_target_model()))


@sklearn.config_context(enable_metadata_routing=True)
def test_voting_regressor_routes_target_rows_unless_workers_need_outer_call(
    dataset, make_target_model, add_scaler, is_exact
):
    params = {"X_target": dataset.X_target, "y_target": dataset.y_target}
    assert is_exact(add_scaler(make_voting_regressor(make_target_model())).fit(dataset.X, dataset.y, **params))
    assert is_exact(
        make_voting_regressor(add_scaler(make_target_model()), n_jobs=2).fit(dataset.X, dataset.y, **params)
    )
    assert_allclose(cross_val_score(make_voting_regressor(make_target_model()), dataset.X, dataset.y, params=params), 1)
    with pytest.raises(ValueError, match="VotingRegressor cannot access the Pipeline"):
        add_scaler(make_voting_regressor(make_target_model(), n_jobs=2)).fit(dataset.X, dataset.y, **params)
    with pytest.raises(ValueError, match="n_jobs=1 on the VotingRegressor"):
        cross_val_score(make_voting_regressor(make_target_model(), n_jobs=2), dataset.X, dataset.y, params=params)
    with pytest.raises(ValueError, match="StackingRegressor"):
        StackingRegressor([("first", make_target_model())], n_jobs=2).fit(dataset.X, dataset.y, **params)


@pytest.mark.parametrize("backend", ["threading", "loky"])
@sklearn.config_context(enable_metadata_routing=True)
def test_worker_check_uses_joblib_parallel_config(dataset, make_target_model, add_scaler, is_exact, backend):
    params = {"X_target": dataset.X_target, "y_target": dataset.y_target}
    with joblib.parallel_config(backend, n_jobs=2):
        with pytest.raises(ValueError, match="n_jobs=1 on the VotingRegressor"):
            add_scaler(make_voting_regressor(make_target_model())).fit(dataset.X, dataset.y, **params)
        with pytest.raises(ValueError, match="n_jobs=1 on the GridSearchCV"):
            cross_val_score(GridSearchCV(make_target_model(), {}), dataset.X, dataset.y, params=params, n_jobs=1)
        assert is_exact(
            add_scaler(make_voting_regressor(make_target_model(), n_jobs=1)).fit(dataset.X, dataset.y, **params)
        )
