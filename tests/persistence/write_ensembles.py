"""Save fitted two-stage estimators with their outputs: ``python write_ensembles.py FILE``.

Run it once per saved format, and name the file ``ensembles_<format>.xz``. Together the cases use every graph operation.
"""

import lzma
import pickle
import sys
import warnings
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge

from skda import AutoTransferRegressor, ResidualTransferRegressor
from skda._persistence.graph import serialize_graph
from skda.ensemble._graph.expression import substitute_inputs
from skda.ensemble._graph.inputs import INPUT_NAMES, INPUTS
from skda.ensemble._graph.kernels import compute_nngp_diagonal, nngp_kernel
from skda.ensemble._graph.operations import expand_dims

N_SOURCE, N_LABELS, N_TARGET, N_TEST = 48, 16, 76, 12
N_ROWS = N_SOURCE + N_TARGET + N_TEST
rng = np.random.default_rng(0)
FEATURES = pd.DataFrame(rng.normal(10, 1, (N_ROWS, 3)).round(2), columns=["flow", "heat", "load"])
UNSHIFTED_LABELS = (FEATURES["flow"] + np.sin(FEATURES["heat"] * 2) + 0.1 * rng.normal(size=N_ROWS)).to_numpy()
ROW_INDEX = np.arange(N_ROWS)
IS_TARGET = ROW_INDEX >= N_SOURCE
LABELS = UNSHIFTED_LABELS + IS_TARGET


def fit_case(model=None, X=FEATURES, y=LABELS, X_target=None, n_labels=N_LABELS, **fit_params):
    """Fit on the first N_SOURCE rows of X and the later rows of X_target. Return the model and the target's X and y."""
    X_target = (X if X_target is None else X_target)[N_SOURCE:]
    y_target = np.array(y[N_SOURCE:][:N_TARGET], float)
    y_target[n_labels:] = np.nan
    model = model or AutoTransferRegressor()
    model.fit(X[:N_SOURCE], y[:N_SOURCE], X_target=X_target[:N_TARGET], y_target=y_target, **fit_params)
    return model, X_target, y[N_SOURCE:]


def fit_source_only():
    model = AutoTransferRegressor().fit(FEATURES[:N_SOURCE], UNSHIFTED_LABELS[:N_SOURCE])
    return model, FEATURES[N_SOURCE:], LABELS[N_SOURCE:]


def fit_with_dates():
    when = pd.Timestamp("2024", tz="Asia/Tokyo") + pd.to_timedelta(ROW_INDEX * 17, "h")
    y = LABELS + np.sin(when.hour.to_numpy() / 4) + ROW_INDEX / 10 * IS_TARGET
    return fit_case(X=FEATURES.assign(when=when), y=y)


def fit_with_source_trend():
    when = pd.Timestamp("2024", tz="Asia/Tokyo") + pd.to_timedelta(ROW_INDEX, "D")
    return fit_case(X=FEATURES.assign(when=when), y=LABELS + np.minimum(ROW_INDEX, 2 * N_SOURCE) / 40)


def fit_with_category_slopes():
    grade = np.array(["low", "mid", "high"])[ROW_INDEX % 3]
    return fit_case(
        X=FEATURES.assign(grade=grade), y=LABELS + 2 * (ROW_INDEX % 3 - 1) * (FEATURES["load"].to_numpy() - 10)
    )


def fit_with_shifted_reflectance():
    def simulate_spectra(shift):
        grid = np.arange(1100, 1900, 20)
        peaks = np.exp(-(((grid + shift - np.c_[[1300, 1500, 1700]]) / 80) ** 2))
        return pd.DataFrame((FEATURES.to_numpy() / 20) @ peaks + rng.normal(0, 1e-4, (N_ROWS, 40)), columns=grid)

    return fit_case(X=simulate_spectra(0), y=FEATURES["heat"].to_numpy(), X_target=10 ** -simulate_spectra(25))


def fit_with_skewed_labels():
    flow = np.exp(1.5 * (FEATURES["flow"] - 10))
    return fit_case(X=FEATURES.assign(flow=flow), y=(flow * np.exp(FEATURES["heat"] - 10) * (1 + IS_TARGET)).to_numpy())


