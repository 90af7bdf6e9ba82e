"""The larger task suites, built from the tables of a data directory. doc/data.rst gives the origin of each table.

Defaults were tuned on "fourteen", "development" and "field". "held_out" has other splits of the same tables.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse
from trials import Task, Trial

VOCABULARY_SIZE = 1000  # the reviews' features are the counts of this many most frequent terms


@cache
def load_table(data_directory, name):
    """Return the arrays of data/`name`.npz by key, with "X" as a DataFrame and "y" of shape (n_rows, n_outputs)."""
    table = dict(np.load(data_directory / "data" / f"{name}.npz"))
    if name == "amazon_reviews":
        counts = sparse.csr_array((table["data"], table["indices"], table["indptr"]), table["shape"])
        table["X"] = counts[:, :VOCABULARY_SIZE].toarray()
    X = pd.DataFrame(table["X"].astype(float), columns=table["feature_names"][: table["X"].shape[1]])
    if name == "superconductivity":  # the WANN paper removes the column that defines the domains
        X = X.drop(columns="wtd_std_Valence")
    return table | {"X": X, "y": table["y"].astype(float).reshape(len(X), -1)}


@dataclass(frozen=True)
class DomainSplit:
    """A task defined by a table's "domain" array. If `source` is None, it is every domain other than `target`."""

    table_name: str
    source: str | list[str] | None
    target: str
    label_index: int = 0
    group_key: str | None = None  # the array of IDs of specimens that both domains measured; each is used in only one

    def load_task(self, data_directory):
        """Load the table from `data_directory`, and return the Task of this split."""
        table = load_table(data_directory, self.table_name)
        is_target = table["domain"] == self.target
        is_source = ~is_target if self.source is None else np.isin(table["domain"], self.source)
        if self.group_key:
            parity = pd.factorize(table[self.group_key], sort=True)[0] % 2
            is_source, is_target = is_source & (parity == 0), is_target & (parity == 1)
        X, y = table["X"], table["y"][:, self.label_index]
        return Task.from_domains(X[is_source], y[is_source], X[is_target], y[is_target])


@dataclass(frozen=True)
class ColumnSplit:
    """A task defined by a feature column, which is dropped. By default the target is the rows above its median."""

    table_name: str
    column_index: int
    values: tuple[float, float] | None = None  # the column's value in the source and in the target

    def load_task(self, data_directory):
        """Load the table from `data_directory`, and return the Task of this split."""
        table = load_table(data_directory, self.table_name)
        X, y = table["X"].copy(), table["y"][:, 0]
        column = X.pop(X.columns[self.column_index]).to_numpy()
        is_source, is_target = column <= np.median(column), column > np.median(column)
        if self.values:
            is_source, is_target = (column == value for value in self.values)
        return Task.from_domains(X[is_source], y[is_source], X[is_target], y[is_target])


def make_corn_split(source, target, label_index):
    """Return the split of the corn spectra between the instruments named `source` and `target`."""
    return DomainSplit("corn_nir", source, target, label_index, group_key="sample_id")


def make_tablet_split(source, target):
    """Return the split of the tablet spectra between the instruments numbered `source` and `target`."""
    return DomainSplit("tablet_nir", f"instrument{source}", f"instrument{target}", group_key="sample_id")


def make_kin_split(source, target):
    """Return the split between the kin-8 data sets with the suffixes `source` and `target`, such as "fm"."""
    return DomainSplit("kin8", f"kin-8{source}", f"kin-8{target}")


def make_leaf_split(label_index):
    """Return the split of the leaf spectra with sunflower as the target and all other species as the source."""
    return DomainSplit("leaf_nitrogen", None, "common sunflower", label_index)


