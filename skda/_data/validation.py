"""Validate the arguments of ``fit`` and ``predict``. `argument_name` is always the name that errors report."""

import warnings
from typing import Any

import numpy as np
from narwhals.dependencies import is_pandas_like_dataframe, is_pandas_like_series
from scipy import sparse
from sklearn.dummy import DummyRegressor
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from .._utils.arrays import Array, Table
from .columns import parse_numeric_column, to_string_array
from .domains import Domains, Sample
from .scalar_parsing import MISSING_CATEGORY, MISSING_STRINGS, NUMBER
from .tables import (
    cast_string_views,
    get_column_names,
    is_frame,
    list_columns,
    take_columns,
    take_rows,
    to_dense,
    to_numeric_array,
)

ENCODING_HINT = "Encode text, dates and durations in a Pipeline, or use AutoTransferRegressor."


def _is_finite_float_array(values: Any, *allowed_ndims: int) -> bool:
    """Return whether `values` is a non-empty, finite float64 ndarray whose ``ndim`` is one of `allowed_ndims`.

    `check_array` would return such an array unchanged, but takes longer than predicting one row.
    """
    is_float_array = type(values) is np.ndarray and values.dtype == np.float64 and values.ndim in allowed_ndims
    return bool(is_float_array and values.size and np.isfinite(values.min()) and np.isfinite(values.max()))


def _convert_frame_to_numeric(X: Table, argument_name: str) -> Table:
    """Return the data frame `X` as numbers. Raises ValueError for a column of text, dates or durations.

    Dates and durations are rejected because each library converts them to numbers in a different unit.
    """
    if (values := to_numeric_array(X)) is not None:
        return values
    if hasattr(X, "sparse"):  # pandas' sparse columns, which check_array keeps sparse
        return X
    columns = list(map(parse_numeric_column, list_columns(X)))
    for name, column in zip(get_column_names(X), columns):
        if other_types := column.type_examples.keys() - {NUMBER}:
            raise ValueError(
                f"Invalid {argument_name}: column {name!r} holds {min(other_types)}; expected numbers. {ENCODING_HINT}"
            )
    return np.array([column.local_values for column in columns]).T


def as_table(X: Any, argument_name: str, *, numeric: bool) -> Table:
    """Return `X` as a validated 2-D table: of finite floats if `numeric`, and otherwise with its values unchanged.

    Sparse input becomes CSR. A data frame stays one unless `numeric`.
    """
    if _is_finite_float_array(X, 2):
        return X
    if is_frame(X) and 0 not in X.shape:
        X = cast_string_views(X)
        if not numeric:
            return X
        X = _convert_frame_to_numeric(X, argument_name)
    if not numeric and isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, dtype=object)  # otherwise NumPy converts the numbers to strings too
    dtype = [np.float64, np.float32] if numeric else None
    try:
        X = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite=numeric, input_name=argument_name)
    except ValueError as error:
        hint = f" {ENCODING_HINT}" if "convert string" in str(error) else ""
        raise ValueError(f"Invalid {argument_name}: {error}{hint}") from None
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def check_features(estimator: Any, X: Any, argument_name: str = "X", *, numeric: bool, reset: bool = False) -> Table:
    """Return `X` validated by `as_table`, with its columns matched to those that `estimator` saw in ``fit``.

    With `reset`, the columns of `X` are recorded on `estimator` instead.
    """
    if reset:
        table = as_table(X, argument_name, numeric=numeric)
        validate_data(estimator, X if is_frame(X) else table, skip_check_array=True)
        record_columns(estimator, get_column_names(X), table.shape[1])
        return table
    column_names = estimator._column_names or list(getattr(estimator, "feature_names_in_", []))
    if column_names and is_frame(X):
        return as_table(reorder_columns(X, column_names, argument_name), argument_name, numeric=numeric)
    table = as_table(X, argument_name, numeric=numeric)
    try:
        validate_data(estimator, X if is_frame(X) else table, skip_check_array=True, reset=False)
    except ValueError as error:
        raise ValueError(f"{argument_name} must have the columns that were seen in fit. {error}") from None
    return table


def record_columns(estimator: Any, column_names: list, n_features: int) -> None:
    """Set ``n_features_in_`` and ``_column_names`` on `estimator`, and ``feature_names_in_`` if names are strings."""
    estimator.n_features_in_, estimator._column_names = n_features, column_names or None
    if column_names and isinstance(column_names[0], str):
        estimator.feature_names_in_ = np.array(column_names, object)


def check_feature_count(X: Table, n_features: int, argument_name: str) -> None:
    """Raise ValueError unless `X` has `n_features` columns."""
    if X.shape[1] != n_features:
        raise ValueError(
            f"{argument_name} has {X.shape[1]} features; expected {n_features}. "
            "For a target with different columns, pass every table as a data frame with named columns."
        )


