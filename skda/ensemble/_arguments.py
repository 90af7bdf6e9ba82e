"""Validate and parse the arguments of ``adapt``."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._data.categories import CategoryMap
from .._data.column_matching import find_source_column_indices, has_different_grids
from .._data.schema import ParsedTable, Schema
from .._data.tables import count_rows, get_column_names, take_rows
from .._data.validation import (
    as_table,
    check_feature_count,
    check_groups,
    check_labels,
    check_weights,
    reorder_columns,
    warn_if_index_reordered,
)
from .._numerics.resampling import make_stride_slice
from .._utils.arrays import Array, Table
from ._graph.sites import build_site_map, fit_site_map, split_sites

MAX_SUBSAMPLE_ROWS, MAX_SUBSAMPLE_ELEMENTS = 4000, 10**6  # of the unlabelled rows that column statistics use
MAX_STANDARDS = 2000
MIN_RELATIVE_WEIGHT = 1e-12


@dataclass(frozen=True)
class TargetData:
    """The validated target. Its subsample is all labelled rows and evenly spaced unlabelled ones."""

    schema: Schema  # without the site column
    X: Table  # every row, with the site column
    site_column: int | None
    site_map: CategoryMap  # of the sites of both domains
    sites: Array  # of every row
    subsample: Table  # without the site column
    subsample_indices: Array  # in X
    subsample_sites: Array
    parsed_subsample: ParsedTable
    labelled_subsample_indices: Array
    labelled_indices: Array  # in X
    y: Array  # of the labelled rows, with NaN for an output that has no label
    sample_weight: Array  # of the labelled rows
    groups: Array | None  # of the labelled rows
    standards: tuple[ParsedTable, ParsedTable] | None
    sentinel_labels: Sequence[tuple[float, int]] = ()  # each sentinel in y_target, and its row
    label_columns: Sequence = ()  # the names of the columns that equal the labels

    @classmethod
    def from_arguments(
        cls,
        source_schema: Schema,
        n_outputs: int,
        X: Table,
        y: Any,
        groups: Any = None,
        standards: Any = None,
        sample_weight: Any = None,
        domain_column: Any = None,
        source_sites: Any = (),
    ) -> Self:
        """Validate the arguments of ``adapt``, or raise ValueError."""
        is_pair = isinstance(standards, tuple | list) and len(standards) == 2
        if standards is not None and not is_pair:
            raise ValueError(
                "standards must be a pair (X_old, X_new) of the same samples on both instruments; got "
                f"{type(standards).__name__}{f' of length {len(standards)}' if hasattr(standards, '__len__') else ''}."
            )
        if is_pair and X is not None and not count_rows(X):
            X = y = groups = sample_weight = None
        if X is None and y is None and standards is None:
            raise ValueError("X_target and standards are both None, so there is nothing to adapt to. Pass either one.")
        if X is None and any(argument is not None for argument in (y, groups, sample_weight)):
            raise ValueError(
                "y_target, target_sample_weight and target_groups need X_target, which is None. Pass its rows too."
            )
        warn_if_index_reordered(X, y, "X_target", "y_target")
        X = as_table(standards[1] if X is None else X, "X_target", numeric=False)
        site_column = find_site_column(domain_column, X, len(source_schema.names))
        site_map = fit_site_map(X, site_column) | build_site_map(np.asarray(source_sites, str))
        features, sites = split_sites(X, site_column, site_map)
        features, schema = _infer_schema(features, source_schema)
        find_source_column_indices(schema, source_schema, has_different_grids(source_schema, schema))  # fails early

        n_rows = features.shape[0]
        y = parse_labels(y, "y_target", n_rows, n_outputs)
        warn_if_index_reordered(X, sample_weight, "X_target", "target_sample_weight")
        weight = _parse_weights(sample_weight, y)
        y = np.where(weight[:, None] > 0, y, np.nan)
        labelled = np.flatnonzero(~np.isnan(y).all(axis=1))
        subsample_rows = np.union1d(np.arange(n_rows)[make_subsample_slice(*features.shape)], labelled)
        subsample = features if len(subsample_rows) == n_rows else take_rows(features, subsample_rows)
        return cls(
            groups=None if groups is None else check_groups(groups, "target_groups", n_rows)[labelled],
            standards=None if standards is None else _parse_standards(standards, source_schema, schema, domain_column),
            schema=schema,
            X=_reorder_around_site_column(X, site_column, schema),
            site_column=site_column,
            site_map=site_map,
            sites=sites,
            subsample=subsample,
            subsample_indices=subsample_rows,
            subsample_sites=sites[subsample_rows],
            parsed_subsample=schema.parse_table(subsample).to_dense(),
            labelled_subsample_indices=np.searchsorted(subsample_rows, labelled),
            labelled_indices=labelled,
            y=y[labelled],
            sample_weight=weight[labelled],
        )

    @property
    def subsample_labels(self) -> Array:
        """The labels of the subsample, with NaN for its unlabelled rows."""
        y = np.full((len(self.parsed_subsample), self.y.shape[1]), np.nan)
        y[self.labelled_subsample_indices] = self.y
        return y


def parse_labels(y: Any, name: str, n_rows: int, n_outputs: int) -> Array:
    """Return the argument `name` with shape (n_rows, n_outputs) and NaN for missing labels; all NaN if `y` is None."""
    if y is None:
        return np.full((n_rows, n_outputs), np.nan)
    y = check_labels(y, name, n_rows, allow_missing=True).reshape(n_rows, -1)
    if y.shape[1] != n_outputs:
        raise ValueError(f"{name} has {y.shape[1]} outputs and y has {n_outputs}. Pass the same outputs in both.")
    return y


def _parse_weights(sample_weight: Any, y: Array) -> Array:
    """Return ``target_sample_weight`` over its maximum, with 0 below MIN_RELATIVE_WEIGHT and where `y` has no label."""
    if sample_weight is None:
        return np.ones(len(y))
    is_labelled = ~np.isnan(y).all(axis=1)
    if np.ndim(sample_weight):  # the weight of an unlabelled row may be NaN
        values = check_labels(sample_weight, "target_sample_weight", len(y), allow_missing=True)
        sample_weight = np.where(np.isnan(values.T) & ~is_labelled, 1, values.T).T
    weight = check_weights(sample_weight, len(y), "target_sample_weight") * is_labelled
    weight = weight / (weight.max() or 1)
    return weight * (weight >= MIN_RELATIVE_WEIGHT)


def make_subsample_slice(n_rows: int, n_columns: int) -> slice:
    """Return the evenly spaced rows of a table of this shape on which column statistics are computed."""
    return make_stride_slice(n_rows, np.clip(MAX_SUBSAMPLE_ELEMENTS // n_columns, 100, MAX_SUBSAMPLE_ROWS))


def _infer_schema(X: Table, source_schema: Schema) -> tuple[Table, Schema]:
    """Return the target table `X`, in the source's column order if it has exactly those columns, and its schema."""
    names = get_column_names(X)
    if not names or not source_schema.has_names:
        check_feature_count(X, len(source_schema.names), "X_target")
        return X, source_schema
    has_default_names = source_schema.names == list(range(len(source_schema.names)))  # these cannot identify columns
    if has_default_names or set(names) == set(source_schema.names):
        X = reorder_columns(X, source_schema.names, "X_target")
    return X, Schema.from_table(X, reference=source_schema)


