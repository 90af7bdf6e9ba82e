"""Select the source's feature encoding and label transforms, by the leave-one-out error of ridge regression."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._data.scaling import Standardizer
from ..._data.schema import ParsedTable
from ..._numerics.resampling import make_stride_slice
from ..._numerics.ridge_path import fit_ridge_path
from ..._utils.arrays import Array, Table
from .._graph.imputer import GaussianImputer, compute_nan_moments
from .encoder import (
    MAX_ONE_HOT_CATEGORIES,
    MIN_INDICATOR_FREQUENCY,
    AsinhTransform,
    CategoryEncoder,
    CyclicalDateEncoder,
    SourceEncoder,
    encode_out_of_fold,
)
from .labels import BoxCox, transform_labels
from .trend import select_periods

SUBSAMPLE_ROWS = 2000
WIDE_SUBSAMPLE_ROWS = 400  # used from that many numeric columns
# A transform must gain this much log-likelihood per row, and in total.
MIN_LOG_LIKELIHOOD_GAIN, MIN_TOTAL_LOG_LIKELIHOOD_GAIN = 0.02, 6.0
MIN_FEATURE_ONLY_GAIN = 0.15  # per row, for the asinh transform when no label is transformed
N_BACKFITTING_ITERATIONS = 4


class Preprocessing(NamedTuple):
    """The result of `fit_preprocessing`."""

    encoder: SourceEncoder
    label_transforms: list[BoxCox]
    X: Table  # the encoded source rows, with out-of-fold target encodings


def get_subsample_slice(table: ParsedTable) -> slice:
    """Return the evenly spaced rows of `table` on which column statistics and preprocessing are fitted."""
    is_wide = table.numeric_values.shape[1] >= WIDE_SUBSAMPLE_ROWS
    return make_stride_slice(len(table), WIDE_SUBSAMPLE_ROWS if is_wide else SUBSAMPLE_ROWS)


def subsample_numeric_values(table: ParsedTable, date_columns: list[int]) -> Array:
    """Return the subsample's numeric values with `date_columns` set to their mean, so that later dates are no shift."""
    values = table[get_subsample_slice(table)].to_dense().numeric_values.copy()
    values[:, date_columns] = compute_nan_moments(values[:, date_columns])[0]
    return values


def compute_ridge_residuals(X: Array, y: Array, weight: Array) -> Array:
    """Return the leave-one-out residuals of a weighted ridge regression of `y` on `X`, with the shape of `y`."""
    X = X if X.shape[1] else np.zeros((len(y), 1))
    Z, centred = Standardizer.fit(X, weight, drop_constant=True)(X), y - np.average(y, axis=0, weights=weight)
    return centred - fit_ridge_path(Z.__getitem__, centred, weight, Z.shape[1], np.arange(len(y)))[1]


def fit_preprocessing(table: ParsedTable, date_columns: list[int], y: Array, weight: Array) -> Preprocessing:
    """Fit the encoder and the label transforms on `table`, whose rows are distinct and have NaN for sentinels."""
    values = subsample_numeric_values(table, date_columns)
    imputer = GaussianImputer.fit(values)
    date_encoders = [
        CyclicalDateEncoder.fit(column, np.nan_to_num(table.numeric_values[:, column], nan=imputer.mean[column]))
        for column in date_columns
    ]
    target_encoded_columns = [
        column for column, strings in enumerate(table.categories.T) if len(np.unique(strings)) > MAX_ONE_HOT_CATEGORIES
    ]
    category_encoders = [
        CategoryEncoder.fit_one_hot(strings, weight, MIN_INDICATOR_FREQUENCY * (column in target_encoded_columns))
        for column, strings in enumerate(table.categories.T)
    ]
    for column in target_encoded_columns:  # reserve the first features for the random effects
        encodings = np.pad(category_encoders[column].encodings, [(0, 0), (y.shape[1], 0)])
        category_encoders[column] = replace(category_encoders[column], encodings=encodings)
    indicator_columns = np.flatnonzero(np.isnan(table.numeric_values.sum(axis=0)))
    encoder = SourceEncoder(
        imputer, indicator_columns, AsinhTransform.make_identity(), date_encoders, category_encoders
    )
    rows = get_subsample_slice(table)
    subsample = table[rows].to_dense(), y[rows], weight[rows]
    candidates = [BoxCox.list_candidates(label) for label in y.T]
    encoder, label_transforms = _select_transforms(encoder, AsinhTransform.fit(imputer(values)), candidates, *subsample)
    transformed = transform_labels(label_transforms, y)
    if date_columns:
        encoder = _select_date_cycles(encoder, subsample[0], transformed[rows], weight[rows])
    X = encoder(table)
    if target_encoded_columns:
        encoder = _fit_target_encoders(encoder, target_encoded_columns, table, X, transformed, weight)
    return Preprocessing(encoder, label_transforms, X)


