"""Tests of FeatureShiftDisplay."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from skda.inspection import FeatureShiftDisplay


@pytest.mark.parametrize("to_container", [np.asarray, sparse.csr_array])
def test_numeric_shifts_match_kolmogorov_smirnov_statistic(data, to_container):
    X, X_target = data.X.round(), data.X_target.round()
    assert_allclose(
        FeatureShiftDisplay.from_data(to_container(X), to_container(X_target)).shifts,
        stats.ks_2samp(X, X_target).statistic,
    )


def test_categorical_shift_is_total_variation_and_names_are_rendered_literally(markup_name):
    display = FeatureShiftDisplay.from_data(
        *(pd.DataFrame({"same": [1, 2, 3, 4], markup_name: list(categories)}) for categories in ("aabb", "accc"))
    )
    display.figure_.canvas.draw()
    assert display.ax_.get_yticklabels()[0].get_text() == markup_name
    assert [bar.get_width() for bar in display.bars_] == [0.75, 0]
