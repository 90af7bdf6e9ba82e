import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

from ..faults import inject_faults
from ..sampling import FAMILY_CYCLE, REAL_FAMILY, SPLITS, get_family, sample_task
from ..tables import read_table_list
from ..task import MIN_TEST_ROWS

INDICES = range(len(FAMILY_CYCLE))


@pytest.mark.parametrize("index", INDICES)
def test_task_is_valid_and_reproducible(index):
    task, repeated = sample_task("training", index), sample_task("training", index)
    assert_frame_equal(task.X_target, repeated.X_target)
    assert_array_equal(task.y, repeated.y)
    assert list(task.X) == list(task.X_target)
    assert (len(task.X), len(task.X_target)) == (len(task.y), len(task.y_target))
    assert np.isfinite(task.y).all() and np.isfinite(task.y_target).all()
    assert task.y.std() > 0 and task.y_target.std() > 0
    assert not task.table or task.X.index.intersection(task.X_target.index).empty


@pytest.mark.parametrize("index", INDICES)
def test_label_draws_are_nested_and_disjoint_from_test_rows(index):
    task = sample_task("training", index)
    draws = [task.draw_labels(count, seed=0) for count in task.label_counts]
    assert [len(set(draw.labelled)) for draw in draws] == task.label_counts
    for draw in draws:
        assert set(draw.labelled) <= set(draws[-1].labelled) <= set(draw.visible) - set(draw.test)
        assert_array_equal(draw.test, draws[0].test)
        assert len(draw.test) >= MIN_TEST_ROWS
        assert not task.is_chronological or draw.visible.max() < draw.test.min()


@pytest.mark.parametrize("split", SPLITS)
def test_real_tasks_use_only_tables_of_their_split(split):
    tables = [sample_task(split, index).table for index in INDICES if get_family(index) == REAL_FAMILY]
    assert set(read_table_list()["split"][tables]) == {split}


def test_synthetic_tasks_differ_between_splits():
    for index in (index for index in INDICES if get_family(index) != REAL_FAMILY):
        assert sample_task("training", index).y[0] != sample_task("validation", index).y[0]


def test_inject_faults_changes_one_target_column_and_leaves_task_unchanged():
    task = sample_task("training", FAMILY_CYCLE.index("simulations"))
    original = task.X_target.copy()
    faulty = inject_faults(task, np.random.default_rng(0))
    assert_frame_equal(task.X_target, original)
    (name,) = {
        name for variant in faulty.values() for name in original if not variant.X_target[name].equals(original[name])
    }
    columns = pd.DataFrame({condition: variant.X_target[name] for condition, variant in faulty.items()})
    assert (columns["unit change"] / original[name]).round(9).nunique() == 1
    assert abs(columns["noise sensor"].corr(original[name])) < 0.25
    assert columns["absent sensor"].isna().all()
