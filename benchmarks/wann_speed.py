"""Time WANNRegressor and ADAPT's WANN in one run. Each first fit has a separate process; imports are not timed."""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil
from common import (
    KIN_PARAMS,
    PAPER_PARAMS,
    PAPER_WANN_PARAMS,
    REVIEWS_PARAMS,
    SUPERCONDUCTIVITY_PARAMS,
    create_parser,
    measure_resources,
    print_row,
    time_call,
)
from scipy.stats import gmean
from sklearn.model_selection import GridSearchCV, ParameterGrid

from skda import WANNRegressor
from skda.datasets import make_shift

# Each is (n_source, n_target, n_features, params).
WORKLOADS = [
    (5300, 10, 80, SUPERCONDUCTIVITY_PARAMS),
    (200, 10, 8, KIN_PARAMS),
    (700, 50, 1000, REVIEWS_PARAMS),
    (5000, 20, 20, PAPER_PARAMS | {"hidden_layer_sizes": (100,), "max_iter": 20, "batch_size": 32}),
]


def fit_adapt_wann(params, X, y, X_target, y_target):
    """Return ADAPT's WANN, fitted with the layers and the training schedule in the WANNRegressor `params`."""
    import keras
    from adapt.instance_based import WANN

    def build_network(output_activation):
        layers = []
        for units, dropout_rate in np.broadcast(params["hidden_layer_sizes"], params["dropout"]):
            layers.append(keras.layers.Dense(int(units), "relu"))
            if dropout_rate:
                layers.append(keras.layers.Dropout(float(dropout_rate)))
        return keras.Sequential([*layers, keras.layers.Dense(1, output_activation)])

    optimizer = keras.optimizers.Adam(params["learning_rate"])
    model = WANN(
        build_network(None),
        build_network("relu"),
        pretrain=False,
        C=params.get("weighter_max_norm", 1),
        verbose=0,
        optimizer=optimizer,
    )
    return model.fit(X, y, X_target, y_target, epochs=params["max_iter"], batch_size=params["batch_size"], verbose=0)


def fit_skda_wann(params, X, y, X_target, y_target):
    """Return WANNRegressor, fitted with `params` and the paper's objective."""
    return WANNRegressor(**params, **PAPER_WANN_PARAMS).fit(X, y, X_target=X_target, y_target=y_target)


def initialize_worker():
    """Disable warnings, and import TensorFlow and ADAPT so that their import time is not measured."""
    warnings.simplefilter("ignore")
    import skda.neural._engine.backend  # noqa: F401, I001
    import adapt  # noqa: F401


def time_skda_fits(n_source, n_target, n_features, params):
    """Return the seconds of WANNRegressor's first fit, and of a later fit with other row counts and hyperparameters."""
    data = make_shift(n_source, n_target, n_features)
    later_data = make_shift(n_source - 7, n_target + 3, n_features, random_state=1)
    later_params = params | {"random_state": 1, "max_norm": 2, "learning_rate": 0.002}
    first_seconds = time_call(lambda: fit_skda_wann(params, *data))
    return first_seconds, time_call(lambda: fit_skda_wann(later_params, *later_data), 2)


def time_adapt_fit(n_source, n_target, n_features, params):
    """Return the seconds of one fit of ADAPT's WANN on simulated data."""
    data = make_shift(n_source, n_target, n_features)
    return time_call(lambda: fit_adapt_wann(params, *data))


def benchmark_prediction_and_memory():
    """Print the time to predict 1 row and a million rows, and the growth of resident memory over 200 fits."""
    X, y, X_target, y_target = make_shift(1000, 20, 20)
    model, X_large = WANNRegressor().fit(X, y, X_target=X_target, y_target=y_target), make_shift(10**6, 1, 20)[0]
    print_row("predict one row, ms", 1e3 * time_call(lambda: model.predict(X[:1]), 50))
    print_row("predict a million rows, s", time_call(lambda: model.predict(X_large), 2))
    initial_bytes = psutil.Process().memory_info().rss
    for k in range(200):
        WANNRegressor(max_iter=2).fit(
            X[: 40 + 4 * k], y[: 40 + 4 * k], X_target=X_target[k % 18 :], y_target=y_target[k % 18 :]
        )
    print_row("growth over 200 fits, MB", (psutil.Process().memory_info().rss - initial_bytes) / 1e6)


