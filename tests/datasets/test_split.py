"""Tests of split_by_quantile."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from skda.datasets import split_by_quantile


def test_split_selects_and_removes_moderately_correlated_feature(correlated_table):
    X, y = correlated_table
    result = split_by_quantile(X, y)
    assert (result.feature, list(result.data)) == ("moderate", ["strong", "none"])
    assert (result.domain == pd.qcut(X["moderate"], 4, labels=False)).all()
    with pytest.raises(ValueError, match="too many ties"):
        split_by_quantile(X > 0, y, feature="none")


def test_split_is_invariant_to_container_type_and_unsplittable_columns(correlated_table):
    X, y = correlated_table
    expected = split_by_quantile(X, y).domain
    mixed_frame = X.assign(site="north", incomplete=X["moderate"].mask(y > 2))[["site", "incomplete", *X]]
    for table in mixed_frame, sparse.coo_array(X.to_numpy()), X.to_numpy().tolist():
        result = split_by_quantile(table, y)
        assert (result.domain == expected).all()
        assert result.data.shape[1] == np.shape(table)[1] - 1
    with pytest.raises(ValueError, match="'incomplete' of X .* has missing values"):
        split_by_quantile(mixed_frame, y, feature="incomplete")
