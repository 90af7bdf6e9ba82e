"""Recompute the groups and the splits of tables.csv: ``python -m training.split_tables``.

Many tables are published in several R packages, renamed or subsetted. Such near copies form a group, and each group is
on one side of the split.
"""

import zlib
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .tables import TABLE_LIST, load_table, read_table_list

VALIDATION_FRACTION = 0.3  # of the groups
MIN_DISTINCT_VALUES = 30
MIN_VALUE_OVERLAP = 0.3  # of the distinct values of two columns together
MAX_REGULAR_FRACTION = 0.15  # of the differences between a column's consecutive values that equal the commonest one
MIN_NAME_OVERLAP, MIN_SHARED_NAMES = 0.7, 4
# Versions of data sets that the benchmarks use. Their groups are never trained on.
BENCHMARK_ITEMS = {"auto", "concrete"}


def collect_value_sets(frame: pd.DataFrame) -> list[set[float]]:
    """Return the value set of each numeric column of `frame` whose values are too irregular to match by chance."""
    value_sets = []
    for _, column in frame.select_dtypes("number").items():
        values = np.unique(column.dropna().to_numpy(float).round(6))
        counts = np.unique_counts(np.diff(values).round(6)).counts
        if len(values) >= MIN_DISTINCT_VALUES and counts.max() < MAX_REGULAR_FRACTION * len(values):
            value_sets.append(set(values.tolist()))
    return value_sets


def group_near_copies(tables: dict[str, pd.DataFrame]) -> pd.Series:
    """Return, by name, the first name in the group of each of `tables`.

    Two tables are linked if they have the same item name, mostly the same column names, or a column with many of the
    same values. Groups are the connected components.
    """
    items = [name.split(".", 1)[1].lower() for name in tables]
    column_names = [{str(name).lower() for name in frame} for frame in tables.values()]
    value_sets = [collect_value_sets(frame) for frame in tables.values()]

    def is_near_copy(i: int, j: int) -> bool:
        shared_count, smaller_count = (
            len(column_names[i] & column_names[j]),
            min(len(column_names[i]), len(column_names[j])),
        )
        return (
            items[i] == items[j]
            or shared_count >= max(MIN_SHARED_NAMES, MIN_NAME_OVERLAP * smaller_count)
            or any(len(a & b) >= MIN_VALUE_OVERLAP * len(a | b) for a in value_sets[i] for b in value_sets[j])
        )

    links = np.reshape([pair for pair in combinations(range(len(tables)), 2) if is_near_copy(*pair)], (-1, 2))
    _, components = connected_components(coo_array((np.ones(len(links)), links.T.astype(int)), (len(tables),) * 2))
    names = pd.Series(list(tables), index=list(tables))
    return names.groupby(components).transform("min")


def assign_splits(groups: pd.Series) -> pd.Series:
    """Return "training" or "validation" for each table, from a hash of the name of its group in `groups`."""
    is_validation = groups.map(lambda group: zlib.crc32(group.encode()) / 2**32 < VALIDATION_FRACTION)
    benchmark_groups = groups[[name.split(".", 1)[1].lower() in BENCHMARK_ITEMS for name in groups.index]]
    return (is_validation | groups.isin(benchmark_groups)).map({True: "validation", False: "training"})


if __name__ == "__main__":
    table_groups = group_near_copies({name: load_table(name) for name in read_table_list().index})
    pd.DataFrame({"group": table_groups, "split": assign_splits(table_groups)}).to_csv(TABLE_LIST, index_label="name")
