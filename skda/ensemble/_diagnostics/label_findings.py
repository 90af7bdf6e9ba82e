"""The findings on the labels: how they differ from the source model, the expected error, and the gain from adapting."""

from collections.abc import Iterator
from datetime import UTC, datetime

import numpy as np

from ..._numerics.gains import Gain, estimate_gain
from ..._utils.arrays import Array
from .._arguments import TargetData
from .._source.model import SourceModel
from .._target.result import OutputFit, TargetFit
from .error_estimation import estimate_source_errors
from .formatting import IN_LABEL_UNITS, format_list, format_number
from .report import Finding

MIN_UNIT_FACTOR = 4  # labels that differ by this factor are reported as being in other units
MIN_CHANGE_POINT_PROBABILITY = 0.9


def describe_source_error(source: SourceModel) -> Finding:
    """Return the finding that a model without target labels has: its RMSE on the source."""
    errors = format_list(map(format_number, estimate_source_errors(source)[0]))
    text = f"No target label was given. The RMSE on held-out source rows is about {errors} {IN_LABEL_UNITS}."
    return Finding("error", text)


def _format_expected_error(errors: Array) -> str:
    """Return the phrase for `errors`: an RMSE and the two ends of its interval."""
    rmse, low, high = (format_number(value, 2) for value in errors)
    return f"Expected RMSE on new target rows: {rmse} {IN_LABEL_UNITS} (90% interval {low} to {high})"


def describe_target_labels(
    source: SourceModel, target: TargetData, fit: TargetFit, errors: Array, residuals: dict[int, dict[str, Array]]
) -> Iterator[Finding]:
    """Yield the findings on each output, from the results of `estimate_target_errors` and `compute_model_residuals`."""
    for output, output_fit in fit.outputs.items():
        prefix = f"Output {output}: " if len(source.outputs) > 1 else ""
        for finding in _describe_output_fit(output_fit, errors[:, output], residuals[output]):
            yield Finding(finding.kind, prefix + finding.text, rows=finding.rows)
    if not fit.outputs:
        yield describe_source_error(source)
        evidence = "the standards" if target.standards else "the variation between the source's sites"
        for output_errors in errors.T[~np.isnan(errors[0])]:
            yield Finding("error", f"{_format_expected_error(output_errors)}, estimated from {evidence}.")
    elif unlabelled := [output for output in range(len(source.outputs)) if output not in fit.outputs]:
        text = f"Outputs {format_list(unlabelled)} have no target label, so the source model predicts them."
        yield Finding("missing", text)


def _describe_label_map(fit: OutputFit) -> Finding:
    """Return the finding on the offset and the factor between the source model's predictions and the labels."""
    is_inlier = fit.outlier_probability <= max(0.5, fit.outlier_probability.min())
    predicted, y, factor = fit.source_predictions[is_inlier], fit.y[is_inlier], fit.label_scale
    if len(y) >= 5 and np.ptp(predicted) > 0:
        centred = predicted - predicted.mean()
        slope = centred @ y / (centred @ centred)
        standard_error = np.sqrt(np.var(y - slope * centred, ddof=2) / (centred @ centred))
        if min(abs(slope - factor), abs(slope)) > 3 * standard_error:
            factor = float(slope)
    if abs(factor - 1) < 0.02:
        offset = np.mean(y - predicted)
        text = f"The source model's bias on the target labels is {format_number(-offset)} {IN_LABEL_UNITS}"
        return Finding("link", f"{text}: its predictions are too {'low' if offset > 0 else 'high'} on average.")
    offset, suffix = np.mean(y - factor * predicted), ""
    if abs(offset) > fit.residual_scale:
        suffix = f", {'plus' if offset > 0 else 'minus'} {format_number(abs(offset))} {IN_LABEL_UNITS}"
    kind = "link" if 1 / MIN_UNIT_FACTOR < fit.label_scale < MIN_UNIT_FACTOR else "label units"
    return Finding(kind, f"y_target is about {format_number(factor)} times the source model's predictions{suffix}.")


def _format_time(seconds: float) -> str:
    """Return the Unix time `seconds` as a UTC date, with the time of day unless it is midnight."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}".removesuffix(" 00:00")


def _describe_output_fit(fit: OutputFit, errors: Array, residuals: dict[str, Array]) -> Iterator[Finding]:
    """Yield the findings on the labels of one output, ending with its expected error and its gains."""
    yield _describe_label_map(fit)
    if (weight := fit.candidate_weights.get("reread", 0)) > 0.1:
        yield Finding("sensor gains", f"Per-column affine calibration has ensemble weight {weight:.2f}.")
    for change in fit.change_points:
        if change.probability > MIN_CHANGE_POINT_PROBABILITY:
            site = f" at site {change.site}" if change.site else ""
            period = f"between {_format_time(change.start)} and {_format_time(change.end)}"
            yield Finding("step", f"y_target has a step change{site} {period}.")
    if (is_outlier := fit.is_outlier).any():
        rows, probability = np.sort(fit.row_indices[is_outlier]).tolist(), fit.outlier_probability[is_outlier].min()
        subject = (
            f"y_target[{rows[0]}] is an outlier" if len(rows) == 1 else f"y_target[{format_list(rows)}] are outliers"
        )
        detail = (
            f"(probability {probability:.2f}) and was"
            if len(rows) == 1
            else f"(probability {probability:.2f} or more) and were"
        )
        yield Finding("wrong label", f"{subject} {detail} down-weighted.", rows=rows)
    count = f"{len(fit.y)} label{'' if len(fit.y) == 1 else 's'}"
    yield Finding("error", f"{_format_expected_error(errors)}, estimated from {count}.")
    if gain := estimate_gain(residuals["adapted"], residuals["source only"], fit.metric_weights):
        yield _describe_gain("adaptation", gain, "the unadapted source model", fit)
    if gain := fit.transfer_gain:
        yield _describe_gain("transfer", gain, "a target-only model", fit)


def _describe_gain(kind: str, gain: Gain, baseline_name: str, fit: OutputFit) -> Finding:
    """Return the finding on the `gain` in leave-one-out MSE over a baseline."""
    rows = [] if gain.excluded_index is None else [int(fit.row_indices[gain.excluded_index])]
    verdict = "a gain of over one standard error" if gain.is_significant else "no significant gain"
    verdict = "a loss of over one standard error" if -gain.mean > gain.standard_error else verdict
    text = (
        f"Leave-one-out MSE is {'over 99%' if gain.mean > 0.99 else f'{abs(gain.mean):.0%}'} "
        f"{'lower' if gain.mean > 0 else 'higher'} than that of {baseline_name}"
        f"{f', without row {rows[0]}, which would dominate' if rows else ''}: {verdict}."
    )
    return Finding(kind, text, rows=rows)
