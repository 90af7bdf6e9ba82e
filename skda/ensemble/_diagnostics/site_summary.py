"""The per-site table of the report."""

import numpy as np

from ..._data.tables import take_rows
from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array, Table, group_indices
from .._graph.inputs import GraphInputs
from .._graph.model import TargetModel
from .._graph.sites import restore_site_dtype

MAX_ROWS_PER_SITE = 30


def summarize_sites(model: TargetModel, X: Table, sites: Array, labelled_indices: Array) -> dict[str, Array]:
    """Return, per site of `X`, its row and label counts, its offset from the average source site, and its RMSE."""
    names, site_rows = group_indices(sites)
    subsamples = [rows[make_stride_slice(len(rows), MAX_ROWS_PER_SITE)] for rows in site_rows]

    def compute_offset_and_variance(inputs: GraphInputs) -> Array:
        mean, std = np.unstack(model.compute_mean_and_std(inputs), axis=1)
        return np.stack([mean - model.evaluate_outputs(inputs, "source_mean")[0], std**2], axis=1)

    counts = np.array([len(rows) for rows in subsamples])
    values = model.map_table(compute_offset_and_variance, take_rows(X, np.concatenate(subsamples)))
    means = np.add.reduceat(values, np.cumsum(counts) - counts) / counts[:, None, None]
    first_rows = take_rows(X, np.array([rows[0] for rows in site_rows]))
    return {
        "site": restore_site_dtype(first_rows, model.column_map.site_column, names),
        "rows": np.array([len(rows) for rows in site_rows]),
        "labels": np.bincount(names.searchsorted(sites[labelled_indices]), minlength=len(names)),
        "offset": means[:, 0],
        "expected_error": np.sqrt(means[:, 1]),
    }
