"""The numbered scenarios of each split."""

import numpy as np

from ..sampling import SPLITS, SYNTHETIC_FAMILIES
from ..tables import read_table_list
from ..task import Task
from .real_scenarios import PARTITIONERS, sample_scenario
from .synthetic_scenarios import sample_distribution_scenario, sample_physical_law_scenario

SCENARIO_COUNTS = {  # in each cycle of 50 scenarios
    "category": 16,
    "threshold": 11,
    "order": 6,
    "site": 2,
    "distributions": 5,
    "physical laws": 2,
    "simulations": 2,
    "time series": 2,
    "sites": 2,
    "wide": 1,
    "spectra": 1,
}
FAMILY_CYCLE = [family for family, count in SCENARIO_COUNTS.items() for _ in range(count)]


def get_scenario_family(index: int) -> str:
    """Return the name of the family of the scenario numbered `index`."""
    return FAMILY_CYCLE[index % len(FAMILY_CYCLE)]


def sample_numbered_scenario(split: str, index: int) -> list[Task]:
    """Return the tasks of the scenario numbered `index` of `split`. They differ from those of `training.sampling`."""
    rng, family = np.random.default_rng([SPLITS.index(split), index, 1]), get_scenario_family(index)
    if family in PARTITIONERS:
        table_list = read_table_list()
        return sample_scenario(family, table_list.index[table_list["split"] == split].tolist(), rng)
    if family in SYNTHETIC_FAMILIES:
        return [SYNTHETIC_FAMILIES[family](rng)]
    return sample_distribution_scenario(rng) if family == "distributions" else sample_physical_law_scenario(rng)
