"""Encode a raw table of numbers, dates, categories and missing values as finite floats."""

import warnings
from typing import Self

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Table, make_block_slices
from .._utils.public import register_public
from .._utils.serialization import make_stored_record, store_as
from .columns import factorize_column, get_column, to_float_array, to_string_array
from .schema import Schema
from .tables import list_columns, to_numeric_array

MAX_CATEGORIES = 50  # this many of a column's most frequent categories get a one-hot column


@register_public("skda.base")
@make_stored_record
class OneHotTableEncoder:
    """A map from a raw table to finite floats. Create one with `fit`.

    Its output has the numeric columns with the mean imputed, then the missing-value indicators, then the one-hot codes.
    """

    categories: dict[int, Array] = store_as("categories")  # the encoded categories, by column index
    fill_values: Array = store_as("fill_values")  # the weighted mean of each numeric column
    # The indices, among the numeric columns, of those that had missing values in ``fit``.
    missing_indicator_columns: Array = store_as("missing_indicator_columns")
    # The fields of a `Schema`. With None, value types are not checked, and categories must match as exact strings.
    schema: dict | None = store_as("schema", default=None)

    @classmethod
    def fit(cls, X: Table, weight: Array, *, strict: bool = True) -> Self:
        """Return the encoder for the training rows `X`, which have the sample weights `weight`.

        Text that may be formatted dates or measurements raises ValueError if `strict`, and is categorical otherwise.
        """
        schema = Schema.from_table(X, strict=strict)
        values, category_columns = _parse_with_schema(schema, X)
        categories = {
            index: _select_frequent_categories(column, weight)
            for index, column in zip(schema.categorical_indices, category_columns)
        }
        if sparse.issparse(values):
            return cls(categories, np.zeros(0), np.zeros(0, int), vars(schema))
        n_columns = values.shape[1]
        weighted_sum, observed_weight, has_missing = np.zeros(n_columns), np.zeros(n_columns), np.zeros(n_columns, bool)
        for rows in make_block_slices(*values.shape):
            is_missing = np.isnan(values[rows])
            weighted_sum += np.einsum("i,ij", weight[rows], np.where(is_missing, 0, values[rows]))
            observed_weight += np.einsum("i,ij", weight[rows], ~is_missing)
            has_missing |= is_missing[weight[rows] > 0].any(axis=0)
        means = weighted_sum / np.where(observed_weight > 0, observed_weight, 1)
        return cls(categories, means, np.flatnonzero(has_missing), vars(schema))

    def __call__(self, X: Table) -> Table:
        values, category_columns = (
            _parse_with_schema(Schema(**self.schema), X) if self.schema else self._parse_without_schema(X)
        )
        if sparse.issparse(values):
            if not self.categories and not len(self.missing_indicator_columns):
                return values
            values = values.toarray()
        is_missing = np.isnan(values)
        if is_missing.any():
            values = np.where(is_missing, self.fill_values if len(self.fill_values) else 0, values)
        one_hot = [self._encode_column(X, index, column) for index, column in zip(self.categories, category_columns)]
        if not one_hot and not len(self.missing_indicator_columns):
            return values
        return np.hstack([values, is_missing[:, self.missing_indicator_columns], *one_hot])

    def _parse_without_schema(self, X: Table) -> tuple[Table, list[Array]]:
        """Return the numeric columns of `X` as floats, and each categorical column as strings, without type checks."""
        values = None if self.categories else to_numeric_array(X)
        if values is None:
            numeric_indices = [index for index in range(X.shape[1]) if index not in self.categories]
            columns = [to_float_array(get_column(X, index)) for index in numeric_indices]
            values = np.reshape(columns, (len(columns), X.shape[0])).T
        return values, [to_string_array(get_column(X, index)) for index in self.categories]

    def _encode_column(self, X: Table, index: int, row_categories: Array) -> Array:
        """Return the one-hot codes, (n_rows, n_categories), of `row_categories`, the parsed column `index` of `X`.

        Warns if none of 10 or more rows has a known category, unless MAX_CATEGORIES may have left some out.
        """
        categories = self.categories[index]
        one_hot = row_categories[:, None] == categories
        if len(row_categories) >= 10 and len(categories) < MAX_CATEGORIES and not one_hot.any():
            name = self.schema["names"][index] if self.schema else index
            raw_value = factorize_column(list_columns(X)[index])[0][0]  # parsing may have changed the letter case
            warnings.warn(
                f"No value in column {name!r} of X, such as {raw_value!r}, is among the categories seen in fit, such "
                f"as '{categories[0]}'. If they should match, use the same strings as in fit.",
                stacklevel=2,
            )
        return one_hot


def _parse_with_schema(schema: Schema, X: Table) -> tuple[Table, list[Array]]:
    """Return the numeric columns of `X` as floats with dates in UTC, and each categorical column as strings."""
    table = schema.parse_table(X)
    if schema.date_indices:
        table.numeric_values[:, schema.date_indices] = table.timestamps
    return table.numeric_values, list(table.categories.T)


def _select_frequent_categories(row_categories: Array, weight: Array) -> Array:
    """Return the MAX_CATEGORIES distinct `row_categories` with the largest positive total `weight`, sorted by name."""
    categories, codes = np.unique(row_categories, return_inverse=True)
    category_weights = np.bincount(codes, weight)
    selected = np.sort(np.argsort(-category_weights, kind="stable")[:MAX_CATEGORIES])
    return categories[selected[category_weights[selected] > 0]]
