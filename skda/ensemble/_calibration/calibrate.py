"""Run the calibration stage: from a target's rows, labelled or not, to the candidate transforms of its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..._data.column_matching import has_different_grids
from ..._data.outliers import mask_outliers
from ..._utils.arrays import Array
from .._arguments import TargetData
from .._graph.inputs import ColumnMap, GraphInputs
from .._source.model import SourceModel
from .._source.output import SourceOutput
from .._source.stats import ColumnStats
from .column_calibration import ColumnCalibration
from .column_mapping import fit_column_map, is_spectrum
from .faults import CalibrationScorer, Fault, find_candidate_faults, invert_faults, select_faults
from .moment_matching import match_column_moments
from .prior_mean import PriorMean
from .shared_units import add_shared_unit_faults
from .spectra import SpectralCorrection, correct_spectra
from .standards import calibrate_out_of_fold, check_row_order, check_table_order, fit_paired_calibration
from .stuck_values import find_stuck_values
from .time_axis import select_time_column
from .transform import TargetTransform

MAX_SCORED_LABELS = 60
MIN_OUTLIER_STDS = 12  # from the source's mean, for an outlier of the target to be reported
MIN_LABELS_FOR_ALTERNATIVES = 3  # with fewer labels, only the most probable calibration is returned

# The log-likelihood of target labels, given the labels, the source's predictions for them and that output's record.
type LabelScorer = Callable[[Array, Array, SourceOutput], float]


@dataclass(frozen=True)
class CalibrationResult:
    """The result of the calibration stage."""

    transforms: list[TargetTransform]  # the most probable one first
    inputs: GraphInputs  # of the target's subsample
    column_stats: ColumnStats  # of the target, before calibration
    fault_calibration: ColumnCalibration  # corrects only unit changes and faulty sensors
    # With standards, of shape (n_standards, n_outputs): the out-of-fold change in prediction between the instruments.
    transfer_errors: Array | None
    is_interpolated: bool  # the domains have different spectral grids
    spectral_correction: SpectralCorrection
    stuck_values: list[tuple[int, float]]  # an index among the target's numeric columns, and the value
    uncorrected_map: ColumnMap  # only matches the columns
    is_outlier: Array  # per entry of ``inputs.numeric_values``: whether it is far from the values of both domains
    held_out_standards: GraphInputs | None  # in the source's units, each calibrated with the other standards


def calibrate_columns(source: SourceModel, target: TargetData, score_labels: LabelScorer) -> CalibrationResult:
    """Map the columns of `target` to those of `source`. `score_labels` decides faults that the features leave open."""
    interpolate = has_different_grids(source.schema, target.schema) and is_spectrum(source.imputer)
    uncorrected_map = fit_column_map(source, target, interpolate)
    column_map, spectral_correction = correct_spectra(source, uncorrected_map, target.parsed_subsample.numeric_values)
    if len(target.schema.date_indices) > 1:
        column_map = replace(column_map, time_column=_find_time_column(source, column_map, target))
    inputs = column_map.map_parsed_table(target.subsample, target.parsed_subsample, target.subsample_sites)
    is_resampled = interpolate or column_map.channel_range is not None
    stuck = [] if is_resampled else find_stuck_values(inputs.numeric_values, inputs.timestamps, source.column_stats)
    if stuck_values := [(int(column_map.numeric_indices[column]), value) for column, value in stuck]:
        detector = replace(column_map.sentinel_detector, detected=column_map.sentinel_detector.detected + stuck_values)
        column_map = replace(column_map, sentinel_detector=detector)
        inputs = column_map.map_parsed_table(target.subsample, target.parsed_subsample, target.subsample_sites)

    inliers = mask_outliers(inputs.numeric_values)
    stats = ColumnStats.from_array(inliers)
    candidates = find_candidate_faults(source.column_stats, stats, inliers, source.imputer)
    candidates = add_shared_unit_faults(candidates, source.column_stats, stats)
    scorer = _make_calibration_scorer(source, column_map, inputs, target, candidates, stats, score_labels)
    fault_calibration = select_faults(candidates, stats, scorer)
    calibrations, transfer_errors, held_out = [fault_calibration], None, None
    if target.standards:
        on_source = source.sentinel_detector(target.standards[0].numeric_values)
        on_target = column_map.map_parsed_table(None, target.standards[1])
        uncorrected = (
            uncorrected_map.map_parsed_table(None, target.standards[1]) if any(spectral_correction) else on_target
        )
        check_table_order(on_source, uncorrected.numeric_values, source.imputer)
        calibrations.insert(0, fit_paired_calibration(on_source, on_target.numeric_values, stats.mean, source.imputer))
        held_out = _calibrate_held_out_standards(source, on_source, on_target, inputs, stats.mean)
        transferred, direct = (
            _predict_calibrated(source, column_map, rows, stats.mean)[0]
            for rows in (held_out, held_out._replace(numeric_values=on_source))
        )
        transfer_errors = transferred - direct
        if np.median(transfer_errors.std(axis=0) - [output.label_model.label_std for output in source.outputs]) > 0:
            check_row_order(on_source, on_target.numeric_values)
    if len(target.y) < MIN_LABELS_FOR_ALTERNATIVES:
        calibrations = calibrations[:1]
    elif not target.standards and not source.has_sites:
        calibrations += filter(None, [match_column_moments(source.column_stats, stats, fault_calibration)])

    is_outlier = np.isnan(inliers) & ~np.isnan(inputs.numeric_values)
    cleaned = inputs._replace(numeric_values=np.where(is_outlier, stats.mean, inputs.numeric_values))
    transforms = [
        TargetTransform.from_calibration(source, column_map, calibration).fit_scaling(cleaned)
        for calibration in calibrations
    ]
    if is_outlier.any():
        source_distances = abs(calibrations[0](inputs.numeric_values) - source.column_stats.mean)
        is_outlier &= source_distances > MIN_OUTLIER_STDS * source.column_stats.std
    return CalibrationResult(
        transforms,
        inputs,
        stats,
        fault_calibration,
        transfer_errors,
        interpolate,
        spectral_correction,
        stuck_values,
        uncorrected_map,
        is_outlier,
        held_out,
    )


def _predict_calibrated(
    source: SourceModel, column_map: ColumnMap, inputs: GraphInputs, target_mean: Array
) -> tuple[Array, Array]:
    """Return the ensemble's and ridge's predictions, of shape (n_rows, n_outputs), for `inputs` in source units."""
    identity = TargetTransform.from_calibration(source, column_map, ColumnCalibration.make_identity(target_mean))
    cache = inputs.to_cache()
    means = [cache[PriorMean.from_transform(identity, output).mean] for output in range(len(source.outputs))]
    return np.column_stack(means), cache[identity.source_predictions.predictions][:, 0]


def _select_scored_labels(target: TargetData) -> tuple[int, Array, Array]:
    """Return the output with most labels, and the subsample indices and values of up to MAX_SCORED_LABELS of them."""
    output = int(np.isnan(target.y).sum(axis=0).argmin())
    rows = np.flatnonzero(~np.isnan(target.y[:, output]))[:MAX_SCORED_LABELS]
    return output, target.labelled_subsample_indices[rows], target.y[rows, output]


def _find_time_column(source: SourceModel, column_map: ColumnMap, target: TargetData) -> int:
    """Return the index of the time axis among the date columns of `target`."""
    inputs = column_map.map_parsed_table(target.subsample, target.parsed_subsample, target.subsample_sites)
    dates = column_map.sentinel_detector(inputs.raw_values)[:, target.schema.date_indices]
    means = dict(zip(column_map.numeric_indices, source.imputer.mean))
    source_means = np.array([means.get(column, np.nan) for column in target.schema.date_indices])
    output, rows, y = _select_scored_labels(target)
    predicted = _predict_calibrated(source, column_map, inputs, source.imputer.mean)[0][rows, output]
    return select_time_column(dates, source_means, dates[rows], y, predicted)


def _make_calibration_scorer(
    source: SourceModel,
    column_map: ColumnMap,
    inputs: GraphInputs,
    target: TargetData,
    candidates: list[Fault],
    stats: ColumnStats,
    score_labels: LabelScorer,
) -> CalibrationScorer | None:
    """Return the function that applies `score_labels` under each of several calibrations; None without labels."""
    if not len(target.y):
        return None
    output, rows, y = _select_scored_labels(target)
    inputs = inputs.take_rows(rows)

    def score_calibrations(calibrations: Sequence[ColumnCalibration]) -> Array:
        calibrations = [invert_faults(candidates, stats), *calibrations]
        values = [item.adapt_imputer(source.imputer)(item(inputs.numeric_values)) for item in calibrations]
        tiled = inputs.take_rows(np.tile(np.arange(len(y)), len(values)))._replace(numeric_values=np.vstack(values))
        ensemble, ridge = (
            predictions[:, output].reshape(-1, len(y))
            for predictions in _predict_calibrated(source, column_map, tiled, stats.mean)
        )
        # The ensemble cannot extrapolate. So a real shift is also scored as a linear step from the rows with all
        # candidate faults corrected, which lie in the source's range.
        pairs = zip(ensemble[1:], ensemble[0] + ridge[1:] - ridge[0])
        return np.array([max(score_labels(y, item, source.outputs[output]) for item in pair) for pair in pairs])

    return score_calibrations


def _calibrate_held_out_standards(
    source: SourceModel, on_source: Array, on_target: GraphInputs, inputs: GraphInputs, target_mean: Array
) -> GraphInputs:
    """Return the standards `on_target` in the source's units, calibrated out of fold."""
    template = inputs.take_rows(np.zeros(len(on_source), int))  # supplies the table type for a user's estimator
    calibrated = calibrate_out_of_fold(on_source, on_target.numeric_values, target_mean, source.imputer)
    return on_target._replace(table=template.table, raw_values=template.raw_values, numeric_values=calibrated)
