"""Tests of SourceWeightsDisplay."""

import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

from skda import KMMRegressor
from skda.inspection import SourceWeightsDisplay


def test_from_estimator_plots_pipeline_weights_and_rejects_unweighted_estimator(data):
    model = make_pipeline(KMMRegressor(Ridge())).fit(data.X, data.y, kmmregressor__X_target=data.X_target)
    display = SourceWeightsDisplay.from_estimator(model)
    assert sum(bar.get_height() for bar in display.bars_) == 60
    assert f"{model[-1].effective_sample_size_:.0f} of 60" in display.ax_.get_title()
    with pytest.raises(ValueError, match="no source_weights_"):
        SourceWeightsDisplay.from_estimator(Ridge().fit(data.X, data.y))
