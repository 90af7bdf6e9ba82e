"""Tests of LabelCurveDisplay."""

from sklearn.linear_model import Ridge

from skda import PooledRegressor
from skda.datasets import make_shift
from skda.inspection import LabelCurveDisplay


def test_label_curve_decreases_only_for_estimator_that_uses_target_labels(markup_name):
    X, y, X_target, y_target = make_shift(100, 80)
    models = {markup_name: PooledRegressor(Ridge(), 1), "source": PooledRegressor(Ridge(), 0)}
    display = LabelCurveDisplay.from_estimator(models, X, y, X_target=X_target, y_target=y_target, label_counts=[3, 50])
    display.figure_.canvas.draw()
    (error_at_3, error_at_50), source_only_errors = (line.get_ydata() for line in display.lines_)
    assert error_at_50 < error_at_3 / 2
    assert source_only_errors[0] == source_only_errors[1]
    assert display.ax_.get_legend().get_texts()[0].get_text() == markup_name
