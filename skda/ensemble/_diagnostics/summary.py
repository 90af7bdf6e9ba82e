"""Run the diagnostics of an adapted model."""

from typing import NamedTuple

from ..._utils.arrays import Array
from .._arguments import TargetData
from .._calibration.calibrate import CalibrationResult
from .._source.model import SourceModel
from .._target.result import TargetFit
from .comparison import Comparison, compute_metrics, compute_model_residuals
from .error_estimation import estimate_target_errors
from .input_findings import describe_target_inputs
from .label_findings import describe_target_labels
from .report import Finding
from .site_summary import summarize_sites


class ReportFields(NamedTuple):
    """What a model stores for ``report()``."""

    findings: list[Finding]
    errors: Array  # of shape (3, n_outputs)
    sites: dict[str, Array]
    metrics: dict[str, Array]


def summarize_target_fit(
    source: SourceModel, target: TargetData, calibration: CalibrationResult, fit: TargetFit, comparison: Comparison
) -> ReportFields:
    """Return the report on `fit`, without the findings on the source."""
    errors, sites = estimate_target_errors(source, target, calibration, fit), {}
    if target.site_column is not None:
        sites = summarize_sites(fit.model, target.X, target.sites, target.labelled_indices)
    residuals = {output: compute_model_residuals(comparison, target, fit, output) for output in fit.outputs}
    findings = [
        *describe_target_inputs(source, target, calibration, fit),
        *describe_target_labels(source, target, fit, errors, residuals),
    ]
    return ReportFields(findings, errors, sites, compute_metrics(residuals, fit.outputs, len(source.outputs)))