def diff_column_names(expected_names: list, actual_names: list) -> tuple[list, list]:
    """Return the names that are only in `expected_names`, and those that are only in `actual_names`, in order."""
    expected, actual = set(expected_names), set(actual_names)
    absent_names = [name for name in expected_names if name not in actual]
    return absent_names, [name for name in actual_names if name not in expected]


def _format_names(names: list) -> str:
    """Return the first 10 `names` formatted as a list, followed by "and more" if there are more."""
    return f"{names[:10]} and more" if len(names) > 10 else str(names)


def reorder_columns(X: Any, expected_names: list, argument_name: str) -> Any:
    """Return the data frame `X` with its columns in the order of `expected_names`. Raises ValueError if names differ.

    `X` is returned unchanged if it is not a data frame, or if `expected_names` is empty.
    """
    actual_names = get_column_names(X)
    if actual_names == expected_names or not actual_names or not expected_names:
        return X
    absent_names, extra_names = diff_column_names(expected_names, actual_names)
    if absent_names or extra_names:
        differences = [
            f"{verb} {_format_names(names)}"
            for verb, names in (("lacks", absent_names), ("has the unknown", extra_names))
            if names
        ]
        raise ValueError(
            f"The feature names should match, but {argument_name} {' and '.join(differences)}. "
            "Rename, add or drop those columns."
        )
    index_by_name = {name: index for index, name in enumerate(actual_names)}
    return take_columns(X, [index_by_name[name] for name in expected_names])


def warn_if_index_reordered(X: Any, y: Any, X_name: str, y_name: str) -> None:
    """Warn if the pandas index of `y` is a permutation of that of `X`. `X_name` and `y_name` name the arguments."""
    if not is_pandas_like_dataframe(X) or not (is_pandas_like_series(y) or is_pandas_like_dataframe(y)):
        return
    if len(X) == len(y) and not X.index.equals(y.index) and X.index.isin(y.index).all():
        warnings.warn(
            f"{y_name} has the index of {X_name} in a different order, and rows are matched by position. "
            f"Pass {y_name}.loc[{X_name}.index] to match by index, or {y_name}.to_numpy() to keep the positions.",
            stacklevel=4,
        )


def check_labels(y: Any, argument_name: str, n_rows: int, *, allow_missing: bool = False) -> Array:
    """Return `y` as a finite float64 array of shape (n_rows,) or (n_rows, n_outputs), or raise ValueError.

    With `allow_missing`, missing values are allowed, and become NaN.
    """
    finiteness = "allow-nan" if allow_missing else True
    if np.ma.isMaskedArray(y):
        y = np.ma.filled(y.astype(float), np.nan)
    elif allow_missing and not sparse.issparse(y) and (values := np.asarray(y)).dtype == object:
        y = np.where(np.isin(values.astype(str), list(MISSING_STRINGS)), np.nan, values)
    try:
        if not _is_finite_float_array(y, 1, 2):
            y = check_array(
                y, ensure_2d=False, dtype=np.float64, ensure_all_finite=finiteness, input_name=argument_name
            )
    except (ValueError, TypeError) as error:
        hint = "use NaN for missing values" if allow_missing else "drop the rows where it is missing"
        if "convert string" in str(error):
            hint += (
                ". For formatted numbers such as '3,012.31', read the file with its thousands and decimal separators"
            )
        raise ValueError(
            f"Invalid {argument_name}: expected one finite number per row. Convert it to numbers, and {hint}.\n{error}"
        ) from None
    if len(y) != n_rows:
        hint = "Pass one per row, with NaN for missing values" if allow_missing else "Pass one per row"
        raise ValueError(
            f"Inconsistent numbers of samples: {argument_name} has {len(y)} values for {n_rows} rows. {hint}."
        )
    return y


