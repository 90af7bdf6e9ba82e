"""Measure the time and peak memory of every public estimator, function and Display, by size and shape of the input.

Wrappers get a constant regressor, so that only their overhead is measured; TrAdaBoost, which would stop at once, gets
16 fast ridge fits. Each name runs in a separate process, after a small warm-up call. The grid search has one parameter
setting and two folds, so three fits. Predictions are timed on one row and on 10,000. Memory includes the input.
"""

import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import matplotlib
import numpy as np
from common import create_parser, measure_resources, print_row, time_call
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

import skda
from skda import datasets, inspection, metrics
from skda.model_selection import OnTarget, compare

FEATURE_COUNTS = {"narrow": 30, "wide": 2000, "sparse": 2000}
CALL_MODES = ["direct", "pipeline", "search"]
FUNCTIONS = {
    "mmd": lambda X, y, X_target, y_target: metrics.mmd(X, X_target),
    "linear_discrepancy": lambda X, y, X_target, y_target: metrics.linear_discrepancy(X, X_target),
    "domain_classifier_score": lambda X, y, X_target, y_target: metrics.domain_classifier_score(X, X_target),
    "ImportanceWeightedScorer": lambda X, y, X_target, y_target: metrics.ImportanceWeightedScorer(X, X_target)(
        DummyRegressor().fit(X, y), X, y
    ),
    "compare": lambda X, y, X_target, y_target: compare(
        [], X, y, X_target=X_target, y_target=y_target, baseline=DummyRegressor()
    ),
    "OnTarget": lambda X, y, X_target, y_target: OnTarget(skda.PooledRegressor(DummyRegressor())).fit(
        X_target[:10], y_target[:10], X_source=X, y_source=y, X_unlabeled=X_target[10:]
    ),
    "split_by_quantile": lambda X, y, X_target, y_target: datasets.split_by_quantile(X, y),
    "make_shift": lambda X, y, X_target, y_target: datasets.make_shift(X.shape[0], 50),
    "make_curves": lambda X, y, X_target, y_target: datasets.make_curves(X.shape[0]),
    "make_sprites": lambda X, y, X_target, y_target: datasets.make_sprites(X.shape[0] // 10),
    "FeatureShiftDisplay": lambda X, y, X_target, y_target: inspection.FeatureShiftDisplay.from_data(X, X_target),
    "SourceWeightsDisplay": lambda X, y, X_target, y_target: inspection.SourceWeightsDisplay(abs(y)).plot(),
    "LabelCurveDisplay": lambda X, y, X_target, y_target: inspection.LabelCurveDisplay.from_estimator(
        DummyRegressor(), X, y, X_target=X_target, y_target=y_target
    ),
}


def make_problem(n_rows, shape):
    """Return X, y, X_target and y_target, with `n_rows` source rows and half as many target rows, 50 of them labelled.

    `shape` is a key of FEATURE_COUNTS. The features are skewed, and the labels have an interaction term.
    """
    n_features = FEATURE_COUNTS[shape]
    rng, size = np.random.default_rng(7), (n_rows * 3 // 2, n_features)
    if shape == "sparse":
        X = sparse.random_array(size, density=0.01, format="csr", random_state=rng)
    else:
        X = rng.standard_exponential(size, np.float32)
        X[n_rows:, :5] *= 1.3
    linear, modifier = (
        X @ (rng.normal(size=n_features) * (np.arange(n_features) % 3 == k) / n_features**0.5) for k in range(2)
    )
    y = linear + np.tanh(linear * modifier) + 0.3 * linear.std() * rng.normal(size=len(linear))
    return X[:n_rows], y[:n_rows], X[n_rows:], np.where(np.arange(n_rows // 2) < 50, 1.2 * y[n_rows:] + 0.3, np.nan)


def make_estimator(name):
    """Return the unfitted skda estimator `name`. A wrapper gets an inner estimator of negligible cost."""
    model = skda.DINORegressor("train") if name == "DINO-TRAIN" else getattr(skda, name)()
    if name == "TrAdaBoostR2Regressor":
        model.set_params(estimator=Ridge(solver="sparse_cg", max_iter=3), n_stages=3, n_estimators=2, cv=2)
    elif "estimator" in model.get_params() and name != "ResidualTransferRegressor":
        model.set_params(estimator=DummyRegressor())
    return model


def fit_estimator(name, call_mode, X, y, X_target, y_target):
    """Return the estimator `name`, fitted directly, in a Pipeline or in a GridSearchCV of that, by `call_mode`."""
    model = make_estimator(name)
    if call_mode == "direct":
        return model.fit(X, y, X_target=X_target, y_target=y_target)
    model = Pipeline([("scale", MaxAbsScaler()), ("model", model)])
    if call_mode == "search":
        model = GridSearchCV(model, {"model__random_state": [0]}, cv=2, error_score="raise")
    return model.fit(X, y, model__X_target=X_target, model__y_target=y_target)


def measure_call(name, call_mode, data):
    """Return the seconds, peak gigabytes and maximum Ctrl-C latency of calling or fitting `name` on `data`.

    For an estimator, the seconds to predict 1 row and 10,000 rows follow.
    """
    with measure_resources() as usage:
        model = FUNCTIONS[name](*data) if name in FUNCTIONS else fit_estimator(name, call_mode, *data)
    measurements = [usage.seconds, usage.peak_gigabytes, usage.max_signal_latency]
    if name not in FUNCTIONS:
        X_test = data[2][np.arange(10_000) % data[2].shape[0]]
        first_row = X_test[:1]
        measurements += [time_call(lambda: model.predict(first_row), 3), time_call(lambda: model.predict(X_test))]
    return measurements


def run_benchmark(name, options):
    """Print the measurements of `name` for each of `options.shapes`, `options.rows` and `options.ways`."""
    matplotlib.use("Agg")
    warnings.simplefilter("ignore", RuntimeWarning)
    for shape in options.shapes:
        with suppress(ValueError):
            data = make_problem(20, shape)
            FUNCTIONS[name](*data) if name in FUNCTIONS else fit_estimator(name, "direct", *data)
        for n_rows in options.rows:
            data = make_problem(n_rows, shape)
            for call_mode in ["direct"] if name in FUNCTIONS else options.ways:
                label = f"{name.removesuffix('Regressor')} {shape} {call_mode}"
                try:
                    print_row(label, n_rows, *measure_call(name, call_mode, data))
                except ValueError as error:
                    print_row(label, n_rows, f"ValueError: {error}")


if __name__ == "__main__":
    parser = create_parser(__doc__, needs_data=False)
    parser.add_argument("--names", nargs="+", default=[*skda.__all__, "DINO-TRAIN", *FUNCTIONS])
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 2000, 20_000, 200_000])
    parser.add_argument("--shapes", nargs="+", choices=FEATURE_COUNTS, default=list(FEATURE_COUNTS))
    parser.add_argument("--ways", nargs="+", choices=CALL_MODES, default=CALL_MODES)
    options = parser.parse_args()
    print_row("", "rows", "fit s", "peak GB", "Ctrl-C s", "1 row s", "10,000 s")
    for name in options.names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(run_benchmark, name, options).result()
