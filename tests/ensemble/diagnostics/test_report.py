"""The `Report` class."""

import copy
import pickle

import pytest
from numpy.testing import assert_array_equal

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_report_is_copyable_str_that_shares_no_state_with_model(dataset):
    model = dataset.adapt_model()
    report = model.report()
    assert isinstance(report, str)
    assert report.splitlines()[: len(report.findings)] == [finding.text for finding in report.findings]
    for report_copy in pickle.loads(pickle.dumps(report)), copy.deepcopy(report):
        assert (report_copy, report_copy.findings) == (report, report.findings)
    expected_range = report.expected_error_range.copy()
    report.expected_error_range[:] = 0
    assert_array_equal(model.report().expected_error_range, expected_range)


def test_html_escapes_column_names(dataset):
    X, X_target = (frame[:60].rename(columns={"flow": "<b>flow</b>"}) for frame in (dataset.X, dataset.X_target))
    report = AutoTransferRegressor().fit(X, dataset.y[:60], X_target=X_target * [1000, 1, 1, 1]).report()
    assert "&lt;b&gt;flow" in report._repr_html_()
    assert "<b>" not in report._repr_html_()