def _select_date_cycles(encoder: SourceEncoder, table: ParsedTable, y: Array, weight: Array) -> SourceEncoder:
    """Return `encoder` with only the periods that have a significant cycle in the transformed labels `y`."""
    acyclic = replace(encoder, date_encoders=[replace(dates, periods=()) for dates in encoder.date_encoders])
    X, date_encoders = acyclic(table), []
    for dates, index in zip(encoder.date_encoders, acyclic.time_feature_indices):
        periods = select_periods(X[:, index], dates.periods, np.delete(X, index, axis=1), y, weight)
        date_encoders.append(replace(dates, periods=periods))
    return replace(encoder, date_encoders=date_encoders)


def _select_transforms(
    encoder: SourceEncoder,
    asinh_transform: AsinhTransform,
    candidates: list[list[BoxCox]],
    table: ParsedTable,
    y: Array,
    weight: Array,
) -> tuple[SourceEncoder, list[BoxCox]]:
    """Return `encoder` with or without `asinh_transform`, and one of the `candidates` for each output.

    The choice maximises the penalised Laplace likelihood of the ridge residuals, Jacobian included.
    """
    if not len(asinh_transform.columns) and all(len(transforms) == 1 for transforms in candidates):
        return encoder, [BoxCox()] * len(candidates)
    pairs = [(transform, label) for transforms, label in zip(candidates, y.T) for transform in transforms]
    transformed = np.column_stack([transform(label) for transform, label in pairs])
    min_gain = max(MIN_LOG_LIKELIHOOD_GAIN, MIN_TOTAL_LOG_LIKELIHOOD_GAIN / len(y))
    penalties = [
        np.log(transform.compute_inverse_derivative(label)).mean() + min_gain * (transform.power != 1)
        for transform, label in pairs
    ]
    encoders = (
        [encoder, replace(encoder, asinh_transform=asinh_transform)] if len(asinh_transform.columns) else [encoder]
    )
    options = []
    for option in encoders:
        costs = (
            np.log(abs(compute_ridge_residuals(option(table), transformed, weight)).mean(axis=0) + 1e-300) + penalties
        )
        costs_by_output = np.split(costs, np.cumsum([len(transforms) for transforms in candidates])[:-1])
        choices = [output_costs.argmin() for output_costs in costs_by_output]
        cost = np.mean([output_costs.min() for output_costs in costs_by_output])
        if option is not encoder and not any(choices):
            cost += max(min_gain, MIN_FEATURE_ONLY_GAIN)
        options.append((cost, option, [transforms[choice] for transforms, choice in zip(candidates, choices)]))
    return min(options, key=lambda option: option[0])[1:]


def _fit_target_encoders(
    encoder: SourceEncoder, columns: list[int], table: ParsedTable, X: Array, y: Array, weight: Array
) -> SourceEncoder:
    """Return `encoder` with random effects for the categorical `columns`, backfitted with ridge regression on `X`.

    Their out-of-fold encodings are written into `X`, in place.
    """
    effect_encoders, (effects, partial_residuals) = {}, np.zeros((2, len(columns), *y.shape))
    feature_indices, encoders = encoder.category_feature_indices, list(encoder.category_encoders)
    covariates = np.delete(X, encoder.target_encoded_feature_indices, axis=1)
    for _ in range(N_BACKFITTING_ITERATIONS):
        residuals = compute_ridge_residuals(covariates, y - effects.sum(axis=0), weight)
        for index, column in enumerate(columns):
            values, partial_residuals[index] = table.categories[:, column], residuals + effects[index]
            effect_encoders[column] = CategoryEncoder.fit_random_effects(values, partial_residuals[index], weight)
            effects[index] = effect_encoders[column](values)
            residuals = partial_residuals[index] - effects[index]
    for residuals, column in zip(partial_residuals, columns):
        X[:, feature_indices[column][: y.shape[1]]] = encode_out_of_fold(table.categories[:, column], residuals, weight)
        encodings = np.hstack([effect_encoders[column].encodings, encoders[column].encodings[:, y.shape[1] :]])
        encoders[column] = replace(encoders[column], encodings=encodings)
    return replace(encoder, category_encoders=encoders)
