"""The two-stage estimators keep every method after loading from each saved format. See write_ensembles.py."""

import lzma
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skda._persistence.state import SAVED_FORMAT
from skda.ensemble._graph.expression import OPERATIONS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of scikit-learn's version, and of findings

FIXTURE_DIRECTORY = Path(__file__).with_name("saved")


def read_fixture(path):
    return pickle.loads(lzma.decompress(path.read_bytes()))


FORMAT_1_CORRECTIONS = read_fixture(FIXTURE_DIRECTORY / "corrections_1.xz")[1]
CASES = {
    (path.stem, name): case
    for path in sorted([*FIXTURE_DIRECTORY.glob("tables_*.xz"), *FIXTURE_DIRECTORY.glob("ensembles_*.xz")])
    for name, case in read_fixture(path).items()
}


def select_cases(file_pattern):
    """Return the mark that parametrizes `key` over the cases of the fixture files that match the regex."""
    return pytest.mark.parametrize("key", [key for key in CASES if re.fullmatch(file_pattern, key[0])], ids=" ".join)


def restore_table(case):
    if not isinstance(case["rows"], dict):
        return case["rows"]
    X = pd.DataFrame(case["rows"])
    return X.assign(when=pd.to_datetime(X["when"]).dt.tz_convert("Asia/Tokyo")) if "when" in X else X


def corrupt_first_column(X):
    corrupted = X.copy()
    (corrupted.iloc if isinstance(X, pd.DataFrame) else corrupted)[:, 0] *= 50
    return corrupted


@pytest.mark.parametrize("name", FORMAT_1_CORRECTIONS)
def test_format_1_correction_reproduces_outputs_after_saving_again(name, load_bytes):
    pickled, X, expected_outputs, attributes = FORMAT_1_CORRECTIONS[name]
    X = pd.DataFrame(X) if isinstance(X, dict) else X
    loaded = load_bytes(pickled)
    for model in loaded, pickle.loads(pickle.dumps(loaded)):
        for method, expected in expected_outputs.items():
            assert_allclose(getattr(model, method)(X), expected, rtol=1e-6, atol=1e-7, err_msg=method)
        assert {name: getattr(model, name) for name in attributes} == attributes
    with pytest.raises(ValueError, match="Fit it again"):
        loaded.adapt(X)


@select_cases(".*")
def test_saved_model_reproduces_predictions_after_saving_again_as_data(key, load_bytes):
    case = CASES[key]
    pickled = pickle.dumps(load_bytes(case["saved"]))
    public_paths = {b"skda.base", b"skda.AutoTransferRegressor", b"skda.ResidualTransferRegressor"}
    assert set(re.findall(rb"skda\.[\w.]*", pickled)) <= public_paths
    model, X = pickle.loads(pickled), restore_table(case)[-12:]
    for method in "predict", "predict_interval":
        assert_allclose(getattr(model, method)(X), case[method], rtol=1e-6, atol=1e-6)


@select_cases(r"(tables|ensembles)_[2-9]")
def test_saved_model_supports_report_adapt_and_rows_to_label(key):
    case = CASES[key]
    model, X, y = pickle.loads(case["saved"]), restore_table(case), case["labels"]
    assert model.report() == case["report"]
    assert len(set(model.rows_to_label(X, 5))) == 5
    y_shifted, is_labelled = y + y.std(axis=0), np.arange(len(y)) % 4 < 2
    adapted = model.adapt(X[is_labelled], y_shifted[is_labelled])
    r2_before, r2_after = (estimator.score(X[~is_labelled], y_shifted[~is_labelled]) for estimator in (model, adapted))
    assert r2_after > max(r2_before + 0.3, 0.2)
    assert len(set(adapted.rows_to_label(X, 5))) == 5


@select_cases(r"ensembles_\d")
def test_saved_model_reproduces_report_fields_and_check(key):
    case = CASES[key]
    model, X = pickle.loads(case["saved"]), restore_table(case)
    assert [finding.kind for finding in model.report().findings] == case["finding_kinds"]
    assert_array_equal(model.report().expected_error, case["expected_error"])
    checks = model.check(X, case["labels"]), model.check(corrupt_first_column(X))
    for check, (holds, columns, is_outlier) in zip(checks, case["checks"], strict=True):
        assert (check.holds, check.columns) == (holds, columns)
        assert_array_equal(check.unfamiliar, is_outlier)


@select_cases(r"ensembles_\d")
def test_saved_model_reproduces_first_row_to_label(key):
    """A model without target labels stores no covariance, so it selects rows by the current version's prior."""
    case = CASES[key]
    model = pickle.loads(case["saved"])
    rows = model.rows_to_label(restore_table(case), 5)
    assert len(set(rows)) == 5
    if "covariance 0" in model._target_model["graph"]["outputs"]:
        assert rows[0] == case["rows_to_label"][0]


@select_cases("tables_2")
def test_format_2_model_supports_check_after_adapt(key):
    case = CASES[key]
    model, X = pickle.loads(case["saved"]), restore_table(case)
    with pytest.raises(ValueError, match="Call adapt"):
        model.check(X)
    adapted = model.adapt(X, case["labels"])
    assert adapted.check(X).holds
    assert not adapted.check(corrupt_first_column(X)).holds


def collect_operation_names(file):
    models = [pickle.loads(case["saved"]) for key, case in CASES.items() if key[0] == file]
    return {name for model in models for name, _ in model._target_model["graph"]["steps"]}


def test_fixtures_cover_every_operation():
    assert len(collect_operation_names("ensembles_3")) == 54
    names = [collect_operation_names(f"ensembles_{number}") for number in range(3, SAVED_FORMAT + 1)]
    assert set().union(*names) == OPERATIONS.keys()
