"""The selection of rows to label."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skda.ensemble._active_learning import select_greedily


def test_select_greedily_matches_exhaustive_search_at_each_step(rng):
    A, noise_variances = rng.normal(size=(15, 6)), rng.uniform(0.1, 2, 15)
    K = A @ A.T

    def compute_posterior_trace(rows):
        label_covariance = K[np.ix_(rows, rows)] + np.diag(noise_variances[rows])
        return np.trace(K - K[:, rows] @ np.linalg.solve(label_covariance, K[rows]))

    expected = []
    for _ in range(5):
        expected.append(min(set(range(15)) - set(expected), key=lambda row: compute_posterior_trace([*expected, row])))
    assert_array_equal(select_greedily(K[None].copy(), noise_variances[None], 5), expected)


def test_rows_to_label_reduces_mse_versus_random_rows_and_retains_coverage(dataset):
    X, source_model = dataset.X_target, dataset.source_model
    y = dataset.y_target + (X["load"].to_numpy() - 5) * 1.5 - 0.1 * (X["heat"].to_numpy() - 60)
    selected_errors, random_errors, coverages = [], [], []
    for seed in range(12):
        pool = np.random.default_rng(seed).permutation(400)[:100]
        rows = pool[source_model.rows_to_label(X.iloc[pool], 8)]
        assert len(set(rows)) == 8
        model = source_model.adapt(X.iloc[rows], y[rows])
        selected_errors.append(dataset.compute_mse(model, y=y))
        coverages.append(dataset.compute_coverage(model, y=y))
        random_errors.append(dataset.compute_mse(source_model.adapt(X.iloc[pool[:8]], y[pool[:8]]), y=y))
    assert np.mean(selected_errors) < 0.8 * np.mean(random_errors)
    assert np.mean(coverages) > 0.8


def test_rows_to_label_selects_rows_far_from_labelled_rows(dataset):
    X, flow = dataset.X_target, dataset.X_target["flow"].to_numpy()
    low_flow_rows = np.argsort(flow)[:15]
    model = dataset.source_model.adapt(X.iloc[low_flow_rows], dataset.y_target[low_flow_rows])
    assert flow[model.rows_to_label(X, 1)[0]] > 10


def test_rows_to_label_indexes_whole_of_large_pool_in_other_units(dataset):
    X_pool = dataset.X_target.sample(20_000, replace=True, random_state=0)
    rows = dataset.source_model.rows_to_label(X_pool.assign(flow=1000 * X_pool["flow"], site="new"), 12)
    assert rows.max() > 5000
    assert X_pool.iloc[rows].index.nunique() == 12


def test_rows_to_label_selects_unlabelled_sites(multi_site):
    X_pool, sites = multi_site.X_target, multi_site.X_target["site"]
    assert sites.iloc[multi_site.source_model.rows_to_label(X_pool, 8)].nunique() >= 7
    model = multi_site.adapt_model([8, 8, 8, 8, 0, 0, 0, 0])
    assert set(sites.iloc[model.rows_to_label(X_pool, 4)]) == {f"new {index}" for index in range(4, 8)}


def test_n_rows_above_pool_size_raises_value_error(dataset):
    with pytest.raises(ValueError, match="X_pool has 5 rows"):
        dataset.source_model.rows_to_label(dataset.X_target[:5], 6)