def _reorder_around_site_column(X: Table, site_column: int | None, schema: Schema) -> Table:
    """Return `X` with its feature columns in the order of `schema`, and `site_column` at the same index."""
    if not (names := get_column_names(X)) or not schema.has_names:
        return X
    ordered_names = list(schema.names)
    if site_column is not None:
        ordered_names.insert(site_column, names[site_column])
    return reorder_columns(X, ordered_names, "X_target")


def find_site_column(domain_column: Any, X: Table, n_features: int | None = None) -> int | None:
    """Return the index of `domain_column` in `X`, or None. An integer applies only if `X` has over `n_features`."""
    if domain_column in (names := get_column_names(X)):
        return names.index(domain_column)
    if not isinstance(domain_column, int | np.integer) or not -X.shape[1] <= domain_column < X.shape[1]:
        return None
    return int(domain_column) % X.shape[1] if n_features is None or X.shape[1] > n_features else None


def check_domain_column_name(domain_column: Any, X: Table) -> None:
    """Raise ValueError if `X` has `domain_column` only in another letter case or with a transformer's prefix."""
    names = get_column_names(X)
    if isinstance(domain_column, str) and domain_column not in names:
        for name in names:
            if str(name).rpartition("__")[2].strip().lower() == domain_column.strip().lower():
                raise ValueError(
                    f"domain_column={domain_column!r} is not a column of X, but {name!r} is. "
                    f"Set domain_column={name!r}."
                )


def _parse_standards(
    standards: Any, source: Schema, target: Schema, domain_column: Any
) -> tuple[ParsedTable, ParsedTable]:
    """Return the two tables of `standards`, parsed with the schemas `source` and `target`."""
    if set(get_column_names(standards[0])) == set(target.names) != set(source.names):
        raise ValueError(
            "standards[0] has the columns of X_target, but must have those of X. Pass standards=(X_old, X_new), "
            "with the source's instrument first."
        )
    parsed = []
    for index, (table, schema) in enumerate(zip(standards, (source, target))):
        name = f"standards[{index}]"
        table = as_table(table, name, numeric=False)
        table, _ = split_sites(table, find_site_column(domain_column, table, len(schema.names)))
        table = reorder_columns(table, schema.names, name) if schema.has_names else table
        check_feature_count(table, len(schema.names), name)
        if table.shape[0] > MAX_STANDARDS:
            raise ValueError(
                f"{name} has {table.shape[0]:,} rows; at most {MAX_STANDARDS:,} are supported. Pass fewer."
            )
        parsed.append(schema.parse_table(table).to_dense())
    on_source, on_target = parsed
    if len(on_source) != len(on_target) or len(on_source) < 2:
        raise ValueError(
            f"standards[0] has {len(on_source)} rows and standards[1] has {len(on_target)}. Pass the same samples in "
            "both, row for row, and at least 2 of them."
        )
    warn_if_index_reordered(standards[0], standards[1], "standards[0]", "standards[1]")
    return on_source, on_target
