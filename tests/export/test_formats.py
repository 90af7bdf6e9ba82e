"""Round trips through skops, MLflow and ONNX, which run the code blocks of doc/shipping.rst where it has them."""

import pickle
import re
import textwrap
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skops.io
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

from skda import PooledRegressor
from skda._utils.serialization import CLASS_PATH_KEY
from skda.export import distill, to_onnx

MANUAL = (Path(__file__).parents[2] / "doc" / "shipping.rst").read_text("utf-8")
CODE_BLOCKS = [textwrap.dedent(block) for block in re.findall(r"code-block:: python\n((?:\n|   .*\n)+)", MANUAL)]
LOAD_INPUTS_CODE = 'import pickle, numpy\nglobals().update(pickle.load(open("inputs.pkl", "rb")))\n'


def find_code_block(substring):
    """Return the only code block of the manual that contains `substring`."""
    (block,) = (block for block in CODE_BLOCKS if substring in block)
    return block


def test_skops_round_trip_requires_trusting_only_estimator_class(estimator, data):
    model = estimator.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    loaded = skops.io.loads(skops.io.dumps(model), trusted=[type(model)])
    assert_allclose(loaded.predict(data.X_test), model.predict(data.X_test))


@pytest.mark.parametrize("path", ["collections.OrderedDict", "skda.base._estimator.BaseEstimator"])
def test_setstate_with_unregistered_class_raises_value_error(path, data):
    state = PooledRegressor().fit(data.X, data.y).__getstate__()
    state["estimator_"][CLASS_PATH_KEY] = path
    with pytest.raises(ValueError, match="not a model component"):
        PooledRegressor().__setstate__(state)


@pytest.mark.parametrize(("save_call", "load_call"), [("skops.io.dump", "skops.io.load"), ("log_model", "load_model")])
def test_round_trip_in_subprocess_preserves_intervals_and_adapt(
    save_call, load_call, distillation, tmp_path, run_in_subprocess
):
    adapted = distillation.model.adapt(distillation.X_test[:20], distillation.y_test[:20])
    inputs = {
        "rows": distillation.X_test,
        "y": distillation.y_test,
        "expected": [estimator.predict_interval(distillation.X_test) for estimator in (distillation.model, adapted)],
    }
    (tmp_path / "inputs.pkl").write_bytes(pickle.dumps(inputs | {"model": distillation.model}))
    run_in_subprocess(LOAD_INPUTS_CODE + find_code_block(save_call))
    (tmp_path / "inputs.pkl").write_bytes(pickle.dumps(inputs))
    assertion_code = """
actual = [estimator.predict_interval(rows) for estimator in (model, model.adapt(rows[:20], y[:20]))]
numpy.testing.assert_allclose(actual, expected)
"""
    run_in_subprocess(LOAD_INPUTS_CODE + find_code_block(load_call) + assertion_code)


def test_skops_round_trip_preserves_student_predictions(distillation):
    loaded = skops.io.loads(skops.io.dumps(distillation.student), trusted=["numpy.dtype"])
    assert_allclose(loaded.predict(distillation.X_test), distillation.student.predict(distillation.X_test))


def test_onnxruntime_matches_student_predictions(distillation, tmp_path, run_in_subprocess):
    rows = distillation.X_test.assign(crew=np.where(np.arange(300) < 9, "new", distillation.X_test["crew"]))
    assert rows["flow"].isna().any() and rows["fuel"].isna().any() and (rows["load"] == -9999).any()
    (tmp_path / "inputs.pkl").write_bytes(pickle.dumps({"small": distillation.student, "rows": rows}))
    run_in_subprocess(LOAD_INPUTS_CODE + find_code_block("to_onnx"))
    (tmp_path / "inputs.pkl").write_bytes(pickle.dumps({"rows": rows}))
    block_imports_code = 'import sys\nsys.modules["skda"] = sys.modules["sklearn"] = None\n'
    run_in_subprocess(
        block_imports_code
        + LOAD_INPUTS_CODE
        + find_code_block("InferenceSession")
        + 'numpy.save("predictions", predictions)'
    )
    assert_allclose(np.load(tmp_path / "predictions.npy").ravel(), distillation.student.predict(rows), rtol=1e-9)


@pytest.mark.usefixtures("short_training")
@pytest.mark.parametrize("is_frame", [True, False])
def test_onnx_keeps_outputs_column_names_and_unix_seconds(is_frame):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"temp (°C)": rng.normal(size=200), "variable": 1.7e9 + rng.uniform(0, 600, 200)})
    Y = np.c_[X["temp (°C)"], (X["variable"] - 1.7e9) / 100]
    X = X if is_frame else X.to_numpy()
    student = distill(PooledRegressor(LinearRegression()).fit(X, Y), X)
    session = onnxruntime.InferenceSession(to_onnx(student, X).SerializeToString())
    feed = {name: X[[name]].to_numpy() for name in X} if is_frame else {"X": X}
    assert [each.name for each in session.get_inputs()] == list(feed)
    assert_allclose(session.run(None, feed)[0], student.predict(X), atol=1e-6)


def test_to_onnx_raises_for_other_models_and_for_unfaithful_result(distillation, monkeypatch):
    with pytest.raises(ValueError, match="must be a result of skda.export.distill"):
        to_onnx(distillation.model, distillation.X_test)
    monkeypatch.setattr("skda.export._onnx.predict_2d", lambda model, X: model.predict(X)[:, None] + 0.01)
    with pytest.raises(ValueError, match="onnxruntime predicts"):
        to_onnx(distillation.student, distillation.X_test)
