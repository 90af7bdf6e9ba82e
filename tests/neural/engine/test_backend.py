"""Tests of importing TensorFlow: environment variables, forked processes and missing libraries."""

import multiprocessing
import os
import sys
from importlib.util import find_spec, module_from_spec

import pytest
from numpy.testing import assert_array_equal

from skda import NetworkRegressor
from skda._utils.environment import apply_environment_defaults
from skda.neural._engine.backend import ENVIRONMENT_DEFAULTS, VARIABLES_SET_BY_TENSORFLOW


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="The platform does not support fork.")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_process_predicts_and_fit_raises_value_error(data):
    model = NetworkRegressor(max_iter=2).fit(data.X, data.y)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(model.predict, [data.X]).get(60), model.predict(data.X))
        with pytest.raises(ValueError, match="spawn"):
            pool.apply_async(model.fit, [data.X, data.y]).get(60)


def test_environment_defaults_preserve_user_variables_and_concurrent_changes(monkeypatch):
    monkeypatch.setattr(os, "environ", {"TF_CPP_MIN_LOG_LEVEL": "1"})
    with apply_environment_defaults(ENVIRONMENT_DEFAULTS, VARIABLES_SET_BY_TENSORFLOW):
        assert (os.environ["TF_CPP_MIN_LOG_LEVEL"], os.environ["TF_ENABLE_ONEDNN_OPTS"]) == ("1", "0")
        os.environ.update(HDF5_PLUGIN_PATH="by TensorFlow", USER_VARIABLE="concurrent", TF_NUM_INTRAOP_THREADS="77")
    assert os.environ == {"TF_CPP_MIN_LOG_LEVEL": "1", "USER_VARIABLE": "concurrent", "TF_NUM_INTRAOP_THREADS": "77"}


@pytest.mark.parametrize(
    ("module", "library", "library_pattern"),
    [("skda.neural._engine.backend", "tensorflow", "needs TensorFlow"), ("skda.features._pot", "ot", "need POT")],
)
@pytest.mark.parametrize(
    ("python_version", "hint_pattern"), [((3, 14), "pip install"), ((3, 15), "no .* 3.15.*needs Python 3.14")]
)
def test_missing_library_error_contains_hint_for_python_version(
    module, library, library_pattern, python_version, hint_pattern, monkeypatch
):
    spec = find_spec(module)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.setattr(sys, "version_info", python_version)
    with pytest.raises(ModuleNotFoundError, match=f"{library_pattern}.*{hint_pattern}"):
        spec.loader.exec_module(module_from_spec(spec))
