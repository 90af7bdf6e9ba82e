"""The contract of every public estimator, fitted with and without target rows."""

import inspect
import pickle
import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_info, threadpool_limits

import skda
from skda.model_selection import OnTarget


def test_check_estimator(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert {result["status"] for result in results} == {"passed"}
    assert len(results) > 50


def test_check_estimator_on_target():
    assert {result["status"] for result in check_estimator(OnTarget(skda.PooledRegressor(Ridge())))} == {"passed"}


@threadpool_limits.wrap(limits=2)  # so that a limit of 1 that is not restored shows
def test_fit_has_no_side_effects_or_output(estimator, data, capfd, fit_clone):
    def get_global_state():
        thread_counts = [pool["num_threads"] for pool in threadpool_info()]
        return pickle.dumps((np.random.get_state(), random.getstate(), sklearn.get_config(), thread_counts))  # noqa: NPY002

    weight = np.linspace(1, 2, len(data.y))
    for array in data.X, data.y, data.X_target, data.y_target, weight:
        array.setflags(write=False)
    estimator.set_params(random_state=None)
    fit_clone(estimator)  # the first fit may import TensorFlow, which changes global state
    initial_state, parameters = get_global_state(), repr(estimator.get_params())
    estimator.fit(data.X, data.y, weight, X_target=data.X_target, y_target=data.y_target).predict(data.X_test)
    assert get_global_state() == initial_state
    assert repr(estimator.get_params()) == parameters
    assert capfd.readouterr() == ("", "")


def test_refit_discards_previous_state(estimator, data, fit_clone):
    model = fit_clone(estimator, y=-data.y)
    source_only = clone(estimator).fit(data.X, data.y)
    assert_array_equal(model.fit(data.X, data.y).predict(data.X_test), source_only.predict(data.X_test))
    assert vars(model).keys() >= vars(source_only).keys()
    assert {name for name in vars(model) if name.endswith("_")} == {
        name for name in vars(source_only) if name.endswith("_")
    }


def test_fit_uses_target_rows_and_outperforms_source_mean(estimator, data, fit_clone):
    model = fit_clone(estimator)
    assert abs(model.predict(data.X_test) - clone(estimator).fit(data.X, data.y).predict(data.X_test)).max() > 0.01
    assert np.mean((model.predict(data.X_test) - data.y_test) ** 2) < np.mean((data.y.mean() - data.y_test) ** 2)


def test_integer_weights_match_repeated_shuffled_rows(short_training_estimator, data, fit_clone):
    if isinstance(short_training_estimator, skda.TrAdaBoostR2Regressor):
        short_training_estimator.set_params(estimator=sklearn.linear_model.LinearRegression())
    rng = np.random.default_rng(0)
    counts = rng.integers(3, size=len(data.y))
    rows, order = rng.permutation(np.repeat(np.arange(len(counts)), counts)), rng.permutation(len(data.y_target))
    weighted = fit_clone(short_training_estimator, sample_weight=counts)
    repeated = fit_clone(
        short_training_estimator,
        X=data.X[rows],
        y=data.y[rows],
        X_target=data.X_target[order],
        y_target=data.y_target[order],
    )
    assert_allclose(weighted.predict(data.X_test), repeated.predict(data.X_test), atol=2e-3)


def to_nullable_frame(X):
    """Return `X` as a pandas frame with the nullable Int64 dtype and a reversed index."""
    return pd.DataFrame(X, columns=list("abc"), index=np.arange(len(X))[::-1]).astype("Int64")


CONVERTERS = {
    "list": lambda X: X.tolist(),
    "integers": lambda X: X.astype(int),
    "float32": lambda X: X.astype(np.float32),
    "sparse": sparse.coo_matrix,
    "nullable pandas, reversed index": to_nullable_frame,
    "polars": lambda X: pl.DataFrame(X, schema=list("abc")),
    "pyarrow": lambda X: pa.table(dict(zip("abc", X.T))),
    "constant column": lambda X: np.column_stack([X[:, :1], np.full(len(X), 7.1), X[:, 1:]]),
    "raw units": lambda X: X * [1e-6, 1e9, 3],
}


def test_predictions_invariant_to_feature_representation(short_training_estimator, data, fit_clone):
    X, X_target, X_test = (np.round(10 * rows) for rows in (data.X, data.X_target, data.X_test))
    expected = fit_clone(short_training_estimator, X=X, X_target=X_target).predict(X_test)
    for name, convert in CONVERTERS.items():
        model = fit_clone(
            short_training_estimator,
            X=convert(X),
            y=pd.Series(data.y, index=range(100, 160)),
            X_target=convert(X_target),
            y_target=list(data.y_target),
        )
        assert_allclose(model.predict(convert(X_test)), expected, atol=2e-3, err_msg=name)


@pytest.mark.parametrize(("scale", "offset"), [(1e12, 0), (1e-12, 0), (1e-2, 1e5)])
def test_predictions_equivariant_to_affine_label_transform(short_training_estimator, data, scale, offset, fit_clone):
    model = fit_clone(short_training_estimator, y=scale * data.y + offset, y_target=scale * data.y_target + offset)
    assert_allclose(
        (model.predict(data.X_test) - offset) / scale,
        fit_clone(short_training_estimator).predict(data.X_test),
        atol=2e-3,
    )


def test_predictions_match_y_shape_and_are_invariant_to_batching(estimator, data, fit_clone):
    assert fit_clone(estimator, y=data.y[:, None]).predict(data.X_test).shape == (50, 1)
    model = fit_clone(estimator, y=np.c_[data.y, -1000 * data.y], y_target=np.c_[data.y_target, -1000 * data.y_target])
    batch_predictions = model.predict(data.X_test)
    assert batch_predictions.shape == (50, 2)
    assert np.corrcoef(batch_predictions.T)[0, 1] < -0.9
    assert_allclose(np.vstack([model.predict(data.X_test[[k]]) for k in range(3)]), batch_predictions[:3], rtol=1e-6)


def test_fit_without_target_labels_succeeds_or_suggests_alternatives(estimator, data, fit_clone):
    if estimator._needs_target_labels:
        with pytest.raises(ValueError, match="KMMRegressor"):
            fit_clone(estimator, y_target=None)
    else:
        without_labels, with_nan_labels = (
            fit_clone(estimator, y_target=labels) for labels in (None, np.full(30, np.nan))
        )
        assert_array_equal(without_labels.predict(data.X_test), with_nan_labels.predict(data.X_test))


def test_source_weights_are_normalized_and_follow_row_order(estimator, data, fit_clone):
    model = fit_clone(estimator)
    assert hasattr(model, "source_weights_") == (
        any(
            substring in type(model).__name__
            for substring in ("WANN", "KMM", "KLIEP", "ULSIF", "Weighting", "TrAda", "GDM", "Shift", "IWN")
        )
    )
    if hasattr(model, "source_weights_"):
        assert model.source_weights_.min() >= 0
        assert model.source_weights_.mean() == pytest.approx(1)
        assert_allclose(
            fit_clone(estimator, X=data.X[::-1], y=data.y[::-1]).source_weights_[::-1],
            model.source_weights_,
            atol=1e-6,
        )
    if hasattr(model, "predict_weights"):
        assert_allclose(model.predict_weights(data.X), model.source_weights_)


def test_fit_supports_multiple_sources(estimator, data, fit_clone):
    model = fit_clone(estimator, source_domain=np.repeat(["north", "south", "east"], 20))
    assert np.corrcoef(model.predict(data.X_test), data.y_test)[0, 1] > 0.6


def test_pickle_contains_only_public_paths(estimator, data, fit_clone):
    model = fit_clone(estimator)
    saved = pickle.dumps(model)
    assert not re.search(rb"skda[\w.]*\._", saved)
    loaded = pickle.loads(saved)
    assert_array_equal(loaded.predict(data.X_test), model.predict(data.X_test))


def test_newer_saved_format_raises_value_error():
    with pytest.raises(ValueError, match="Cannot load saved format 99: .*Upgrade skda"):
        skda.KMMRegressor().__setstate__({"_skda_format": 99})


def test_subprocess_load_and_refit_reproduce_predictions(estimators, data, tmp_path, fit_clone):
    models = [fit_clone(estimator) for estimator in estimators]
    joblib.dump((models, vars(data), [model.predict(data.X_test) for model in models]), tmp_path / "models")
    script = """if True:
        import sys, joblib, numpy as np, sklearn
        models, data, expected = joblib.load(sys.argv[1])
        for model, values in zip(models, expected):
            np.testing.assert_allclose(model.predict(data["X_test"]), values, atol=1e-9)
        assert "tensorflow" not in sys.modules
        for model, values in zip(models, expected):
            model = sklearn.clone(model).fit(data["X"], data["y"], X_target=data["X_target"], y_target=data["y_target"])
            np.testing.assert_allclose(model.predict(data["X_test"]), values, atol=1e-6)
    """
    result = subprocess.run([sys.executable, "-c", script, tmp_path / "models"], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_concurrent_fits_match_serial_fits(estimator, data, fit_clone):
    def fit_predict(seed):
        return fit_clone(clone(estimator).set_params(random_state=seed), y=data.y + seed).predict(data.X_test)

    with ThreadPoolExecutor(2) as pool:
        assert_allclose(list(pool.map(fit_predict, [1, 2])), [fit_predict(1), fit_predict(2)], atol=1e-6)


def test_docstring_contains_all_parameters_and_example(estimator):
    doc = type(estimator).__doc__
    assert all(f"\n{name} : " in doc for name in inspect.signature(type(estimator)).parameters)
    assert ">>>" in doc
