import numpy as np
import pandas as pd
import pytest
from scipy.stats import gmean, sem

from ..summary import ERROR_FLOOR, average_draws, compare_metrics, compute_fault_costs, estimate_ratio, find_worst_tasks


def make_results(errors, condition="clean"):
    """Return records in the format of training.evaluate, for one task per error. The errors include the floor."""
    tasks = pd.DataFrame({"task": range(len(errors)), "error": np.subtract(errors, ERROR_FLOOR)})
    constants = {"family": "wide", "description": "", "label_count": 20, "interval_score": 1.0, "coverage": 0.9}
    return tasks.assign(cluster=tasks["task"], condition=condition, modifies_data=tasks["task"] == 0, **constants)


def test_estimate_ratio_counts_each_cluster_once():
    ratios = np.random.default_rng(0).lognormal(0, 0.3, 50)
    repeated = pd.Series(ratios.repeat(4), pd.Index(np.arange(50).repeat(4), name="cluster"))
    assert estimate_ratio(repeated) == pytest.approx((gmean(ratios), gmean(ratios) * sem(np.log(ratios))))


def test_comparison_pairs_tasks_and_ignores_unmatched_ones():
    baseline, candidate = average_draws(make_results([0.4, 0.1, 9.0])), average_draws(make_results([0.05, 0.2]))
    row = compare_metrics(baseline, candidate).loc["all", 20]
    assert (row["tasks"], row["error ratio"][:5], row["modifies data"]) == (2, "0.500", "50.0% → 50.0%")
    assert find_worst_tasks(baseline, candidate)["ratio"].tolist() == pytest.approx([2, 0.125])


def test_fault_costs_are_relative_to_their_reference_conditions():
    errors = {"clean": 0.1, "unit change": 0.15, "absent sensor": 0.2, "noise sensor": 0.5}
    results = pd.concat([make_results([error, error], condition) for condition, error in errors.items()])
    expected = {"unit change / clean": "1.500 ± 0.000", "noise sensor / absent sensor": "2.500 ± 0.000"}
    assert compute_fault_costs(results) == expected
