"""Target and source arguments reach an estimator inside each supported wrapper in the form of its X and y."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import (
    GridSearchCV,
    cross_validate,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

from skda import AutoTransferRegressor, PooledRegressor
from skda.model_selection import OnTarget

TARGET_WEIGHTS = [0, 0.5, 1]


def test_pipeline_transforms_target_rows(dataset, make_target_model, add_scaler, is_exact, make_target_params):
    assert is_exact(add_scaler(make_target_model()).fit(dataset.X, dataset.y, **make_target_params("model__")))


def test_nested_pipelines_with_passthrough_and_memory_transform_target_rows(
    dataset, make_target_model, add_scaler, is_exact, make_target_params, tmp_path
):
    model = Pipeline(
        [("skip", "passthrough"), ("range", MinMaxScaler()), ("inner", add_scaler(make_target_model()))],
        memory=str(tmp_path),
    )
    assert is_exact(model.fit(dataset.X, dataset.y, **make_target_params("inner__model__")))


def test_column_transformer_transforms_target_rows(dataset, make_target_model, make_target_params):
    def make_frame(values):
        return pd.DataFrame(values, columns=["a", "b"]).assign(category=np.resize(["p", "q"], len(values)))

    encoder = make_column_transformer((OneHotEncoder(), ["category"]), remainder=StandardScaler())
    model = Pipeline([("encode", encoder), ("model", make_target_model())]).fit(
        make_frame(dataset.X), dataset.y, **make_target_params("model__", make_frame(dataset.X_target))
    )
    assert_allclose(model.predict(make_frame(dataset.X_test)), dataset.y_test)


@pytest.mark.parametrize(("outer", "inner"), [(True, True), (True, False), (False, True)])
def test_transform_input_transforms_target_rows_once(dataset, make_target_model, add_scaler, is_exact, outer, inner):
    model = add_scaler(make_target_model(), transform_input=["X_target"] if inner else None)
    model = Pipeline([("range", MinMaxScaler()), ("inner", model)], transform_input=["X_target"] if outer else None)
    with sklearn.config_context(enable_metadata_routing=True):
        assert is_exact(model.fit(dataset.X, dataset.y, X_target=dataset.X_target, y_target=dataset.y_target))


def test_internal_fits_do_not_transform_target_rows_again(dataset, make_target_model, add_scaler, make_target_params):
    model = add_scaler(AutoTransferRegressor({"custom": add_scaler(make_target_model())})).fit(
        dataset.X, dataset.y, **make_target_params("model__")
    )
    assert model[-1].candidate_errors_["custom"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("transforms_labels", [False, True])
def test_search_over_on_target_selects_on_target_rows_without_warning(
    dataset, make_target_model, add_scaler, make_target_params, transforms_labels
):
    model = add_scaler(make_target_model())
    if transforms_labels:
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    name = next(key for key in model.get_params() if key.endswith("target_weight"))
    search = GridSearchCV(
        OnTarget(clone(model)), {f"estimator__{name}": TARGET_WEIGHTS}, scoring="neg_mean_absolute_error"
    )
    with warnings.catch_warnings(action="error"):
        search.fit(
            dataset.X_target, dataset.y_target, X_source=dataset.X, y_source=dataset.y, X_unlabeled=dataset.X_test
        )
    assert (search.best_index_, search.best_score_) == (2, pytest.approx(0, abs=1e-9))
    assert_allclose(search.predict(dataset.X_test), dataset.y_test)


def test_on_target_inside_transforming_wrapper_raises_value_error(dataset, make_target_model, add_scaler):
    with pytest.raises(ValueError, match=r"OnTarget\(Pipeline"):
        add_scaler(OnTarget(make_target_model())).fit(
            dataset.X_target, dataset.y_target, model__X_source=dataset.X, model__y_source=dataset.y
        )
    with pytest.raises(ValueError, match=r"OnTarget\(Transformed"):
        TransformedTargetRegressor(OnTarget(make_target_model())).fit(
            dataset.X_target, dataset.y_target, X_source=dataset.X, y_source=dataset.y
        )


def test_wrappers_match_label_columns_by_name(dataset, make_target_model):
    labels, swapped = (
        pd.DataFrame({"a": dataset.y, "b": -dataset.y}),
        pd.DataFrame({"b": -dataset.y_target, "a": dataset.y_target}),
    )
    for model in (
        TransformedTargetRegressor(make_target_model()),
        GridSearchCV(make_target_model(), {}, error_score="raise"),
    ):
        expected = model.fit(dataset.X, labels, X_target=dataset.X_target, y_target=swapped[["a", "b"]]).predict(
            dataset.X_target
        )
        assert_allclose(
            model.fit(dataset.X, labels, X_target=dataset.X_target, y_target=swapped).predict(dataset.X_target),
            expected,
        )
        with pytest.raises(ValueError, match=r"y_target lacks \['a'\]"):
            model.fit(dataset.X, labels, X_target=dataset.X_target, y_target=swapped.rename(columns={"a": "c"}))


def test_subclass_modifying_target_rows_inside_wrapper_raises_value_error(dataset, add_scaler):
    class DoublingRegressor(PooledRegressor):
        def fit(self, X, y, X_target=None, y_target=None):
            return super().fit(2 * X, y, X_target=2 * X_target, y_target=y_target)

    with pytest.raises(ValueError, match="DoublingRegressor.fit changes X_target"):
        add_scaler(DoublingRegressor(Ridge())).fit(
            dataset.X, dataset.y, model__X_target=dataset.X_target, model__y_target=dataset.y_target
        )


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_on_target_restores_source_with_same_row_count_as_target(dataset, make_target_params, n_jobs):
    model = OnTarget(PooledRegressor(KNeighborsRegressor(), 0))
    source = {"X_source": dataset.X[:20], "y_source": dataset.y[:20]}
    result = cross_validate(
        model, dataset.X_target, dataset.y_target, params=source, return_estimator=True, n_jobs=n_jobs
    )
    assert {fitted_model.estimator_.estimator_.n_samples_fit_ for fitted_model in result["estimator"]} == {20}
    with pytest.raises(ValueError, match="n_jobs=1 on the GridSearchCV"):
        cross_validate(GridSearchCV(model, {}, n_jobs=2), dataset.X_target, dataset.y_target, params=source)
