"""Subsample labelled rows so that each site keeps several."""

import numpy as np

from ..._numerics.resampling import draw_stratified_indices
from ..._utils.arrays import Array, group_indices

MIN_LABELS_PER_SITE = 5  # in a subsample, to separate a site's effect from noise


def subsample_by_site(sites: Array, max_rows: int, rng: np.random.Generator) -> Array:
    """Return at most `max_rows` sorted row indices, equally many per site, dropping sites if there are too many."""
    if len(sites) <= max_rows:
        return np.arange(len(sites))
    site_rows = group_indices(sites)[1]
    site_rows = [site_rows[k] for k in draw_stratified_indices(len(site_rows), max_rows // MIN_LABELS_PER_SITE, rng)]
    selected = [rows[draw_stratified_indices(len(rows), max_rows // len(site_rows), rng)] for rows in site_rows]
    return np.sort(np.concatenate(selected))