def fit_with_mixed_columns():
    grade = np.where(IS_TARGET, rng.choice(["low ", "High", "New"], N_ROWS), rng.choice(["Low", "High"], N_ROWS))
    zone = [f"Z{index % 20}" for index in ROW_INDEX]
    X = FEATURES.assign(grade=grade, zone=zone, load=FEATURES["load"].mask(ROW_INDEX % 7 == 0))
    X_target = X.assign(heat=X["heat"].mask(ROW_INDEX % 5 == 0, -9999), flow=X["flow"].mask(ROW_INDEX == N_ROWS - 1))
    X_target.loc[N_ROWS - 2, "grade"] = "never seen"
    return fit_case(X=X, y=LABELS + (grade == "High") + ROW_INDEX % 20 / 10, X_target=X_target)


def fit_with_source_sentinels():
    X = FEATURES.assign(load=FEATURES["load"].mask(ROW_INDEX % 9 == 0, -9999))
    return fit_case(X=X, y=np.where(ROW_INDEX == 3, -9999, LABELS))


def fit_with_target_only_columns():
    wind, shift = rng.normal(size=N_ROWS), np.where(ROW_INDEX % 2, "day", "night")
    X_target = FEATURES.drop(columns="load").assign(wind=np.where(ROW_INDEX % 9, wind, np.nan), shift=shift)
    return fit_case(y=LABELS + (wind + ROW_INDEX % 2) * IS_TARGET, X_target=X_target)


def fit_with_standards():
    def simulate_spectra(grid, baseline):
        peaks = np.exp(-(((grid - np.c_[[1300, 1500, 1700]]) / 150) ** 2))
        return pd.DataFrame(FEATURES.to_numpy() @ peaks + baseline + rng.normal(0, 0.01, (N_ROWS, 1)), columns=grid)

    X, X_target = simulate_spectra(np.arange(1100, 1900, 40), 0), simulate_spectra(np.arange(1150, 1850, 60), 0.3)
    y = FEATURES["heat"].to_numpy()
    return fit_case(X=X, y=y, X_target=X_target, n_labels=0, standards=(X[50:58], X_target[50:58]))


def fit_with_boosting():
    X, y = pd.concat([FEATURES[:N_SOURCE], FEATURES[:N_SOURCE] + 0.01]), 1.0 + (FEATURES["flow"] > 10).to_numpy()
    with (
        patch("skda.ensemble._source.learners.MIN_BOOSTING_ROWS", 10),
        patch("skda.ensemble._source.model.MAX_VALIDATION_ROWS", 12),
    ):
        model = AutoTransferRegressor().fit(X, X["flow"] > 10, X_target=FEATURES[50:70], y_target=y[50:70])
    return model, FEATURES[N_SOURCE:], y[N_SOURCE:]


def fit_with_user_candidates():
    X, y = FEATURES.to_numpy(), np.where(IS_TARGET, FEATURES["load"] - FEATURES["heat"], UNSHIFTED_LABELS)
    oracle = FrozenEstimator(Ridge(0.01).fit(X[N_SOURCE:], y[N_SOURCE:]))
    return fit_case(AutoTransferRegressor({"oracle": oracle, "ridge": Ridge()}), X=X, y=y, n_labels=6)


def fit_with_two_sources():
    y = np.where((ROW_INDEX % 2 == 0) & ~IS_TARGET, -LABELS, LABELS)
    return fit_case(X=FEATURES.to_numpy(), y=y, source_domain=ROW_INDEX[:N_SOURCE] % 2)


def fit_with_sites():
    site = np.where(IS_TARGET, 3 + ROW_INDEX % 3, ROW_INDEX % 4)
    X, y = FEATURES.assign(site=site.astype(str)), UNSHIFTED_LABELS + np.sin(3 * site)
    return fit_case(AutoTransferRegressor(domain_column="site"), X=X, y=y)


def fit_with_frozen_estimator():
    source_model = Ridge().fit(FEATURES[:N_SOURCE], UNSHIFTED_LABELS[:N_SOURCE])
    return fit_case(ResidualTransferRegressor(FrozenEstimator(source_model)))


