"""Call ``adapt``, ``rows_to_label``, ``report`` and ``check`` through wrappers, which do not forward them."""

from typing import Any

from .._compose.transfer import adapt_final_estimator
from .._compose.wrappers import TargetArguments, unwrap_estimator
from .._utils.arrays import Array, Table
from ..ensemble import Check, Report


def adapt(
    estimator: Any,
    X_target: Table = None,
    y_target: Any = None,
    *,
    target_groups: Any = None,
    standards: Any = None,
    target_sample_weight: Any = None,
) -> Any:
    """Call ``adapt`` through a Pipeline, a TransformedTargetRegressor, a search or `OnTarget`.

    Parameters
    ----------
    estimator : regressor
        A fitted `~skda.AutoTransferRegressor` or `~skda.ResidualTransferRegressor`, in any nesting of those.
    X_target, y_target, target_groups, standards, target_sample_weight : default=None
        As in `~skda.AutoTransferRegressor.adapt`, in the format of the ``X`` and ``y`` of ``estimator.fit``.

    Returns
    -------
    estimator
        A new estimator with the same nesting, which shares the fitted steps and the source stage.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.model_selection import adapt, report, rows_to_label
    >>> X, y, X_target, y_target = make_shift(100)
    >>> source_model = make_pipeline(StandardScaler(), AutoTransferRegressor()).fit(X, y)
    >>> rows = rows_to_label(source_model, X_target, 15)
    >>> adapted = adapt(source_model, X_target[rows], y_target[rows])
    >>> adapted.score(X_target, y_target) > source_model.score(X_target, y_target)
    True
    >>> "estimated from 15 labels" in report(adapted)
    True
    """
    unwrap_estimator(estimator, "adapt")
    return adapt_final_estimator(
        estimator, TargetArguments(X_target, y_target, target_groups, standards, target_sample_weight)
    )


def rows_to_label(estimator: Any, X_pool: Table, n_rows: int) -> Array:
    """Call ``rows_to_label`` through the same wrappers as `adapt`.

    Parameters
    ----------
    estimator : regressor
        As in `adapt`.
    X_pool : {array-like, sparse matrix, DataFrame} of shape (n_pool, n_features)
        Unlabelled target rows, as ``estimator.predict`` takes them.
    n_rows : int
        The number of rows to select.

    Returns
    -------
    ndarray of shape (n_rows,)
        Indices into ``X_pool``, the most informative first.

    Examples
    --------
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.model_selection import rows_to_label
    >>> X, y, X_target, _ = make_shift(50)
    >>> rows_to_label(AutoTransferRegressor().fit(X, y), X_target, 5).shape
    (5,)
    """
    chain = unwrap_estimator(estimator, "rows_to_label")
    return chain.final_estimator.rows_to_label(chain.transform_features(X_pool), n_rows)


def report(estimator: Any) -> Report:
    """Call ``report`` through the same wrappers as `adapt`.

    Parameters
    ----------
    estimator : regressor
        As in `adapt`.

    Returns
    -------
    skda.ensemble.Report
        The report, in terms of the transformed columns and labels that the final estimator received.

    Examples
    --------
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.model_selection import report
    >>> X, y, _, _ = make_shift(50)
    >>> report(AutoTransferRegressor().fit(X, y)).startswith("No target label")
    True
    """
    return unwrap_estimator(estimator, "report").final_estimator.report()


def check(estimator: Any, X_new: Table, y_new: Any = None) -> Check:
    """Call ``check`` through the same wrappers as `adapt`.

    Parameters
    ----------
    estimator : regressor
        As in `adapt`.
    X_new : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
        New target rows, as ``estimator.predict`` takes them.
    y_new : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
        The labels of ``X_new`` in their original units, with NaN for unlabelled rows.

    Returns
    -------
    skda.ensemble.Check
        The result, in terms of the transformed columns that the final estimator receives.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn.preprocessing import StandardScaler
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.model_selection import check
    >>> X, y, _, _ = make_shift(100)
    >>> model = make_pipeline(StandardScaler(), AutoTransferRegressor()).fit(X, y)
    >>> check(model, X).holds, check(model, X, y + 100).holds
    (True, False)
    """
    chain = unwrap_estimator(estimator, "check")
    target = chain.transform_target(TargetArguments(X_new, y_new))
    return chain.final_estimator.check(target.X, target.y)
