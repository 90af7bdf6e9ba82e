"""Distil a fitted model (the teacher) into a Pipeline of built-in scikit-learn steps (the student)."""

import warnings
from typing import Any

import numpy as np
from scipy.stats import norm
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from .._compose.fitting import predict_2d
from .._compose.wrappers import WrapperChain
from .._data.scalar_parsing import NUMBER, TEXT
from .._data.schema import Schema
from .._data.tables import get_column_names, is_frame, take_rows, to_dense
from .._data.validation import as_table
from .._utils.arrays import Array, Table
from .._utils.parameters import RANDOM_STATE, make_rng, require_float
from ..model_selection import predict_interval
from ._student_network import fit_student_network
from ._synthetic_rows import SyntheticRowSampler
from ._table_encoder import fit_table_encoder

MIN_POOL_ROWS, MAX_POOL_ROWS = 20, 5000
TEST_FRACTION = 0.2
SYNTHETIC_ROW_RANGE = (4000, 24_000)
SYNTHETIC_CELL_BUDGET = 6 * 10**6  # n_rows * n_columns of the synthetic table, subject to SYNTHETIC_ROW_RANGE
MAX_COLUMNS = 2500
MIN_RELATIVE_ERROR = 1e-9  # lower bound on the model's RMSE, relative to its largest absolute prediction
DEFAULT_ERROR_FRACTION = 0.1  # MSE assumed for a model without intervals, relative to the variance of its predictions


