"""The result types of the methods of `~skda.AutoTransferRegressor` and `~skda.ResidualTransferRegressor`."""

from .._persistence.legacy_classes import make_legacy_getattr
from ._diagnostics.check import Check
from ._diagnostics.report import Finding, Report

__all__ = ["Check", "Finding", "Report"]
__getattr__ = make_legacy_getattr(__name__)
