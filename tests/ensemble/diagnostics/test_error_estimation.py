"""The expected RMSE in the report."""

import numpy as np
import pytest

from skda import AutoTransferRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("n_labels", [3, 6, 30])
def test_expected_error_approximates_test_rmse_and_range_covers_it(dataset, n_labels):
    ratios, is_covered = [], []
    for seed in range(20):
        rows = np.random.default_rng(seed).permutation(100)
        model = dataset.adapt_model(dataset.X_target.iloc[rows], dataset.y_target[rows], n_labels)
        report, test_rmse = model.report(), np.sqrt(dataset.compute_mse(model))
        ratios.append(report.expected_error / test_rmse)
        is_covered.append(report.expected_error_range[0] < test_rmse < report.expected_error_range[1])
    max_ratio = 1.75 if n_labels == 3 else 1.5  # few labels cannot establish that the shift is only an offset
    assert 0.8 < np.median(ratios) < max_ratio
    assert min(ratios) > 0.5
    assert np.mean(is_covered) >= 0.8


def test_expected_error_is_source_rmse_before_adapt_and_nan_without_labels_or_standards(dataset):
    source_model, standards = dataset.source_model, (dataset.X[:6], dataset.X[:6] + 0.1)
    source_rmse = np.sqrt(dataset.compute_mse(source_model, y=dataset.y_target - 1.5))
    assert source_model.report().expected_error == pytest.approx(source_rmse, rel=0.2)
    assert np.isnan(dataset.adapt_model(n_labels=0).report().expected_error)
    assert source_model.adapt(dataset.X_target, standards=standards).report().expected_error > 0.25


def test_expected_error_is_per_output(dataset):
    Y, Y_target = (np.c_[y, 100 * y] for y in (dataset.y, dataset.y_target))
    report = AutoTransferRegressor().fit(dataset.X[:80], Y[:80]).adapt(dataset.X_target[:20], Y_target[:20]).report()
    assert report.expected_error[1] == pytest.approx(100 * report.expected_error[0], rel=0.2)
    assert report.expected_error_range.shape == (2, 2)
