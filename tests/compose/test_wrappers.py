"""The adapters for Pipeline and TransformedTargetRegressor."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skda import PooledRegressor
from skda.model_selection import OnTarget, compare


class HalvingTransformer(BaseEstimator):
    """A stateless transformer that divides X by 2, and has no fit_transform."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X / 2


def take_first_rows(X, y):
    """Return the first 30 rows of `X` and `y`."""
    return X[:30], y[:30]


@pytest.fixture
def imblearn():
    """The imbalanced-learn package. Skips the test if it is not installed."""
    return pytest.importorskip("imblearn", reason="pip install --no-deps imbalanced-learn sklearn-compat")


@pytest.fixture
def check_pipeline(dataset, make_target_model, is_exact, tmp_path):
    """A function that asserts exact predictions of a cached pipeline with `step`, in fit, OnTarget and compare."""

    def check_step(pipeline_class, step):
        model = pipeline_class(
            [("step", step), ("range", MinMaxScaler()), ("model", make_target_model())], memory=str(tmp_path)
        )
        assert is_exact(
            clone(model).fit(dataset.X, dataset.y, model__X_target=dataset.X_target, model__y_target=dataset.y_target)
        )
        assert is_exact(OnTarget(model).fit(dataset.X_target, dataset.y_target, X_source=dataset.X, y_source=dataset.y))
        comparison = compare(
            {"custom": model},
            dataset.X,
            dataset.y,
            X_target=dataset.X_target,
            y_target=dataset.y_target,
            baseline=Ridge(),
        )
        assert (comparison["name"][0], comparison["error"][0]) == ("custom", pytest.approx(0, abs=1e-12))

    return check_step


def test_transformed_target_preserves_missing_labels(
    dataset, make_target_model, add_scaler, is_exact, make_target_params
):
    model = TransformedTargetRegressor(add_scaler(make_target_model()), transformer=StandardScaler())
    assert is_exact(
        model.fit(
            dataset.X, dataset.y, **make_target_params("model__", y_target=np.r_[dataset.y_target[:-3], [np.nan] * 3])
        )
    )


@pytest.mark.parametrize("step", [HalvingTransformer(), StandardScaler()])
def test_pipeline_adapter_applies_transformer_to_target_rows(step, check_pipeline):
    check_pipeline(Pipeline, step)


def test_pipeline_sampler_drops_source_rows_and_rejects_source_weight(dataset, imblearn):
    model = imblearn.pipeline.Pipeline(
        [
            ("step", imblearn.FunctionSampler(func=take_first_rows, validate=False)),
            ("model", PooledRegressor(Ridge(), 0)),
        ]
    )
    fitted = OnTarget(model).fit(dataset.X_target, dataset.y_target, X_source=dataset.X, y_source=dataset.y)
    assert_allclose(
        fitted.predict(dataset.X_target), Ridge().fit(dataset.X[:30], dataset.y[:30]).predict(dataset.X_target)
    )
    with pytest.raises(ValueError, match="FunctionSampler resamples the source rows"):
        OnTarget(model).fit(
            dataset.X_target, dataset.y_target, X_source=dataset.X, y_source=dataset.y, source_weight=np.arange(60)
        )


def test_pipeline_adapter_supports_imblearn_pipeline_and_sampler(imblearn, check_pipeline):
    for step in HalvingTransformer(), StandardScaler(), imblearn.FunctionSampler(func=take_first_rows, validate=False):
        check_pipeline(imblearn.pipeline.Pipeline, step)
