"""Row and column operations on every type of X: arrays, sparse matrices, and data frames that narwhals supports."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import get_pyarrow, is_into_dataframe, is_pandas_like_dataframe, is_pyarrow_table
from scipy import sparse

from .._utils.arrays import Array, Table

MAX_SMALL_FRAME_ROWS = 8  # up to this size, a pandas frame is faster to convert whole than column by column
MIN_LARGE_TABLE_SIZE = 2**26  # the number of entries from which copies of a table are avoided
NARROW_COLUMN_LIMIT = 128  # a table with fewer columns is reduced ROWS_PER_BATCH rows at a time
ROWS_PER_BATCH = 32


def is_frame(X: Table) -> bool:
    """Return whether `X` is a data frame of a library that narwhals supports."""
    return not isinstance(X, np.ndarray) and (is_pandas_like_dataframe(X) or is_into_dataframe(X))


def as_frame(X: Table) -> nw.DataFrame:
    """Return the data frame `X` wrapped as a narwhals frame."""
    return nw.from_native(X, eager_only=True)


def cast_string_views(X: Table) -> Table:
    """Return the frame `X` with pyarrow's string_view columns, whose rows pyarrow cannot select, as large_string."""
    if not is_pyarrow_table(X):
        return X
    pa = get_pyarrow()

    def replace_view(dtype: Any) -> Any:
        if pa.types.is_dictionary(dtype):
            return pa.dictionary(dtype.index_type, replace_view(dtype.value_type), dtype.ordered)
        return pa.large_string() if pa.types.is_string_view(dtype) else dtype

    return X.cast(pa.schema(field.with_type(replace_view(field.type)) for field in X.schema))


def get_column_names(X: Table) -> list:
    """Return the column names of `X`, or an empty list if it is not a data frame."""
    if is_pandas_like_dataframe(X):  # wrapping it in narwhals takes longer than predicting one row
        return X.columns.tolist()
    return as_frame(X).columns if is_frame(X) else []


def is_large(X: Table) -> bool:
    """Return whether `X` has at least MIN_LARGE_TABLE_SIZE entries, counting the zeros of a sparse matrix."""
    return X.shape[0] * X.shape[1] >= MIN_LARGE_TABLE_SIZE


def to_dense(X: Table) -> Array:
    """Return `X` as a dense NumPy array, without a copy if it is one."""
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def has_non_numeric_columns(X: Table) -> bool:
    """Return whether any column of `X` has a dtype that is neither numeric nor boolean."""
    if is_frame(X):
        return not all(dtype.is_numeric() or dtype == nw.Boolean for dtype in as_frame(X).schema.dtypes())
    return X.dtype.kind not in "fiub"


def to_numeric_array(X: Table) -> Table | None:
    """Return `X` as a numeric array or sparse matrix, or None if its columns must be parsed or cast one at a time."""
    if not is_frame(X):
        return None if has_non_numeric_columns(X) else X
    if is_pandas_like_dataframe(X):  # converting a few rows is faster than listing the dtypes
        should_convert = len(X) <= MAX_SMALL_FRAME_ROWS or all(dtype.kind in "fiu" for dtype in X.dtypes)
        values = X.to_numpy() if should_convert else None
    else:
        should_convert = all(dtype.is_float() or dtype.is_integer() for dtype in as_frame(X).schema.dtypes())
        values = np.asarray(X) if should_convert else None
    return values if values is not None and values.dtype.kind in "fiub" else None


def list_columns(X: Table) -> list:
    """Return the columns of `X`, each as a narwhals series or a dense array."""
    if is_pandas_like_dataframe(X) and len(X) <= MAX_SMALL_FRAME_ROWS:
        return list(X.to_numpy(object).T)
    return list(as_frame(X).iter_columns() if is_frame(X) else to_dense(X).T)


def take_rows(X: Table, rows: Array | slice) -> Table:
    """Return the rows of `X` at the indices or slice `rows`, as a table of the same type."""
    if not is_frame(X):
        return X[rows]
    if isinstance(rows, slice) and rows.step:  # pyarrow does not support slices with a step
        rows = np.arange(X.shape[0])[rows]
    return as_frame(X)[rows, :].to_native()


def take_columns(X: Table, indices: list[int]) -> Table:
    """Return the columns of `X` at `indices`, as a table of the same type."""
    return as_frame(X)[:, indices].to_native() if is_frame(X) else X[:, indices]


