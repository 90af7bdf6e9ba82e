"""Encode a raw table as numbers, using only scikit-learn transformers that have an ONNX converter."""

from collections import Counter

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from .._data.columns import factorize_column, get_column
from .._data.scalar_parsing import MISSING_CATEGORY, to_canonical_string
from .._utils.arrays import Array
from ._synthetic_rows import SyntheticRowSampler

MAX_LOW_CARDINALITY = 50  # in a column with more categories, one that occurs once is dropped as a row identifier
MAX_CATEGORIES = 500


def fit_table_encoder(sampler: SyntheticRowSampler) -> ColumnTransformer:
    """Return a transformer fitted on ``sampler.table`` that imputes NaN and sentinels, and one-hot encodes categories.

    A numeric column with missing values is output twice, imputed with its mean and with mean + 3 std. The difference
    of the two outputs is a missing-value indicator.
    """
    schema, transformers = sampler.schema, []
    has_names = schema.has_names and all(isinstance(name, str) for name in schema.names)
    column_keys = schema.names if has_names else range(len(schema.names))
    values = np.ma.masked_invalid(sampler.numeric_values)
    mean, std = values.mean(axis=0).filled(0), values.std(axis=0).filled(0)
    fill_values_by_name = {}
    columns_by_sentinels: dict[tuple[float, ...], list[int]] = {}
    for k in range(len(schema.numeric_indices)):
        sentinels = tuple(sentinel for column, sentinel in sampler.sentinel_detector.detected if column == k)
        columns_by_sentinels.setdefault(sentinels, []).append(k)
    for group_index, (sentinels, columns) in enumerate(columns_by_sentinels.items()):
        incomplete_columns = [k for k in columns if np.isnan(sampler.numeric_values[:, k]).any()]
        for name, subset, fill_values in [
            (f"numeric_{group_index}", columns, mean),
            (f"missing_{group_index}", incomplete_columns, mean + 3 * std),
        ]:
            if subset:
                subset_keys = [column_keys[schema.numeric_indices[k]] for k in subset]
                transformers.append((name, _make_imputer(sentinels), subset_keys))
                fill_values_by_name[name] = fill_values[subset]
    for column_index in schema.categorical_indices:
        if len(categories := _select_categories(get_column(sampler.table, column_index))):
            one_hot = OneHotEncoder(categories=[categories], handle_unknown="ignore", sparse_output=False)
            transformers.append((f"categorical_{column_index}", one_hot, [column_keys[column_index]]))
    encoder = ColumnTransformer(transformers, sparse_threshold=0).fit(sampler.table)
    for name, fill_values in fill_values_by_name.items():
        for _, imputer in encoder.named_transformers_[name].steps:
            imputer.statistics_ = fill_values
    return encoder


def _make_imputer(sentinels: tuple[float, ...]) -> Pipeline:
    """Return an unfitted Pipeline with one SimpleImputer for NaN and one for each of `sentinels`."""
    return make_pipeline(
        *(SimpleImputer(missing_values=marker, keep_empty_features=True) for marker in (np.nan, *sentinels))
    )


def _select_categories(column: Array) -> list:
    """Return the most frequent categories of `column`, sorted, and at most MAX_CATEGORIES of them.

    With more than MAX_LOW_CARDINALITY categories, those that occur once are dropped as probable row identifiers.
    Missing values are excluded, so they are encoded as an unknown category however a library or ONNX represents them.
    """
    categories, codes = factorize_column(column)
    counts = Counter(
        {
            category: count
            for category, count in zip(categories, np.bincount(codes))
            if to_canonical_string(category) != MISSING_CATEGORY
        }
    )
    is_low_cardinality = len(counts) <= MAX_LOW_CARDINALITY
    return sorted(category for category, count in counts.most_common(MAX_CATEGORIES) if count > 1 or is_low_cardinality)