def benchmark_large_fit():
    """Print the duration, peak memory and test R² of a fit on a million source rows of 50 features."""
    X, y, X_target, y_target = make_shift(10**6, 1050, 50)
    with measure_resources() as usage:
        model = WANNRegressor().fit(X, y, X_target=X_target[:50], y_target=y_target[:50])
    r2 = model.score(X_target[50:], y_target[50:])
    print_row("a million rows of 50: s, GB, R2", usage.seconds, usage.peak_gigabytes, r2)


def benchmark_grid_search(n_peer_fits):
    """Print the duration of a grid search of 60 fits, and ADAPT's, extrapolated from `n_peer_fits` fits.

    Then print the durations of a search of 180 fits, with 1 and 2 jobs.
    """
    X, y, X_target, y_target = make_shift(250, 15, 8)
    grid = {"learning_rate": [3e-4, 1e-3, 3e-3], "weighter_max_norm": [0.1, 0.2, 0.5, 1]}

    def time_search(n_jobs):
        search = GridSearchCV(WANNRegressor(**KIN_PARAMS, **PAPER_WANN_PARAMS), grid, refit=False, n_jobs=n_jobs)
        return time_call(lambda: search.fit(X, y, X_target=X_target, y_target=y_target))

    def time_peer_fold(params):
        return time_call(lambda: fit_adapt_wann(KIN_PARAMS | params, X[:200], y[:200], X_target[:12], y_target[:12]))

    skda_seconds = time_search(None)
    peer_seconds = 60 * np.mean([time_peer_fold(params) for params in (list(ParameterGrid(grid)) * 5)[:n_peer_fits]])
    print_row(
        f"search: s, ADAPT from {n_peer_fits} fits, ratio", skda_seconds, peer_seconds, peer_seconds / skda_seconds
    )
    grid["random_state"] = [0, 1, 2]
    print_row("a search of 180 fits: n_jobs 1, 2", time_search(None), time_search(2))


def run_in_subprocess(function, *arguments):
    """Return `function(*arguments)`, computed in a new process after `initialize_worker`."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initialize_worker) as pool:
        return pool.submit(function, *arguments).result()


def benchmark_workloads():
    """Print the fit times and the speed-ups over ADAPT for each of WORKLOADS, and the speed-ups' geometric mean."""
    print_row("workload", "ADAPT s", "first s", "later s", "first x", "later x")
    speedups = []
    for workload in WORKLOADS:
        peer_seconds = run_in_subprocess(time_adapt_fit, *workload)
        skda_seconds = run_in_subprocess(time_skda_fits, *workload)
        speedups.append(peer_seconds / np.array(skda_seconds))
        print_row("{} + {} rows, {} features".format(*workload), peer_seconds, *skda_seconds, *speedups[-1])
    print_row("geometric mean", "", "", "", *gmean(speedups))


if __name__ == "__main__":
    parser = create_parser(__doc__, needs_data=False)
    parser.add_argument("--peer-fits", type=int, default=60, help="how many of the search's 60 fits ADAPT runs")
    parser.add_argument("--parts", nargs="+", default=["fits", "predict", "million", "search"])
    options = parser.parse_args()
    if "fits" in options.parts:
        benchmark_workloads()
    if "predict" in options.parts:
        run_in_subprocess(benchmark_prediction_and_memory)
    if "million" in options.parts:
        run_in_subprocess(benchmark_large_fit)
    if "search" in options.parts:
        run_in_subprocess(benchmark_grid_search, options.peer_fits)
