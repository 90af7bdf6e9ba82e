"""Weighted resampling and cross-validation folds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from skda._numerics.resampling import make_fold_splits, resample_indices


@given(st.lists(st.integers(0, 9), min_size=1).filter(any), st.integers(1, 50), st.floats(0.01, 0.99))
def test_resample_counts_are_within_one_of_expectation(weights, size, offset):
    weights = np.array(weights, float)
    counts = np.bincount(resample_indices(weights, size, offset), minlength=len(weights))
    assert (abs(counts - size * weights / weights.sum()) < 1 + 1e-9).all()


@given(st.integers(1, 30), st.integers(2, 8))
def test_fold_splits_partition_rows(n_rows, n_folds):
    splits = make_fold_splits(np.arange(n_rows), n_folds)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(n_rows))
    assert all(sorted([*train, *test]) == list(range(n_rows)) for train, test in splits)
