"""The numbered tasks of the training split and of the validation split."""

import numpy as np

from .families import real_tables, simulations, sites, spectra, time_series, wide
from .tables import read_table_list
from .task import Task

SPLITS = ("training", "validation")
REAL_FAMILY = "real tables"
SYNTHETIC_FAMILIES = {
    "wide": wide.sample_task,
    "simulations": simulations.sample_task,
    "spectra": spectra.sample_task,
    "time series": time_series.sample_task,
    "sites": sites.sample_task,
}
# Task indices cycle through this list, so three tasks in four are from real tables.
FAMILY_CYCLE = [family for name in SYNTHETIC_FAMILIES for family in (REAL_FAMILY, REAL_FAMILY, REAL_FAMILY, name)]


def get_family(index: int) -> str:
    """Return the name of the family of the task numbered `index`."""
    return FAMILY_CYCLE[index % len(FAMILY_CYCLE)]


def sample_task(split: str, index: int) -> Task:
    """Return the task numbered `index` of `split`, "training" or "validation". It depends on nothing else."""
    rng, family = np.random.default_rng([SPLITS.index(split), index]), get_family(index)
    if family != REAL_FAMILY:
        return SYNTHETIC_FAMILIES[family](rng)
    table_list = read_table_list()
    return real_tables.sample_task(rng, table_list.index[table_list["split"] == split].tolist())