def fit_with_remaining_operations():
    """Add a term to the mean that uses the operations which no fit produces, but which a saved graph may contain."""
    model, X, y = fit_case()
    graph = model._target_model["graph"]
    outputs = substitute_inputs(graph, dict(zip(INPUT_NAMES, INPUTS)))
    features = outputs["features"]
    term = np.log(compute_nngp_diagonal(features, 2, 2**0.5, 1.0)) + np.minimum(
        np.exp(-np.arcsinh(features)), 1.0
    ) @ np.ones(3)
    term = term + nngp_kernel(features, np.eye(3), 2, 2**0.5, 1.0) @ np.ones(3)
    graph.update(serialize_graph(outputs | {"mean": outputs["mean"] + expand_dims(term) / 100}))
    return model, X, y


CASES = {
    "source only": fit_source_only,
    "dates and drift": fit_with_dates,
    "source trend": fit_with_source_trend,
    "category slopes": fit_with_category_slopes,
    "shifted reflectance": fit_with_shifted_reflectance,
    "skewed labels": fit_with_skewed_labels,
    "mixed columns": fit_with_mixed_columns,
    "source sentinels": fit_with_source_sentinels,
    "two sources": fit_with_two_sources,
    "two outputs": lambda: fit_case(y=np.c_[LABELS, 100 * FEATURES["load"] + 30 * IS_TARGET]),
    "many labels": lambda: fit_case(
        y=np.where(IS_TARGET, FEATURES["load"] + UNSHIFTED_LABELS / 2, UNSHIFTED_LABELS), n_labels=70
    ),
    "user estimator": lambda: fit_case(ResidualTransferRegressor(Ridge())),
    "user candidates": fit_with_user_candidates,
    "unit change": lambda: fit_case(y=LABELS * np.where(IS_TARGET, 100, 1), X_target=FEATURES * [1000, 1, 1]),
    "groups": lambda: fit_case(target_groups=ROW_INDEX[:N_TARGET] // 2),
    "affine column shift": lambda: fit_case(X_target=(FEATURES - 10) * [1.7, 0.6, 1.4] + [11.5, 9, 11]),
    "target-only columns": fit_with_target_only_columns,
    "standards on another grid": fit_with_standards,
    "user estimator with unit change": lambda: fit_case(
        ResidualTransferRegressor(Ridge()), X_target=(FEATURES * [1000, 1, 1]).drop(columns="load")
    ),
    "frozen estimator": fit_with_frozen_estimator,
    "boosted trees": fit_with_boosting,
    "sites": fit_with_sites,
    "remaining operations": fit_with_remaining_operations,
}


def to_builtin_types(table):
    """Convert a DataFrame to a dict of lists, with dates as strings, so that the file does not depend on pandas."""
    if not isinstance(table, pd.DataFrame):
        return table
    return table.astype(dict.fromkeys(table.select_dtypes("datetimetz"), str)).to_dict("list")


def corrupt_first_column(X):
    """Return a copy of X whose first column is shifted far outside its range."""
    corrupted = X.copy()
    (corrupted.iloc if isinstance(X, pd.DataFrame) else corrupted)[:, 0] *= 50
    return corrupted


def record_outputs(model, X, y):
    """Return the pickled model, the target rows and labels, and the model's outputs on them."""
    report, checks = model.report(), [model.check(X, y), model.check(corrupt_first_column(X))]
    return {
        "saved": pickle.dumps(model),
        "rows": to_builtin_types(X),
        "labels": y,
        "predict": model.predict(X[-N_TEST:]),
        "predict_interval": model.predict_interval(X[-N_TEST:]),
        "report": str(report),
        "finding_kinds": [finding.kind for finding in report.findings],
        "expected_error": report.expected_error,
        "rows_to_label": model.rows_to_label(X, 5),
        "checks": [(check.holds, check.columns, check.unfamiliar) for check in checks],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with lzma.open(sys.argv[1], "wb") as file:
        pickle.dump({name: record_outputs(*fit_model()) for name, fit_model in CASES.items()}, file)
