import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skda import KMMRegressor
from skda._persistence import format_3
from skda._persistence.state import STORED_FIELDS_KEY, from_saved_state
from skda._utils.serialization import CLASS_PATH_KEY, FORMAT_KEY, from_dict, make_stored_record, store_as, to_dict


class KMMSubclass(KMMRegressor):
    """A user's subclass, whose private attribute has a name that format 3 used for other estimators."""

    def fit(self, X, y, **fit_params):
        self._mean = y.mean()
        return super().fit(X, y, **fit_params)


def iterate_estimator_states(value):
    """Yield the state of every estimator that is nested in the serialized `value`."""
    if isinstance(value, dict) and FORMAT_KEY in value:
        yield value
        yield from iterate_estimator_states([*value.values(), *value[STORED_FIELDS_KEY].values()])
    elif isinstance(value, dict) and CLASS_PATH_KEY in value:
        yield from iterate_estimator_states(value["state"])
    elif isinstance(value, list | tuple):
        for item in value:
            yield from iterate_estimator_states(item)


def test_every_private_attribute_declares_a_stored_key(short_training_estimator, data):
    model = short_training_estimator.fit(data.X, data.y, X_target=data.X_target, y_target=data.y_target)
    names = {name for state in iterate_estimator_states(model.__getstate__()) for name in state}
    assert {name for name in names if name.startswith("_")} == {FORMAT_KEY, STORED_FIELDS_KEY}


def test_stored_record_loads_after_field_is_renamed():
    @make_stored_record
    class Original:
        old_name: float = store_as("scale")

    @make_stored_record
    class Renamed:
        new_name: float = store_as("scale")

    assert to_dict(Original(2.0)) == Original(2.0).__getstate__() == {"scale": 2.0}
    assert from_dict(Renamed, to_dict(Original(2.0))).new_name == 2.0


def test_subclass_attribute_keeps_its_name(data):
    model = KMMSubclass().fit(data.X, data.y, X_target=data.X_target)
    loaded = copy.deepcopy(model)
    assert loaded._mean == data.y.mean()
    assert_array_equal(loaded.predict(data.X_test), model.predict(data.X_test))
    attributes = from_saved_state(KMMSubclass, {FORMAT_KEY: 3, "_mean": 1.0, "_flat": True})
    assert attributes == {"_mean": 1.0, "_y_is_1d": True}


def test_format_3_migration_leaves_shared_records_unchanged():
    graph = {"inputs": ["numbers"], "constants": [np.eye(2)], "steps": [("neural", [0, 1]), ("row_sums", [2])]}
    state = {"_source": {"program": graph | {"outputs": {"votes": 3}}}}
    original = pickle.dumps(state)
    _, fields = format_3.migrate_state(state, "skda.AutoTransferRegressor", {"source_model"})
    migrated = fields["source_model"]["graph"]
    assert pickle.dumps(state) == original
    assert migrated["constants"][1:] == pytest.approx([2, 2**0.5, 1])
    assert migrated["steps"] == [("nngp_kernel", [0, 1, 2, 3, 4]), ("sum_rows", [5])]
    assert (migrated["inputs"], migrated["outputs"]) == (["numeric_values"], {"tree_predictions": 6})
