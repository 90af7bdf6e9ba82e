"""Adapting to some sites leaves the source's other sites unchanged, unless several of its sites share the change."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def test_labels_of_one_known_site_leave_other_sites_unchanged(multi_site):
    X, is_labelled = multi_site.X, (multi_site.X["site"] == "old 0").to_numpy()
    model = multi_site.source_model.adapt(X, np.where(is_labelled, multi_site.y + 3, np.nan))
    assert_allclose(model.predict_interval(X[~is_labelled]), multi_site.source_model.predict_interval(X[~is_labelled]))
    assert multi_site.compute_mse(model, X[is_labelled], multi_site.y[is_labelled] + 3) < 0.1


def test_labels_of_new_sites_leave_known_sites_of_the_target_unchanged(multi_site):
    X = pd.concat([multi_site.X, multi_site.X_target], ignore_index=True)
    model = multi_site.source_model.adapt(X, np.r_[np.full(len(multi_site.X), np.nan), multi_site.mask_labels(4) + 10])
    assert_allclose(model.predict(multi_site.X), multi_site.source_model.predict(multi_site.X))


def test_change_that_several_known_sites_share_applies_to_the_others(multi_site):
    X, y = multi_site.X, multi_site.y + 3
    is_labelled = (X.index % 12 < 6) & (X.index < 60)
    model = multi_site.source_model.adapt(X, np.where(is_labelled, y, np.nan))
    assert multi_site.compute_mse(model, X[X.index % 12 >= 6], y[X.index % 12 >= 6]) < 0.5


@pytest.mark.parametrize("n_known_rows", [0, 2])
@pytest.mark.parametrize(
    "corrupt_column", [lambda values: 1000 * values, lambda values: 0 * values], ids=["units", "constant"]
)
def test_faulty_column_of_new_sites_is_kept_for_known_sites(multi_site, corrupt_column, n_known_rows):
    X_new = multi_site.X_target.assign(a=corrupt_column(multi_site.X_target["a"]))
    X = pd.concat([X_new, multi_site.X[:n_known_rows]], ignore_index=True)
    model = multi_site.source_model.adapt(X, np.r_[multi_site.mask_labels(4), np.full(n_known_rows, np.nan)])
    assert_allclose(model.predict(multi_site.X), multi_site.source_model.predict(multi_site.X))