def permute_column(X: Table, index: int, order: Array) -> Table:
    """Return a copy of `X` in which only the column at `index` has its rows in this `order`."""
    if is_frame(X):
        frame = nw.maybe_reset_index(as_frame(X))
        return frame.with_columns(nw.maybe_reset_index(frame[:, index][order])).to_native()
    permuted = to_dense(X).copy()
    permuted[:, index] = permuted[order, index]
    return type(X)(permuted) if sparse.issparse(X) else permuted


def stack_rows(top: Table, bottom: Table) -> Table:
    """Return the rows of `top` followed by those of `bottom`, as a table of the type of `top`.

    Data frame columns are cast to a common dtype. Raises ValueError, naming the column, if there is none.
    """
    if bottom.shape[0] == 0:
        return top
    if sparse.issparse(top):
        return sparse.vstack([top, type(top)(bottom)], format="csr")
    if not is_frame(top):
        return np.concatenate([top, to_dense(bottom)])
    upper = as_frame(top)
    lower = _convert_to_frame_like(upper, bottom)
    for name, upper_dtype, lower_dtype in zip(upper.columns, upper.schema.dtypes(), lower.schema.dtypes()):
        if upper_dtype.is_temporal() or lower_dtype.is_temporal():
            upper, lower = _align_temporal_dtypes(upper, lower, name)
        elif is_pandas_like_dataframe(top):  # pandas finds a common dtype itself, except for categorical columns
            if isinstance(upper_dtype, nw.Categorical | nw.Enum):
                upper, lower = _align_pandas_categories(upper, lower, name)
        elif upper_dtype != lower_dtype:
            upper, lower = _cast_column(upper, lower, name, _find_common_dtype(upper[name], lower[name]))
    return nw.maybe_reset_index(nw.concat([upper, lower])).to_native()


def _convert_to_frame_like(template: nw.DataFrame, X: Table) -> nw.DataFrame:
    """Return `X` as a frame of the library of `template`. If it is converted, it gets the template's column names."""
    if is_frame(X) and as_frame(X).implementation == template.implementation:
        return as_frame(X)
    columns = as_frame(X).iter_columns() if is_frame(X) else to_dense(X).T
    return nw.from_dict(dict(zip(template.columns, map(_to_portable_values, columns))), backend=template.implementation)


def _to_portable_values(column: Any) -> Array | list:
    """Return `column` as an array, or a list with None for missing values, from which any library infers its dtype."""
    if isinstance(column, nw.Series):
        if (column.dtype.is_float() or column.dtype.is_integer()) and not column.null_count():
            return column.to_numpy()
        return [None if is_null else value for value, is_null in zip(column.to_list(), column.is_null().to_list())]
    return [None if value != value else value for value in column] if column.dtype == object else column


def _cast_column(upper: nw.DataFrame, lower: nw.DataFrame, name: str, dtype: Any) -> list[nw.DataFrame]:
    """Return the frames `upper` and `lower` with the column `name` cast to `dtype`."""
    return [frame.with_columns(frame.get_column(name).cast(dtype)) for frame in (upper, lower)]


def _align_temporal_dtypes(upper: nw.DataFrame, lower: nw.DataFrame, name: str) -> list[nw.DataFrame]:
    """Return both frames with the dates or durations in column `name` in one unit, and in the time zone of `upper`."""
    columns = upper_column, lower_column = upper.get_column(name), lower.get_column(name)
    time_zones = [getattr(column.dtype, "time_zone", None) for column in columns]
    if upper_column.dtype == lower_column.dtype:
        return [upper, lower]
    if upper_column.dtype == nw.Duration and lower_column.dtype == nw.Duration:
        return _cast_column(upper, lower, name, nw.Duration("ns"))
    if all(column.dtype in (nw.Date, nw.Datetime) for column in columns) and all(time_zones) == any(time_zones):
        lower = lower.with_columns(lower_column.dt.convert_time_zone(time_zones[0])) if time_zones[0] else lower
        return _cast_column(upper, lower, name, nw.Datetime("us", time_zones[0]))
    if lower_column.null_count() == len(lower_column):
        nulls = nw.new_series(name, [None] * len(lower_column), upper_column.dtype, backend=lower.implementation)
        return [upper, nw.maybe_reset_index(lower).with_columns(nulls)]
    if nw.Object in (upper_column.dtype, lower_column.dtype):  # pandas stores dates without a time as objects
        return [upper, lower]
    raise _make_dtype_mismatch_error(upper_column, lower_column)


