"""A fitted model is stored as builtin containers and arrays, independently of the fitting code."""

import io
import pickle

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

FITTING_CONSTANTS = [
    "_source.output.SOFT_CLIP_WIDTH",
    "_target.design.LEAF_RANGE",
    "_target.hypernetwork.conditioning.JITTER",
    "_target.source_view_builder.MIN_NOISE_STD",
]


def test_pickle_references_one_package_function(dataset):
    global_names = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            global_names.add(f"{module}.{name}")
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(pickle.dumps(dataset.adapt_model()))).load()
    package_names = {name for name in global_names if not name.startswith(("numpy", "builtins"))}
    assert package_names == {"skda.base.blank"}


def test_fitted_model_invariant_to_fitting_constants(dataset, monkeypatch):
    model = dataset.adapt_model()
    expected = model.predict_interval(dataset.X_target)
    for name in FITTING_CONSTANTS:
        monkeypatch.setattr(f"skda.ensemble.{name}", 0.5)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(dataset.X_target), expected)
    assert not np.allclose(dataset.adapt_model().predict_interval(dataset.X_target), expected)


def test_adapted_models_share_source_model_in_one_pickle(dataset):
    X_target, y_target, source_model = dataset.X_target, dataset.y_target, dataset.source_model
    models = [source_model.adapt(X_target[start:][:10], y_target[start:][:10] + start) for start in range(10)]
    serialized = pickle.dumps(models)
    assert len(serialized) < 3.5 * len(pickle.dumps(source_model)) < 2e6
    for model, loaded in zip(models, pickle.loads(serialized)):
        assert_allclose(loaded.predict_interval(X_target), model.predict_interval(X_target))
