"""Plots of feature shift, source weights, adaptation and error against label count. They require matplotlib."""

from ._adaptation import AdaptationDisplay, correction_importance
from ._label_curve import LabelCurveDisplay
from ._shift import FeatureShiftDisplay
from ._weights import SourceWeightsDisplay

__all__ = [
    "AdaptationDisplay",
    "FeatureShiftDisplay",
    "LabelCurveDisplay",
    "SourceWeightsDisplay",
    "correction_importance",
]
