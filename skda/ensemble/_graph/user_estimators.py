"""Graph operations that call the user's estimators, and that build the tables which those receive."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from ..._compose.fitting import predict_2d
from ..._data.columns import get_column, to_float_array
from ..._data.schema import Schema
from ..._data.tables import as_frame, is_frame, to_dense
from ..._utils.arrays import Array, Table
from ..._utils.serialization import from_dict
from .expression import register_operation


@register_operation("predict_with_estimator")
def predict_with_estimator(estimator: Any, X: Table) -> Array:
    """Return ``estimator.predict(X)``, of shape (n_rows, n_outputs)."""
    return predict_2d(estimator, X)


@register_operation("to_source_table")
def to_source_table(
    X: Table,
    raw_values: Array,
    imputed_values: Array,
    perturbation_signs: Array | None,
    schemas: list[dict],
    nan_columns: Array,
    perturbed_nan_columns: Array,
) -> Table:
    """Return `X` with the source's columns, and with `imputed_values` instead of its numeric `raw_values`.

    `schemas` are those of `X` and of the source, as dicts. Missing values stay NaN in `nan_columns`, or in
    `perturbed_nan_columns` if `perturbation_signs` is given. If nothing changes, the result is `X` itself.
    """
    nan_columns = nan_columns if perturbation_signs is None else perturbed_nan_columns
    if schemas[0] == schemas[1]:
        is_unchanged = imputed_values == raw_values
        is_unchanged[:, nan_columns] |= np.isnan(raw_values[:, nan_columns])
        if is_unchanged.all():
            return X
    schema, source_schema = (from_dict(Schema, data) for data in schemas)
    return rebuild_source_table(X, schema, source_schema, imputed_values, nan_columns)


def rebuild_source_table(X: Table, schema: Schema, source_schema: Schema, values: Array, nan_columns: Array) -> Table:
    """Return a table of the same type as `X`, with the columns of `source_schema` and the numeric `values`.

    `schema` describes `X`. Dates and categories are copied from `X`, as are missing values in `nan_columns`.
    """
    numeric_names = source_schema.numeric_names
    value_indices = {name: index for index, name in enumerate(numeric_names) if index not in source_schema.date_indices}
    table_indices = {name: index for index, name in enumerate(schema.names)}
    if absent := [name for name in source_schema.names if name not in table_indices and name not in value_indices]:
        raise ValueError(
            f"X_target lacks the date or categorical columns {absent}, which the estimators passed as estimator or "
            "candidates need. Add these columns."
        )
    table = X if is_frame(X) else to_dense(X)

    def build_column(name: Any) -> Any:
        if name not in table_indices:
            return values[:, value_indices[name]]
        column = get_column(table, table_indices[name])
        if name not in value_indices:
            return column
        original, replacement = to_float_array(column), values[:, value_indices[name]]
        if value_indices[name] in nan_columns:
            replacement = np.where(np.isnan(original), np.nan, replacement)
        return column if np.array_equal(original, replacement, equal_nan=True) else replacement

    columns = list(map(build_column, source_schema.names))
    if not is_frame(X):
        array = np.array(columns, object if table.dtype.kind in "OUS" else float).T
        return sparse.csr_array(array) if sparse.issparse(X) else array
    columns = [nw.maybe_reset_index(column) if isinstance(column, nw.Series) else column for column in columns]
    return nw.from_dict(dict(zip(source_schema.names, columns)), backend=as_frame(X).implementation).to_native()