def distill(model: Any, X_pool: Table, *, tolerance: float = 0.1, random_state: Any = 0) -> Pipeline:
    """Return a small Pipeline of built-in scikit-learn steps that approximates ``model`` on rows like ``X_pool``.

    The Pipeline takes the same raw columns, loads without skda, contains no training row, and converts to ONNX. It is
    a linear model plus an MLP, trained on the predictions of ``model`` for synthetic rows near those of ``X_pool``.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of this package, or a Pipeline or a search around one.
    X_pool : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
        At least 20 unlabelled rows like those to be predicted, including every category and every representation of
        a missing value. Up to 5,000 are used, of which a fifth are held out as test rows.
    tolerance : float, default=0.1
        The maximum mean squared difference from ``model`` on the test rows, as a fraction of the model's mean squared
        error, to which it approximately adds. That error is inferred from the model's prediction intervals; for a
        model without intervals it is assumed to be a tenth of the variance of its predictions.
    random_state : int, RandomState or None, default=0
        Seeds the test rows, the synthetic rows and the network.

    Returns
    -------
    Pipeline
        The fitted Pipeline, which has ``predict`` and ``score``.

    Raises
    ------
    ValueError
        If the result differs from the model by more than ``tolerance``, or a column contains dates or durations.

    Examples
    --------
    >>> from skda import ATGPRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.export import distill
    >>> X, y, X_target, y_target = make_shift(100, 200)
    >>> model = ATGPRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> distill(model, X_target).score(X_target, model.predict(X_target)) > 0.99
    True
    """
    check_is_fitted(model)
    require_float(0, brackets="(]").check("tolerance", tolerance)
    RANDOM_STATE.check("random_state", random_state)
    rng, X_pool = make_rng(random_state), as_table(X_pool, "X_pool", numeric=False)
    _check_pool_shape(X_pool)
    X_pool = take_rows(X_pool, rng.permutation(X_pool.shape[0])[:MAX_POOL_ROWS])
    X_pool = X_pool if is_frame(X_pool) else to_dense(X_pool)
    domain_column = getattr(WrapperChain.from_estimator(model).final_estimator, "domain_column", None)
    sampler = SyntheticRowSampler.from_table(X_pool, _infer_pool_schema(X_pool, domain_column))
    n_test = round(TEST_FRACTION * X_pool.shape[0])
    X_test, pool_predictions = take_rows(X_pool, slice(n_test)), predict_2d(model, X_pool)

    encoder, scaler = fit_table_encoder(sampler), StandardScaler()
    n_encoded_columns = encoder.transform(X_test).shape[1]
    n_synthetic = int(np.clip(SYNTHETIC_CELL_BUDGET // max(n_encoded_columns, X_pool.shape[1]), *SYNTHETIC_ROW_RANGE))
    X_synthetic = sampler.sample_rows(n_synthetic, n_test, rng)
    with warnings.catch_warnings(action="ignore"):  # warnings would refer to synthetic rows, not to the user's
        y_synthetic = predict_2d(model, X_synthetic)
    network_steps = fit_student_network(scaler.fit_transform(encoder.transform(X_synthetic)), y_synthetic, rng)
    student = Pipeline([("columns", encoder), ("scale", scaler), *network_steps])

    student_mse = np.mean((predict_2d(student, X_test) - pool_predictions[:n_test]) ** 2, axis=0)
    rounding_mse = (MIN_RELATIVE_ERROR * abs(pool_predictions).max(axis=0)) ** 2
    model_mse = _estimate_model_mse(model, X_test, pool_predictions) + rounding_mse + np.finfo(float).tiny
    if (mse_ratios := student_mse / model_mse).max() > tolerance:
        raise ValueError(
            f"The distilled model exceeds tolerance={tolerance:g}. On {n_test} held-out rows of X_pool, it differs "
            f"from model by {np.sqrt(student_mse[mse_ratios.argmax()]):.3g} (root mean square). The square of that is "
            f"{mse_ratios.max():.3g} times the mean squared error of model. "
            "Pass more rows in X_pool, increase tolerance, or deploy model itself."
        )
    return student


def _check_pool_shape(X_pool: Table) -> None:
    """Raise ValueError if `X_pool` has fewer than MIN_POOL_ROWS rows or more than MAX_COLUMNS columns."""
    n_rows, n_columns = X_pool.shape[0], X_pool.shape[1]
    if n_rows < MIN_POOL_ROWS:
        raise ValueError(
            f"X_pool has {n_rows} rows. Pass at least {MIN_POOL_ROWS}, and more if possible; they need no labels."
        )
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"X_pool has {n_columns:,} columns, but distill supports at most {MAX_COLUMNS:,}. "
            "Fit model on fewer columns."
        )


def _infer_pool_schema(X_pool: Table, domain_column: Any) -> Schema:
    """Return the schema of `X_pool`, in which `domain_column` (a name or an index) is categorical even if numeric.

    Raise ValueError for a column of dates or durations.
    """
    names = get_column_names(X_pool) or range(X_pool.shape[1])
    is_index = isinstance(domain_column, int) and domain_column < len(names)
    domain_name = names[domain_column] if is_index else domain_column
    domain_schema = Schema([domain_name], [], [], [0], True, {0: [TEXT, NUMBER]}, {}, {0: {}})
    schema = Schema.from_table(X_pool, domain_schema, strict=False)
    for column_index, value_types in schema.value_types.items():
        if TEXT not in value_types:
            raise ValueError(
                f"X_pool column {schema.names[column_index]!r} contains {value_types[0]}, which no built-in "
                "scikit-learn transformer supports. Replace it with numeric features, such as the hour, the day of the "
                "year or a number of seconds, and refit model."
            )
    return schema


def _estimate_model_mse(model: Any, X: Table, predictions: Array) -> Array:
    """Return the per-output MSE of `model` that its 90% prediction intervals on `X` imply for Gaussian errors.

    For a model without intervals, return DEFAULT_ERROR_FRACTION times the variance of `predictions`.
    """
    if not hasattr(WrapperChain.from_estimator(model).final_estimator, "predict_interval"):
        return DEFAULT_ERROR_FRACTION * predictions.var(axis=0)
    intervals = predict_interval(model, X, coverage=0.9).reshape(X.shape[0], 2, -1)
    return np.mean(((intervals[:, 1] - intervals[:, 0]) / (2 * norm.ppf(0.95))) ** 2, axis=0)
