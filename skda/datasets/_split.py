"""Split a table into domains by the quantiles of one feature, as in the WANN paper."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch

from .._data.columns import get_column, is_categorical, to_float_array
from .._data.tables import get_column_names, take_columns
from .._data.validation import as_table, check_labels
from .._utils.arrays import Array, Table
from .._utils.parameters import require_float, require_int


def _get_splittable_values(X: Table, column_index: int) -> Array | None:
    """Return column `column_index` of `X` as floats, or None if it is categorical, constant or has missing values."""
    column = X[:, [column_index]].toarray()[:, 0] if sparse.issparse(X) else get_column(X, column_index)
    with suppress(ValueError):
        if not is_categorical(column) and np.ptp(values := to_float_array(column)) > 0:
            return values
    return None


def split_by_quantile(X: Table, y: Any, n_domains: int = 4, *, feature: Any = None, correlation: float = 0.3) -> Bunch:
    """Split a table into domains at the quantiles of one feature, and remove that feature.

    Parameters
    ----------
    X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
        The table to split.
    y : array-like of shape (n_rows,)
        The labels of ``X``.
    n_domains : int, default=4
        The number of domains. They have equal size, except that tied values stay in one domain.
    feature : int or str, default=None
        The name or index of a numeric or date column without missing values. None selects the one whose absolute
        correlation with ``y`` is nearest to ``correlation``.
    correlation : float, default=0.3
        The absolute correlation with ``y`` by which ``feature=None`` selects the column.

    Returns
    -------
    Bunch
        ``data``, X without the feature; ``target``, y; ``domain``, from 0 for the lowest values; and
        ``feature``, its name or index.

    Examples
    --------
    >>> from skda.datasets import split_by_quantile
    >>> split_by_quantile([[4, 0], [1, 0], [3, 1], [2, 1]], [0, 1, 2, 3], 2, feature=0).domain
    array([1, 0, 1, 0])
    """
    require_int(2).check("n_domains", n_domains)
    require_float(0, 1, "[]").check("correlation", correlation)
    X = as_table(X, "X", numeric=False)
    labels = check_labels(y, "y", X.shape[0]).reshape(X.shape[0], -1)[:, 0]
    column_indices, column_table = range(X.shape[1]), X.tocsc() if sparse.issparse(X) else X
    names = get_column_names(X) or list(column_indices)
    if feature is None:
        columns = ((index, _get_splittable_values(column_table, index)) for index in column_indices)
        correlations = {
            index: abs(np.corrcoef(labels, values)[0, 1]) for index, values in columns if values is not None
        }
        candidate_indices = sorted(correlations, key=lambda index: abs(correlations[index] - correlation))
    elif feature in names or feature in column_indices:
        candidate_indices = [names.index(feature) if feature in names else feature]
    else:
        raise ValueError(f"feature must be the name or index of a column of X, such as {names[0]!r}; got {feature!r}.")
    for split_index in candidate_indices:
        if (column := _get_splittable_values(column_table, split_index)) is None:
            raise ValueError(
                f"feature={feature!r} of X is categorical, is constant or has missing values. "
                "Choose a non-constant numeric or date column without missing values."
            )
        domain = np.searchsorted(np.quantile(column, np.arange(1, n_domains) / n_domains), column)
        if len(np.unique(domain)) == n_domains:
            break
    else:
        raise ValueError(
            f"feature={feature!r} has too many ties to form n_domains={n_domains} non-empty domains. "
            "Decrease n_domains, or choose a feature with more distinct values."
        )
    retained_indices = [index for index in column_indices if index != split_index]
    return Bunch(data=take_columns(X, retained_indices), target=y, domain=domain, feature=names[split_index])
