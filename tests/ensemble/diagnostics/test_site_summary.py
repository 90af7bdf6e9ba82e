"""The per-site table of the report."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from skda import AutoTransferRegressor
from skda.export import distill


def test_site_summary_has_counts_offsets_and_errors(multi_site):
    X_target, label_counts = multi_site.X_target, [10, 10, 3, 3, 1, 1, 0, 0]
    summary = pd.DataFrame(multi_site.adapt_model(label_counts).report().sites)
    assert summary["site"].tolist() == sorted(set(X_target["site"]))
    assert (summary["rows"].tolist(), summary["labels"].tolist()) == ([40] * 8, label_counts)
    true_offsets = (multi_site.y_target - X_target["a"] - np.cos(X_target["c"])).groupby(X_target["site"]).mean()
    assert_allclose(summary["offset"][:4], true_offsets[:4], atol=0.5)
    assert summary["expected_error"][:2].max() < summary["expected_error"][6:].min() / 2


def test_integer_sites_are_numeric_in_summary_and_categorical_in_distill(multi_site):
    X = multi_site.X
    X = X.assign(site=X["site"].str[4:].astype(int) * 7 + (X.index // 12 % 2) * 100)
    model = AutoTransferRegressor(domain_column="site").fit(X, multi_site.y)
    assert sorted(model.report().sites["site"]) == sorted(set(X["site"]))
    assert distill(model, X, tolerance=1).score(X, model.predict(X)) > 0.98
