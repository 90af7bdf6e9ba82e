"""Choose and compare models by their error on the target."""

from ._compare import Comparison, compare
from ._delegated_methods import adapt, check, report, rows_to_label
from ._intervals import predict_interval
from ._on_target import OnTarget

__all__ = ["Comparison", "OnTarget", "adapt", "check", "compare", "predict_interval", "report", "rows_to_label"]
