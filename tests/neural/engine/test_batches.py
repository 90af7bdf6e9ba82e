"""Tests of BatchStream."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from skda import NetworkRegressor
from skda._data import tables
from skda.datasets import make_shift


@pytest.mark.parametrize("to_table", [np.asarray, sparse.csr_array])
def test_each_epoch_contains_every_row_in_new_order(to_table, make_stream):
    rows = np.arange(1.0, 51)[:, None]
    chunk_iterator = make_stream(to_table(rows), rows, 8).iter_chunks(3, np.random.default_rng(0))
    chunks = [next(chunk_iterator) for _ in range(5)]
    assert all((np.asarray(chunk.X)[..., :1] == chunk.y).all() for chunk in chunks)
    first_epoch, second_epoch = np.concatenate([chunk.y for chunk in chunks])[:14].reshape(2, -1)
    assert set(first_epoch) == set(second_epoch) == set(rows[:, 0])
    assert (first_epoch != second_epoch).any()


def test_predictions_invariant_to_lazy_standardization(monkeypatch):
    X, y, X_target, y_target = make_shift(17_000, 20)
    model = NetworkRegressor(max_iter=1)
    expected = model.fit(X, y, X_target=X_target, y_target=y_target).predict(X_target)
    monkeypatch.setattr(tables, "MIN_LARGE_TABLE_SIZE", 1)
    assert_array_equal(model.fit(X, y, X_target=X_target, y_target=y_target).predict(X_target), expected)
