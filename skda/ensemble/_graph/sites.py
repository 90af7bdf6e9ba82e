"""The site column (``domain_column``): its extraction from a table, and graph operations on it."""

from typing import Any

import numpy as np

from ..._data.categories import CategoryMap, build_category_map, match_categories
from ..._data.columns import get_column, to_string_array
from ..._data.scalar_parsing import MISSING_CATEGORY
from ..._data.tables import get_column_names, take_columns, to_dense
from ..._utils.arrays import Array, Table
from .expression import register_operation
from .operations import encode_categories


def _get_site_values(X: Table, site_column: Any) -> Any:
    """Return the column of `X` at index `site_column`, as a series or a dense 1-D array."""
    return get_column(X, site_column) if get_column_names(X) else to_dense(X[:, [site_column]])[:, 0]


def restore_site_dtype(X: Table, site_column: int | None, site_names: Array) -> Array:
    """Return the column `site_column` of `X` if it is numeric, or else `site_names`, its values as strings."""
    values = np.array(list(_get_site_values(X, site_column)))
    return values if values.dtype.kind in "iuf" else site_names


def build_site_map(names: Array) -> CategoryMap:
    """Return the map under which every spelling of one of the site `names` gives that name."""
    originals = {name.strip(): name for name in names.tolist()}
    return {key: name and originals.get(name, name) for key, name in build_category_map(names)[0].items()}


def fit_site_map(X: Table, site_column: int | None) -> CategoryMap:
    """Return the map of the sites in the column of `X` at index `site_column`; empty for None."""
    return {} if site_column is None else build_category_map(_get_site_values(X, site_column))[0]


def split_sites(X: Table, site_column: int | None, site_map: CategoryMap | None = None) -> tuple[Table, Array]:
    """Return `X` without the column at index `site_column`, and that column as strings. For None, every site is "".

    Sites are matched to those of `site_map` as categories are. Without it, each spelling is a site.
    """
    if site_column is None:
        return X, np.full(X.shape[0], "")
    values = _get_site_values(X, site_column)
    sites = to_string_array(values) if site_map is None else match_categories(values, site_map, "domain_column")[0]
    if (is_missing := sites == MISSING_CATEGORY).any():
        name = (get_column_names(X) or range(X.shape[1]))[site_column]
        raise ValueError(
            f"domain_column {name!r} has a missing value in row {is_missing.argmax()}, but every row needs a site. "
            "Fill it in; for an unknown site, use any new name."
        )
    return take_columns(X, [index for index in range(X.shape[1]) if index != site_column]), sites


@register_operation("encode_sites")
def encode_sites(sites: Array, known_sites: Array) -> Array:
    """Return the index of each of `sites` in the sorted `known_sites`. Each other site gets a distinct higher code."""
    names, inverse = np.unique(sites, return_inverse=True)
    codes = encode_categories(names, known_sites)
    return np.where(codes < 0, len(known_sites) + np.arange(len(names)), codes)[inverse]


@register_operation("within_site_dot_kernel")
def within_site_dot_kernel(A: Array, B: Array) -> Array:
    """Return a[1:]·b[1:] for each row a of `A` and b of `B` with equal site codes a[0] and b[0], and 0 otherwise."""
    return (A[:, :1] == B[:, 0]) * (A[:, 1:] @ B[:, 1:].T)


@register_operation("drop_first_column")
def drop_first_column(A: Array) -> Array:
    """Return ``A[:, 1:]``."""
    return A[:, 1:]
