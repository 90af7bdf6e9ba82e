import numpy as np
import pandas as pd
import pytest

from ..split_tables import assign_splits, group_near_copies
from ..tables import read_table_list


def test_group_near_copies_links_renamed_subset_and_separates_unrelated_tables():
    rng = np.random.default_rng(0)
    original = pd.DataFrame({"price": rng.lognormal(size=300).round(4), "age": rng.integers(90, size=300)})
    tables = {
        "a.original": original,
        "b.subset": original[:200].set_axis(["cost", "years"], axis=1),
        "c.unrelated": pd.DataFrame({"wage": rng.lognormal(size=300).round(4), "age": rng.integers(90, size=300)}),
        "d.Original": pd.DataFrame({"x": [1, 2]}),
    }
    assert group_near_copies(tables).tolist() == ["a.original", "a.original", "c.unrelated", "a.original"]


def test_table_list_keeps_each_group_in_one_split():
    tables = read_table_list()
    assert (tables.groupby("group")["split"].nunique() == 1).all()
    assert tables["split"].tolist() == assign_splits(tables["group"]).tolist()
    assert 0.2 < np.mean(tables["split"] == "validation") < 0.4


@pytest.mark.parametrize("names", [["MASS.Boston", "Ecdat.Hedonic"], ["carData.Mroz", "sampleSelection.Mroz87"]])
def test_table_list_groups_known_copies(names):
    assert read_table_list()["group"][names].nunique() == 1
