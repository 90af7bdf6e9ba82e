"""Sentinels, label outliers and dependent rows are detected, and have a bounded effect on the error."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor

from skda import AutoTransferRegressor, PooledRegressor, ResidualTransferRegressor

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("sentinel", [-9999, 999.9, 65535, 9.96921e36, -12345])
def test_sentinel_warns_and_is_imputed_like_nan(dataset, assert_warns_once, sentinel):
    X = dataset.X_target
    X_sentinel, X_missing = (X.assign(heat=X["heat"].mask(X.index % 10 == 0, value)) for value in (sentinel, np.nan))
    pattern = r"X_target column 'heat': the sentinel \S+ was treated as missing"
    model = assert_warns_once(lambda: dataset.adapt_model(X_sentinel), pattern)
    assert_allclose(model.predict_interval(X_sentinel), dataset.adapt_model(X_missing).predict_interval(X_missing))
    assert dataset.compute_mse(model, X_sentinel) < 1.2 * dataset.compute_mse(dataset.adapt_model())


def test_mistyped_and_swapped_labels_are_down_weighted(dataset):
    clean_mse = dataset.compute_mse(dataset.adapt_model())
    y_mistyped, y_swapped = dataset.y_target.copy(), dataset.y_target.copy()
    y_mistyped[[4, 7]] = 0, 10 * y_mistyped[7]
    assert "y_target[4, 7] are outliers" in dataset.adapt_model(y=y_mistyped).report()
    errors = []
    for rows in np.arange(100).reshape(5, 20):
        X, y, factors = dataset.X_target.iloc[rows], dataset.y_target[rows], np.ones(20)
        factors[[4, 7]] = 0, 10
        errors.append([dataset.compute_mse(dataset.source_model.adapt(X, labels)) for labels in (factors * y, y)])
    mistyped_total, clean_total = np.sum(errors, axis=0)
    assert mistyped_total < 1.25 * clean_total

    swapped_rows = np.sort(np.argsort(dataset.y_target[:20])[[2, -3]])
    y_swapped[swapped_rows] = y_swapped[swapped_rows[::-1]]
    model = dataset.adapt_model(y=y_swapped)
    outlier_rows = [finding.rows for finding in model.report().findings if finding.kind == "wrong label"]
    assert outlier_rows == [swapped_rows.tolist()]
    assert dataset.compute_mse(model) < 1.1 * clean_mse


@pytest.mark.parametrize(
    "corrupt_labels", [lambda y: 10 * y, lambda y: 0 * y, lambda y: 15], ids=["times 10", "zero", "constant"]
)
def test_adapt_tolerates_twenty_percent_label_outliers(dataset, corrupt_labels):
    y_target = np.where(np.arange(400) < 4, corrupt_labels(dataset.y_target), dataset.y_target)
    assert dataset.compute_mse(dataset.adapt_model(y=y_target)) < 0.3


def make_replicates(dataset, n_samples=15):
    """Return 4 noisy replicates of each of the first `n_samples` target rows, and the index of each one's original."""
    rng, rows = np.random.default_rng(0), np.repeat(np.arange(n_samples), 4)
    noise = 0.02 * dataset.X_target.std().to_numpy() * rng.normal(size=(4 * n_samples, 4))
    return dataset.X_target.iloc[rows] + noise, rows


@pytest.mark.parametrize(("label_noise", "expected_text"), [(0, "replicates of 15 samples"), (0.01, "form 15 groups")])
def test_target_replicates_are_detected(dataset, label_noise, expected_text):
    X_target, rows = make_replicates(dataset)
    y_target = dataset.y_target[rows] + label_noise * np.random.default_rng(1).normal(size=60)
    model = dataset.source_model.adapt(X_target, y_target)
    assert expected_text in model.report()
    baseline = dataset.source_model.adapt(dataset.X_target[:15], dataset.y_target[:15])
    assert dataset.compute_mse(model) < 1.25 * dataset.compute_mse(baseline)
    assert dataset.compute_coverage(model) > dataset.compute_coverage(baseline) - 0.1


def test_target_groups_increase_coverage_under_batch_effects(dataset):
    batches = np.arange(400) // 8
    batch_means = {name: dataset.X_target[name].groupby(batches).transform("mean") for name in ("draft", "heat")}
    X, y = dataset.X_target.assign(**batch_means), dataset.y_target + np.random.default_rng(0).normal(size=50)[batches]
    y = y + (dataset.compute_true_mean(X) - dataset.compute_true_mean(dataset.X_target))
    coverage_with_groups, coverage_without_groups = (
        dataset.compute_coverage(dataset.source_model.adapt(X[:56], y[:56], target_groups=groups), X, y)
        for groups in (batches[:56].astype(str), None)
    )
    assert coverage_with_groups > max(0.8, coverage_without_groups)


def test_cross_validation_does_not_split_replicates_or_groups(dataset):
    X_target, rows = make_replicates(dataset, 25)
    target = {"X_target": X_target, "y_target": np.random.default_rng(1).normal(size=25)[rows]}
    nearest_neighbor, cv = PooledRegressor(KNeighborsRegressor(1), 1), KFold(4, shuffle=True, random_state=0)
    assert cross_val_score(nearest_neighbor, dataset.X, dataset.y, params=target, cv=cv).mean() < 0

    test_groups = []

    def record_test_groups(estimator, X, y):
        test_groups.append(X.index % 6)
        return 0

    target = {"X_target": dataset.X_target[:24], "y_target": dataset.y_target[:24], "target_groups": np.arange(24) % 6}
    model = ResidualTransferRegressor(Ridge())
    cross_val_score(model, dataset.X, dataset.y, params=target, cv=3, scoring=record_test_groups)
    assert [groups.value_counts().tolist() for groups in test_groups] == [[4, 4]] * 3


def test_target_duplicates_of_source_rows_do_not_reduce_coverage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 4))
    y = X[:, 0] + rng.normal(size=600)
    X_remeasured = X[:25] + 0.01 * rng.normal(size=(25, 4))
    model = AutoTransferRegressor().fit(X[:200], y[:200], X_target=X_remeasured, y_target=y[:25] + 1)
    low, high = model.predict_interval(X[200:]).T
    assert np.mean((low < y[200:] + 1) & (y[200:] + 1 < high)) > 0.8
    assert "25 labelled rows have the features of source rows" in model.report()


def test_source_replicates_do_not_reduce_coverage():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(380, 4))
    y, rows = X[:, 0] + rng.normal(size=380), np.repeat(np.arange(80), 3)
    model = AutoTransferRegressor().fit(X[rows] + 0.02 * rng.normal(size=(240, 4)), y[rows])
    low, high = model.predict_interval(X[80:]).T
    assert np.mean((low < y[80:]) & (y[80:] < high)) > 0.8