SUITES = {
    "fourteen": {
        "mpg": DomainSplit("auto_mpg", "usa", "japan"),
        "wine": DomainSplit("wine_quality", "white", "red"),
        "abalone": DomainSplit("abalone", "male", "infant"),
        "bikes": DomainSplit("bike_sharing", "2011", "2012"),
        "concrete": ColumnSplit("concrete", 0),
        "airfoil": ColumnSplit("airfoil", 3),
        "corn": make_corn_split("m5", "mp5", 2),
        "tablet": make_tablet_split(1, 2),
        "cassava": DomainSplit("cassava_nir", ["2009", "2010", "2011"], "2012"),
        "leaves": make_leaf_split(0),
        "kin nm fm": make_kin_split("nm", "fm"),
        "kin nh nm": make_kin_split("nh", "nm"),
        "superconductivity": DomainSplit("superconductivity", "high", "low"),
        "reviews": DomainSplit("amazon_reviews", "books", "kitchen"),
    },
    "field": {
        "battery chemistry": DomainSplit("battery_capacity", "TJU_NCM", "TJU_NCA"),
        "battery protocol": DomainSplit("battery_capacity", ["XJTU_2C", "XJTU_3C"], "XJTU_R3"),
        "air sensor": DomainSplit("purpleair", "16317", "51867"),
        "air sensors": DomainSplit("purpleair", None, "6008"),
        "turbine 2015": DomainSplit("gas_turbine", "2011", "2015"),
        "turbine 2013": DomainSplit("gas_turbine", "2014", "2013"),
        "offices": DomainSplit("seattle_buildings", "Low-Rise Multifamily", "Large Office"),
        "warehouses": DomainSplit("seattle_buildings", None, "Warehouse"),
        "experiment": DomainSplit("formation_energy", "dft_oqmd", "experiment_ssub", group_key="formula"),
        "calorimetry": DomainSplit("formation_energy", "dft_materials_project", "experiment_iit", group_key="formula"),
    },
    "development": {
        "mpg europe": DomainSplit("auto_mpg", "usa", "europe"),
        "wine white": DomainSplit("wine_quality", "red", "white"),
        "abalone female": DomainSplit("abalone", "infant", "female"),
        "concrete age": ColumnSplit("concrete", 7),
        "airfoil chord": ColumnSplit("airfoil", 2),
        "corn moisture": make_corn_split("m5", "mp6", 0),
        "corn oil": make_corn_split("mp5", "m5", 1),
        "cassava 2013": DomainSplit("cassava_nir", ["2009", "2010"], "2013"),
        "leaf mass": make_leaf_split(1),
        "kin fh nh": make_kin_split("fh", "nh"),
        "kin fm fh": make_kin_split("fm", "fh"),
        "superconductivity high": DomainSplit("superconductivity", "low", "high"),
        "parkinsons 05": DomainSplit("parkinsons", None, "05"),
        "bikes summer": ColumnSplit("bike_sharing", 0, values=(1, 3)),
    },
    "held_out": {
        "mpg usa": DomainSplit("auto_mpg", None, "usa"),
        "wine alcohol": ColumnSplit("wine_quality", 10),
        "abalone male": DomainSplit("abalone", "female", "male"),
        "bikes 2011": DomainSplit("bike_sharing", "2012", "2011"),
        "concrete water": ColumnSplit("concrete", 3),
        "airfoil angle": ColumnSplit("airfoil", 1),
        "corn starch": make_corn_split("mp6", "m5", 3),
        "tablet 1": make_tablet_split(2, 1),
        "cassava 2009": DomainSplit("cassava_nir", ["2011", "2012", "2013"], "2009"),
        "leaf water": make_leaf_split(3),
        "kin fm nm": make_kin_split("fm", "nm"),
        "kin nh fh": make_kin_split("nh", "fh"),
        "superconductivity middle": DomainSplit("superconductivity", "middle-high", "middle-low"),
        "parkinsons 20": DomainSplit("parkinsons", None, "20", label_index=1),
        "reviews dvd": DomainSplit("amazon_reviews", "electronics", "dvd"),
    },
}


def load_suites(data_directory, *suite_names):
    """Return the tasks of the SUITES in `suite_names`, as one dict from task name to Task."""
    return {
        task_name: split.load_task(data_directory)
        for suite_name in suite_names
        for task_name, split in SUITES[suite_name].items()
    }


