"""The findings of the report."""

import re

import numpy as np
import pytest

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("error")


def parse_number(pattern, text):
    """Return the number that the group of `pattern` captures at the start of `text`."""
    match = re.match(pattern, text)
    assert match, text
    return float(match[1])


def test_each_input_change_has_finding_and_clean_target_has_none(dataset, input_changing_kinds):
    def collect_changes(model):
        findings = [finding for finding in model.report().findings if finding.kind in input_changing_kinds]
        return {finding.kind: finding.columns or finding.rows for finding in findings}

    assert collect_changes(dataset.adapt_model()) == {}
    X, y = dataset.X_target, dataset.y_target
    X_faulty = X.assign(flow=60 * X["flow"], heat=X["heat"].mask(X.index % 20 == 0, -999), draft=0.0)
    expected = {"units": ["flow"], "gap code": ["heat"], "broken sensor": ["draft"], "wrong label": [6]}
    with pytest.warns(UserWarning, match=r"See report\(\)"):
        model = dataset.adapt_model(X_faulty, y + 12 * (np.arange(400) == 6))
    assert collect_changes(model) == expected
    duplicated = np.r_[:15, :15]
    assert len(collect_changes(dataset.source_model.adapt(X.iloc[duplicated], y[duplicated]))["replicates"]) == 15


def test_clean_target_has_low_mse_and_four_findings(dataset):
    model, X, y = dataset.adapt_model(), dataset.X_target, dataset.y_target
    models = (dataset.source_model.adapt(X[start:][:20], y[start:][:20]) for start in range(0, 100, 20))
    assert np.mean(list(map(dataset.compute_mse, models))) < 0.16
    assert 0.8 < dataset.compute_coverage(model) < 0.98
    offset_line, error_line, adaptation_line, transfer_line = (finding.text for finding in model.report().findings)
    assert parse_number(r"The source model's bias on the target labels is (\S+)", offset_line) == pytest.approx(
        -1.5, abs=0.2
    )
    reported_rmse = parse_number(r"Expected RMSE on new target rows: (\S+)", error_line)
    assert reported_rmse == pytest.approx(np.sqrt(dataset.compute_mse(model)), rel=0.4)
    assert adaptation_line.endswith("unadapted source model: a gain of over one standard error.")
    assert transfer_line.endswith("a gain of over one standard error.")


def test_small_label_scale_is_reported_without_warning(dataset):
    report = dataset.adapt_model(y=1.6 * (dataset.y_target - 1.5)).report()
    assert parse_number(r"y_target is about (\S+) times", report) == pytest.approx(1.6, abs=0.15)


def test_unseen_category_is_quoted_in_original_letter_case(dataset):
    X, X_target = dataset.X[:60].assign(zone=["North", "South"] * 30), dataset.X_target[:20]
    X_target = X_target.assign(zone=["NORTH", "south", "McKinley Annex", "EAST"] * 5)
    model = AutoTransferRegressor().fit(X, dataset.y[:60], X_target=X_target)
    (finding,) = (finding for finding in model.report().findings if finding.kind == "new level")
    assert finding.columns == ["zone"]
    assert finding.text == "X_target column 'zone' has categories that X lacks: 'EAST', 'McKinley Annex'."
