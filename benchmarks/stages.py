"""Measure the time and size of AutoTransferRegressor's source and target stages, on a simulated table of 30 columns.

Also compare its prediction time with that of extra trees, on real tables.
"""

import pickle
from functools import partial

import numpy as np
import pandas as pd
from common import create_parser, measure_resources, print_row, time_call
from scipy.stats import gmean
from sklearn.ensemble import ExtraTreesRegressor
from tasks import load_table

from skda import AutoTransferRegressor

TARGET_DOMAINS = {"gas_turbine": "2015", "superconductivity": "low", "bike_sharing": "2012", "wine_quality": "red"}


def simulate_table(n_rows, seed):
    """Return a DataFrame of 30 standard normal features, and noisy labels that are a nonlinear function of 10."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 30))
    y = X[:, :10].sum(axis=1) / 3 + np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.3 * rng.normal(size=n_rows)
    return pd.DataFrame(X).add_prefix("x"), y


def benchmark_stages(n_rows):
    """Print the duration of each public method and the pickle sizes, for a source of `n_rows` rows."""
    (X, y), (X_target, y_target) = simulate_table(n_rows, 0), simulate_table(100_000, 1)
    source_model, y_target = AutoTransferRegressor(), 1.2 * y_target + 1
    print_row(f"{n_rows:,} rows: source fit, s", time_call(lambda: source_model.fit(X, y), 3 if n_rows < 10_000 else 1))
    adapted = source_model.adapt(X_target[:20], y_target[:20])
    print_row("  adapt to 20 labels, ms", 1e3 * time_call(lambda: source_model.adapt(X_target[:20], y_target[:20]), 20))
    print_row("  predict one row, ms", 1e3 * time_call(lambda: adapted.predict(X_target[:1]), 200))
    methods = adapted.predict, adapted.predict_interval, adapted.check
    durations = (time_call(lambda method=method: method(X_target[:10_000]), 2) for method in methods)
    print_row("  10,000 rows: predict, intervals, check, s", *durations)
    print_row("  choose 20 of 100,000 rows, s", time_call(lambda: source_model.rows_to_label(X_target, 20)))
    site_models = [source_model.adapt(X_target[k : k + 20], y_target[k : k + 20] + k) for k in range(0, 800, 20)]
    print_row("  one site; forty, MB", *(len(pickle.dumps(value)) / 1e6 for value in (adapted, site_models)))


def compare_prediction_time(data_directory):
    """Print the time to predict 20,000 rows over that of 100 extra trees, on real tables of up to 5,000 source rows."""
    ratios = []
    for table_name, target_domain in TARGET_DOMAINS.items():
        table, rng = load_table(data_directory, table_name), np.random.default_rng(0)
        X, y, is_target = table["X"], table["y"][:, 0], table["domain"] == target_domain
        source_rows, target_rows = (rng.permutation(np.flatnonzero(mask)) for mask in (~is_target, is_target))
        source, X_test = (X.iloc[source_rows[:5000]], y[source_rows[:5000]]), X.iloc[rng.choice(target_rows, 20_000)]
        model = AutoTransferRegressor().fit(*source, X_target=X.iloc[target_rows[:20]], y_target=y[target_rows[:20]])
        trees = ExtraTreesRegressor(random_state=0).fit(*source)
        ratios.append(time_call(partial(model.predict, X_test), 2) / time_call(partial(trees.predict, X_test), 2))
    print_row("predict 20,000 rows, over 100 extra trees", gmean(ratios), *ratios)


def benchmark_multi_site(n_sites):
    """Print the duration and peak memory of `adapt` for `n_sites` sites, each with 20 rows and 5 labels."""
    (X, y), (X_target, y_target) = simulate_table(2000, 0), simulate_table(20 * n_sites, 1)
    sites = np.arange(20 * n_sites) % n_sites
    source_model = AutoTransferRegressor(domain_column="site").fit(X, y)
    labels = np.where(np.arange(len(y_target)) < 5 * n_sites, y_target + np.sin(sites), np.nan)
    with measure_resources() as usage:
        source_model.adapt(X_target.assign(site=sites), labels)
    print_row(f"adapt to {n_sites:,} sites: s, GB", usage.seconds, usage.peak_gigabytes)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[2000, 50_000, 200_000])
    options = parser.parse_args()
    benchmark_stages(200)  # warm-up
    for n_sites in 100, 1000:
        benchmark_multi_site(n_sites)
    for n_rows in options.rows:
        benchmark_stages(n_rows)
    compare_prediction_time(options.data_directory)
