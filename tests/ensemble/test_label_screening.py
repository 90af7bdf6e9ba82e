"""Mistakes in the labels: left among the features, marked with a sentinel, or 0 in place of NaN."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor, PooledRegressor

pytestmark = pytest.mark.filterwarnings("error")
IS_LABELLED = np.arange(400) < 20


@pytest.mark.parametrize(
    "make_column",
    [
        lambda y: y,
        lambda y: np.where(IS_LABELLED, y, np.nan).astype(np.float32),
        lambda y: np.where(IS_LABELLED, y, 0),
        lambda y: np.where(IS_LABELLED, -np.log(y), np.nan),
    ],
    ids=["complete", "float32 with NaN", "filled with 0", "transformed"],
)
def test_label_column_in_target_raises(dataset, make_column):
    with pytest.raises(ValueError, match="X_target column 'price' holds the labels y_target.*Drop that column"):
        dataset.adapt_model(dataset.X_target.assign(price=make_column(dataset.y_target)))


def test_label_column_in_both_tables_raises_if_missing_and_warns_if_complete(dataset):
    source_model = AutoTransferRegressor().fit(dataset.X[:80].assign(price=dataset.y[:80]), dataset.y[:80])
    for X_target in dataset.X_target, dataset.X_target.assign(price=np.nan):
        with pytest.raises(ValueError, match="X column 'price' holds the labels y,"):
            source_model.adapt(X_target)
    with pytest.warns(UserWarning, match="column 'price' equals y_target"):
        dataset.adapt_model(dataset.X_target.assign(price=dataset.y_target), source_model=source_model)


def test_column_close_to_labels_is_used(dataset, rng):
    X_target = dataset.X_target.assign(estimate=dataset.y_target + rng.normal(0, 0.05, 400))
    assert dataset.compute_mse(dataset.adapt_model(X_target), X_target) < 0.1


def test_repeated_sentinel_in_source_labels_is_dropped_and_inherited(dataset):
    X, y, is_missing = dataset.X[:120], dataset.y[:120], np.arange(120) % 4 == 0
    with pytest.warns(UserWarning, match="y contains the sentinel or outlier -200"):
        model = AutoTransferRegressor().fit(X, np.where(is_missing, -200, y))
    assert_allclose(model.predict(X), AutoTransferRegressor().fit(X[~is_missing], y[~is_missing]).predict(X), atol=0.3)
    with pytest.warns(UserWarning, match="y_target contains the sentinel -200; rows 2 were treated as unlabelled"):
        model.adapt(dataset.X_target[:3], [*dataset.y_target[:2], -200])
    with pytest.raises(ValueError, match="y contains -200"):
        PooledRegressor().fit(X, np.where(is_missing, -200, y))


def test_repeated_sentinel_in_target_labels_equals_nan(dataset):
    is_missing = np.arange(400) % 4 == 0
    with pytest.warns(UserWarning, match="y_target contains the sentinel -200"):
        model = dataset.adapt_model(y=np.where(is_missing, -200, dataset.y_target))
    expected = dataset.adapt_model(y=np.where(is_missing, np.nan, dataset.y_target))
    assert_allclose(model.predict(dataset.X_target), expected.predict(dataset.X_target))


@pytest.mark.parametrize("n_labels", [0, 2, 20, 250])
def test_zeros_for_unlabelled_rows_raise(dataset, n_labels):
    with pytest.raises(ValueError, match=f"y_target is 0 in {400 - n_labels} of 400 rows.*Use NaN"):
        dataset.source_model.adapt(dataset.X_target, dataset.y_target * (np.arange(400) < n_labels))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_zeros_are_labels_among_counts_and_with_explicit_label_range(dataset, rng):
    X, counts = dataset.X[:80], rng.poisson(1, 80)
    assert AutoTransferRegressor().fit(X, 1 + rng.poisson(3, 80)).adapt(X, counts).predict(X).mean() < 1.5
    model = AutoTransferRegressor(label_range=(0, None)).fit(X, dataset.y[:80])
    y_target = dataset.y_target[:60] * (np.arange(60) % 2)
    assert model.adapt(dataset.X_target[:60], y_target).predict(X).mean() == pytest.approx(y_target.mean(), rel=0.3)