def _align_pandas_categories(upper: nw.DataFrame, lower: nw.DataFrame, name: str) -> list[nw.DataFrame]:
    """Return both pandas frames with one categorical dtype for column `name`, which has the categories of both."""
    columns = [frame.get_column(name).to_native().astype("category") for frame in (upper, lower)]
    category_lists, is_ordered = [list(column.cat.categories) for column in columns], columns[0].cat.ordered
    if all(column.cat.ordered for column in columns):
        categories = _merge_category_orders(name, *category_lists)
    else:
        categories = list(dict.fromkeys(category_lists[0] + category_lists[1]))
    frames = [upper.to_native().copy(deep=False), lower.to_native().copy(deep=False)]
    for frame, column in zip(frames, columns):
        frame[name] = column.cat.set_categories(categories, is_ordered)
    return [as_frame(frame) for frame in frames]


def _merge_category_orders(name: str, *orders: Sequence) -> list:
    """Return all categories of column `name` in an order consistent with each of `orders`, or raise ValueError."""
    sorter: TopologicalSorter = TopologicalSorter({category: [] for order in orders for category in order})
    for order in orders:
        for predecessor, successor in pairwise(order):
            sorter.add(successor, predecessor)
    try:
        return list(sorter.static_order())
    except CycleError as error:
        raise ValueError(
            f"Column {name!r} orders its categories {error.args[1][:-1]} differently in X and X_target. "
            "Cast both to one categorical dtype."
        ) from None


def _find_common_dtype(first: nw.Series, second: nw.Series) -> Any:
    """Return a dtype that can represent the values of both `first` and `second`, or raise ValueError."""
    if second.null_count() == len(second):
        return first.dtype
    if first.null_count() == len(first):
        return second.dtype
    if all(column.dtype.is_numeric() or column.dtype == nw.Boolean for column in (first, second)):
        return nw.Int64 if first.dtype.is_integer() and second.dtype.is_integer() else nw.Float64
    if isinstance(first.dtype, nw.Enum) and isinstance(second.dtype, nw.Enum):
        return nw.Enum(_merge_category_orders(first.name, first.dtype.categories, second.dtype.categories))
    if all(column.dtype in (nw.String, nw.Categorical, nw.Enum) for column in (first, second)):
        return nw.Categorical if first.dtype == nw.Categorical else nw.String
    raise _make_dtype_mismatch_error(first, second)


def _make_dtype_mismatch_error(source_column: nw.Series, target_column: nw.Series) -> ValueError:
    """Return the error for a column whose dtypes in X and X_target have no common dtype."""
    return ValueError(
        f"Column {source_column.name!r} has dtype {source_column.dtype} in X and {target_column.dtype} in X_target. "
        "Cast both to one dtype."
    )


def compute_column_extremes(X: Table) -> tuple[Array, Array]:
    """Return the minimum and the maximum of each column of `X` as floats, ignoring NaN in a dense `X`."""
    if sparse.issparse(X):
        low, high = X.min(axis=0), X.max(axis=0)
    else:
        low, high = _reduce_rows(np.fmin, X), _reduce_rows(np.fmax, X)
    return to_dense(low).ravel().astype(float), to_dense(high).ravel().astype(float)


def _reduce_rows(ufunc: np.ufunc, X: Array) -> Array:
    """Return ``ufunc.reduce(X)``. NumPy has an overhead per row, so a narrow `X` is first reshaped to longer rows."""
    n_batched = len(X) - len(X) % ROWS_PER_BATCH
    if n_batched > ROWS_PER_BATCH and 0 < X.shape[1] < NARROW_COLUMN_LIMIT and X.flags.c_contiguous:
        partial_result = ufunc.reduce(X[:n_batched].reshape(-1, ROWS_PER_BATCH * X.shape[1]))
        X = np.vstack([partial_result.reshape(ROWS_PER_BATCH, -1), X[n_batched:]])
    return ufunc.reduce(X)


def count_rows(X: Any) -> int:
    """Return the number of rows of `X`: a table, or any sequence that the first step of a Pipeline accepts."""
    return X.shape[0] if hasattr(X, "shape") else len(X)