def iter_temporal_cases(data_directory):
    """Yield (X, y, trial) for 7 air sensors and 3 turbine years, where the labelled rows precede the test rows."""
    air, turbine = load_table(data_directory, "purpleair"), load_table(data_directory, "gas_turbine")
    for sensor in "51867", "6008", "25949", "51741", "16317", "51873", "93645":
        yield _make_temporal_case(air, pd.to_datetime(air["date"]), air["domain"] != sensor, air["domain"] == sensor)
    # The turbine's rows are in chronological order but have no dates, so each year's get equally spaced timestamps.
    row_years = turbine["domain"]
    years, counts = np.unique(row_years, return_counts=True)
    dates = np.concatenate([pd.date_range(year, f"{year}-12-31 23:00", count) for year, count in zip(years, counts)])
    for source_year, target_year in ("2011", "2012"), ("2013", "2014"), ("2014", "2015"):
        yield _make_temporal_case(turbine, dates, row_years == source_year, row_years == target_year)


def _make_temporal_case(table, dates, is_source, is_target):
    """Return (X, y, trial), with `dates` as a feature and at most 1,000 source rows.

    The trial has 20 labelled rows from the earliest tenth of the target, and at most 1,000 later test rows.
    """
    frame = table["X"].assign(date=dates, label=table["y"][:, 0])
    target = frame[is_target].sort_values("date", kind="stable")
    n_early = max(20, len(target) // 10)
    arrays = []
    for rows, max_rows in (frame[is_source], 1000), (target[:n_early], 20), (target[n_early:], 1000):
        sample = rows.sample(min(max_rows, len(rows)), random_state=0)
        arrays += [sample.drop(columns="label"), sample["label"].to_numpy()]
    return *arrays[:2], Trial(*arrays[2:])


def load_long_horizon_trials(data_directory, include_dates):
    """Return (X, y, trials), where the source is three air sensors. `include_dates` adds the date as a feature.

    Each trial is a window of 180 days of another sensor: days 0 to 30 are labelled, and days 90 to 180 are the test.
    """
    table = load_table(data_directory, "purpleair")
    X_dated, y, sensors = table["X"].assign(date=pd.to_datetime(table["date"])), table["y"][:, 0], table["domain"]
    X = X_dated if include_dates else table["X"]
    is_source, trials = np.isin(sensors, ["16317", "51741", "6008"]), []
    for sensor in np.unique(sensors[~is_source]):
        indices = X_dated[sensors == sensor].sort_values("date").index
        for start in range(0, len(indices) - 179, 90):
            labelled, test = indices[start:][:30], indices[start + 90 :][:90]
            trials.append(Trial(X.loc[labelled], y[labelled], X.loc[test], y[test]))
    return X[is_source], y[is_source], trials


def iter_standards_cases(data_directory, seed):
    """Yield (X, y, trial) for four pairs of spectrometers. Each trial has no label, and eight transfer standards.

    The specimens that are not standards are divided equally between the source and the test rows.
    """
    corn_splits = [make_corn_split("m5", "mp5", 0), make_corn_split("m5", "mp6", 1), make_corn_split("mp5", "m5", 2)]
    for split in *corn_splits, make_tablet_split(1, 2):
        table = load_table(data_directory, split.table_name)
        by_specimen = np.argsort(table["sample_id"], kind="stable")
        source_rows, target_rows = (
            by_specimen[table["domain"][by_specimen] == domain] for domain in (split.source, split.target)
        )
        order = np.random.default_rng(seed).permutation(len(source_rows))
        paired, (train, test) = order[:8], np.split(order[8:], [(len(order) - 8) // 2])
        X, y = table["X"].iloc, table["y"][:, split.label_index]
        standards = X[source_rows[paired]], X[target_rows[paired]]
        trial = Trial(X[:0], y[:0], X[target_rows[test]], y[target_rows[test]], standards)
        yield X[source_rows[train]], y[source_rows[train]], trial