def check_weights(sample_weight: Any, n_rows: int, argument_name: str = "sample_weight") -> Array:
    """Return `sample_weight` as `n_rows` non-negative floats, not all 0. A scalar is repeated, and None means 1."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weight = check_labels(sample_weight, argument_name, n_rows)
    if weight.ndim != 1 or (weight < 0).any():
        raise ValueError(
            f"{argument_name} has shape {weight.shape} and minimum {weight.min():g}. "
            f"Pass one non-negative number per row, in shape ({n_rows},)."
        )
    if not weight.any():
        raise ValueError(f"{argument_name} is zero for every row. Give at least one row a non-zero weight.")
    return weight


def check_groups(groups: Any, argument_name: str, n_rows: int) -> Array:
    """Return an integer code for each of the `n_rows` names in `groups`. Each missing name gets a unique code."""
    if np.shape(groups) != (n_rows,):
        raise ValueError(
            f"{argument_name} has shape {np.shape(groups)}; expected ({n_rows},). Pass one group name per target row."
        )
    names = to_string_array(groups)
    return np.where(names == MISSING_CATEGORY, n_rows + np.arange(n_rows), np.unique(names, return_inverse=True)[1])


def find_labelled_rows(y_target: Array) -> Array:
    """Return the indices of the rows of `y_target` that are not NaN. Raises ValueError for a partly NaN row."""
    is_missing = np.isnan(y_target.reshape(len(y_target), -1))
    if (is_partial := is_missing.any(axis=1) != is_missing.all(axis=1)).any():
        raise ValueError(
            f"y_target has rows in which only some outputs are NaN, such as row {is_partial.argmax()}. "
            "Set the whole row to NaN, or fit one model per output."
        )
    return np.flatnonzero(~is_missing[:, 0])


def _check_source_domain(source_domain: Any, n_rows: int) -> tuple[list, Array]:
    """Return the sorted distinct names in `source_domain`, and each row's domain code, from 1. None is one source."""
    if source_domain is None:
        return ["source"], np.ones(n_rows, int)
    # Without the object dtype, NaN in a list of strings would become "nan".
    names = np.asarray(source_domain, object if isinstance(source_domain, list) else None)
    if names.shape != (n_rows,):
        raise ValueError(f"source_domain has shape {names.shape}; expected ({n_rows},). Pass one name per row of X.")
    try:
        distinct_names, codes = np.unique(names, return_inverse=True)
        if (distinct_names == distinct_names).all():
            return distinct_names.tolist(), codes + 1
    except TypeError:
        pass
    examples = ", ".join(list(dict.fromkeys(map(repr, names.tolist())))[:10])
    raise ValueError(
        f"source_domain has missing names, or names of mixed types; its first distinct values are {examples}. "
        "Pass a name of one type for every row of X."
    )


def _check_target(estimator: Any, source: Sample, X_target: Any, y_target: Any, numeric: bool) -> tuple[Table, Sample]:
    """Validate `X_target` and `y_target` against `source`, and return the unlabelled rows and the labelled sample."""
    empty_sample = source[:0]
    if X_target is None:
        if y_target is not None:
            raise ValueError("y_target was passed, but X_target is None. Pass the target rows as X_target.")
        return empty_sample.X, empty_sample
    X_target = check_features(estimator, X_target, "X_target", numeric=numeric)
    if numeric and sparse.issparse(X_target) != sparse.issparse(source.X):
        X_target = sparse.csr_array(X_target) if sparse.issparse(source.X) else to_dense(X_target)
    if y_target is None:
        return X_target, empty_sample
    y = check_labels(y_target, "y_target", X_target.shape[0], allow_missing=True).reshape(X_target.shape[0], -1)
    if y.shape[1] != source.y.shape[1]:
        raise ValueError(
            f"y_target has {y.shape[1]} outputs and y has {source.y.shape[1]}. Pass the same outputs in both."
        )
    labelled = find_labelled_rows(y)
    are_labelled_first = not np.isnan(y[: len(labelled)]).any()  # a slice then selects the rest without a copy
    unlabelled = slice(len(labelled), None) if are_labelled_first else np.flatnonzero(np.isnan(y[:, 0]))
    return take_rows(X_target, unlabelled), Sample.from_arrays(take_rows(X_target, labelled), y[labelled])


def check_domains(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    X_target: Any,
    y_target: Any,
    source_domain: Any,
    *,
    numeric: bool,
) -> Domains:
    """Return the arguments of ``fit`` as validated `Domains`, and record the columns of `X` on `estimator`.

    With `numeric`, `X` and `X_target` become finite floats; otherwise their values are unchanged.
    """
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None.")
    y_target = reorder_columns(y_target, get_column_names(y), "y_target")
    warn_if_index_reordered(X, y, "X", "y")
    warn_if_index_reordered(X_target, y_target, "X_target", "y_target")
    X = check_features(estimator, X, numeric=numeric, reset=True)
    n_rows = X.shape[0]
    source_names, codes = _check_source_domain(source_domain, n_rows)
    source = Sample(X, check_labels(y, "y", n_rows).reshape(n_rows, -1), check_weights(sample_weight, n_rows), codes)
    unlabelled, target = _check_target(estimator, source, X_target, y_target, numeric)
    return Domains(source, target, unlabelled, source_names)


def check_arguments(X: Any, y: Any, sample_weight: Any, X_target: Any, y_target: Any, source_domain: Any) -> Domains:
    """Return the result of `check_domains` with ``numeric=False``, for a caller that is not an estimator."""
    return check_domains(DummyRegressor(), X, y, sample_weight, X_target, y_target, source_domain, numeric=False)


def has_labels(y_target: Any) -> bool:
    """Return whether `y_target`, which may be None, has any non-missing label."""
    return (
        y_target is not None
        and not np.isnan(check_labels(y_target, "y_target", len(y_target), allow_missing=True)).all()
    )
