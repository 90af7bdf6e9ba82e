"""Every estimator loads from every saved format. Run this file as a script to write the current format's fixture."""

import lzma
import pickle
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.tree import DecisionTreeRegressor

import skda
from skda._persistence.state import SAVED_FORMAT
from skda.export import load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of scikit-learn's version, and of findings

FIXTURE_DIRECTORY = Path(__file__).with_name("saved")
FIXTURES = {
    path.stem: pickle.loads(lzma.decompress(path.read_bytes()))[1]
    for path in sorted(FIXTURE_DIRECTORY.glob("format_*.xz"))
}
ROW_INDEX = np.arange(36.0)[:, None]
ROWS = np.sin(ROW_INDEX * np.arange(1, 19)) + np.cos(ROW_INDEX)
LABELS = ROWS[:, 0] + ROWS[:, 1] ** 2 + (ROW_INDEX[:, 0] >= 24)


def make_features(case_name):
    """Return the 36 rows of the case: 24 of the source, 8 of the target and 4 to test on."""
    if incomplete_column := {"raw table": "gaps", "encoded table": "z"}.get(case_name):
        return pd.DataFrame({"x": ROWS[:, 0], incomplete_column: [1.0, np.nan, 3.0] * 12, "site": ["a", "b"] * 18})
    return ROWS if case_name == "whitened" else ROWS[:, :2]


def collect_outputs(model, X):
    """Return the results of the model's prediction methods on X, and its numeric fitted attributes, by name."""
    outputs = {"predict": model.predict(X)}
    for method in "predict_interval", "predict_weights":
        if hasattr(model, method):
            outputs[method] = getattr(model, method)(X)
    if hasattr(model, "noise_"):
        outputs["std"] = model.predict(X, return_std=True)[1]
    if hasattr(model, "loss_curve_"):
        outputs["keras"] = np.asarray(model.model_(X))
    attributes = {name: value for name, value in vars(model).items() if name.endswith("_")}
    return outputs | {name: value for name, value in attributes.items() if np.asarray(value).dtype.kind in "fib"}


@pytest.mark.parametrize(("file", "name"), [(file, name) for file, cases in FIXTURES.items() for name in cases])
def test_saved_estimator_reproduces_outputs(file, name, load_bytes):
    pickled, expected_outputs = FIXTURES[file][name]
    model = load_bytes(pickled)
    assert clone(model).get_params(deep=False).keys() <= vars(model).keys()
    outputs = collect_outputs(model, make_features(name)[32:])
    for output_name, expected in expected_outputs.items():
        assert_allclose(outputs[output_name], expected, rtol=1e-5, atol=1e-7, err_msg=output_name)


def test_current_format_fixture_covers_every_estimator():
    assert FIXTURES[f"format_{SAVED_FORMAT}"].keys() >= set(skda.__all__)


@pytest.mark.parametrize("compress", [0, 3, ("xz", 1)])
def test_load_reads_joblib_file_with_current_sklearn_trees(compress, tmp_path):
    model = skda.ResidualTransferRegressor(DecisionTreeRegressor()).fit(ROWS, LABELS)
    joblib.dump([model], tmp_path / "model", compress)
    assert_allclose(load(tmp_path / "model")[0].predict(ROWS), LABELS)


def test_load_with_incompatible_user_trees_raises_value_error(load_bytes):
    class IncompatibleTree:
        def __reduce__(self):
            return type(DecisionTreeRegressor().fit(ROWS, LABELS).tree_), ("other", "arguments"), {"nodes": ROWS}

    with pytest.raises(ValueError, match="trees of an older scikit-learn"):
        load_bytes(pickle.dumps([IncompatibleTree()]))


def make_unfitted_cases():
    """Return every public estimator, and variants that store other attributes, by case name."""
    import keras

    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, "tanh"), keras.layers.Dense(1)])
    return {name: getattr(skda, name)() for name in skda.__all__} | {
        "DINO-TRAIN": skda.DINORegressor("train"),
        "whitened": skda.NetworkRegressor(),
        "raw table": skda.AutoTransferRegressor(),
        "user network": skda.NetworkRegressor(model=network),
        "entropic transport": skda.OptimalTransportRegressor(method="entropic"),
        "linear GDM": skda.GDMRegressor(kernel="linear"),
        "encoded table": skda.KMMRegressor(skda.AutoTransferRegressor()),
        "DINO with two sources": skda.DINORegressor(),
    }


def record_case(name, model):
    """Fit the model on the case's data. Return its pickle, and its outputs on the test rows."""
    X, parameters = make_features(name), model.get_params()
    if "hidden_layer_sizes" in parameters and parameters.get("mode", "train") == "train":
        model.set_params(hidden_layer_sizes=4, max_iter=50)
    if "min_outside_share" in parameters:
        model.set_params(min_outside_share=0)
    source_domain = np.arange(24) % 2 if name == "DINO with two sources" else None
    model.fit(X[:24], LABELS[:24], X_target=X[24:32], y_target=LABELS[24:32], source_domain=source_domain)
    return pickle.dumps(model), collect_outputs(model, X[32:])


if __name__ == "__main__":
    cases = {name: record_case(name, model) for name, model in make_unfitted_cases().items()}
    versions = {library: version(library) for library in ("scikit-learn", "keras")}
    (FIXTURE_DIRECTORY / f"format_{SAVED_FORMAT}.xz").write_bytes(lzma.compress(pickle.dumps((versions, cases))))
