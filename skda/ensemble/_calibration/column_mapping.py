"""Fit the `ColumnMap` of a target."""

import numpy as np

from ..._data.column_matching import find_source_column_indices, parse_spectral_axis
from ..._data.sentinels import SentinelDetector
from .._arguments import TargetData
from .._graph.imputer import GaussianImputer, compute_nan_moments
from .._graph.inputs import ColumnMap
from .._source.model import SourceModel

MIN_NEIGHBOR_CORRELATION = 0.8


def is_spectrum(imputer: GaussianImputer) -> bool:
    """Return whether the median correlation of adjacent columns under `imputer` is high enough to interpolate."""
    correlations = np.einsum("ij,ij->i", imputer.loadings[1:], imputer.loadings[:-1])
    return bool(np.median(correlations) > MIN_NEIGHBOR_CORRELATION)


def fit_column_map(source: SourceModel, target: TargetData, interpolate: bool) -> ColumnMap:
    """Match the columns of `target` to those of `source`, along their spectral axes if `interpolate`."""
    schema, values = target.schema, target.parsed_subsample.numeric_values
    n_numeric, names = len(schema.numeric_indices), schema.categorical_names
    numeric_indices = find_source_column_indices(schema, source.schema, interpolate)
    used_indices = [*numeric_indices, *schema.date_indices, *(parse_spectral_axis(schema) if interpolate else [])]
    target_only = np.flatnonzero(~np.isin(np.arange(n_numeric), used_indices))
    categorical_indices = [names.index(name) if name in names else -1 for name in source.schema.categorical_names]
    categorical_indices += [index for index in range(len(names)) if index not in categorical_indices]
    source_detector = source.sentinel_detector.reindex_columns(np.round(numeric_indices).astype(int), n_numeric)
    detector = SentinelDetector.fit(values, source_detector, target.subsample_labels)
    mean, std = compute_nan_moments(detector(values)[:, target_only])
    return ColumnMap(
        schema,
        detector,
        numeric_indices,
        np.array(categorical_indices, int),
        target_only,
        mean,
        std,
        target.site_column,
        site_map=target.site_map,
    )
