"""Run the target stage."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._utils.arrays import Array
from .._arguments import TargetData
from .._calibration.calibrate import CalibrationResult
from .._calibration.prior_mean import PriorMean
from .._calibration.transform import TargetTransform
from .._graph.model import ImputationPerturbations, OutputExpressions, TargetModel, build_target_model
from .._source.labels import LabelNoiseModel
from .._source.model import SourceModel
from .known_sites import find_uncalibrated_sites, find_uncorrected_sites, select_at_sites
from .labelled_data import LabelledTargetData, prepare_labelled_data
from .output_fit import CorrectedOutput, fit_output
from .result import TargetFit
from .uncorrected import build_source_quantiles, widen_quantiles
from .user_estimators import UserCandidate

N_PERTURBATIONS = 8

# Fits the user's candidates. It returns None for an estimator whose only candidates are the corrections.
type CandidateFitter = Callable[[TargetTransform, LabelledTargetData], list[UserCandidate] | None]


def build_unadapted_model(identity: TargetTransform, label_range: Any) -> TargetModel:
    """Return the model for new source rows. `identity` is ``TargetTransform.from_source``."""
    outputs = [_build_uncorrected(identity, output, 0.0, label_range) for output in range(len(identity.source.outputs))]
    return _assemble_model(identity, outputs, None)


def resolve_source_bounds(source: SourceModel, label_range: Any) -> Array:
    """Return the bounds of the unadapted model, of shape (2, n_outputs)."""
    return np.transpose(
        [_resolve_bounds(output.label_model, 1.0, np.zeros(0), label_range) for output in source.outputs]
    )


def fit_target(
    source: SourceModel,
    target: TargetData,
    calibration: CalibrationResult,
    label_range: Any,
    fit_candidates: CandidateFitter,
    rng: np.random.Generator,
) -> TargetFit:
    """Correct each output of `source` with the labels of `target`. An output without labels stays uncorrected."""
    transform = calibration.transforms[0]
    labelled, merged_indices = prepare_labelled_data(target, calibration) if len(target.y) else (None, np.zeros(0, int))
    user_candidates = fit_candidates(transform, labelled) if labelled else None
    outputs, output_fits, loo_predictions = [], {}, np.full((target.X.shape[0], len(source.outputs)), np.nan)
    for output in range(len(source.outputs)):
        transfer_variance = _compute_transfer_variance(calibration.transfer_errors, output)
        corrected = uncorrected = _build_uncorrected(transform, output, transfer_variance, label_range)
        if labelled and len(rows := np.flatnonzero(~np.isnan(labelled.y[:, output]))):
            subset, has_standards = labelled[rows], bool(target.standards)
            result = fit_output(calibration.transforms, output, subset, user_candidates, has_standards, rng)
            output_fits[output] = result.fit
            corrected = _build_corrected(
                result, transfer_variance * _compute_transfer_variance_weight(target), label_range
            )
            loo_predictions[subset.row_indices, output] = result.loo_predictions.clip(
                corrected.lower_bound, corrected.upper_bound
            )
        if target.site_column is not None and source.has_sites:
            corrected = _restore_known_sites(corrected, uncorrected, target, calibration, output, label_range)
        outputs.append(corrected)
    loo_predictions[target.labelled_indices] = loo_predictions[merged_indices]
    return TargetFit(
        model=_assemble_model(transform, outputs, labelled),
        outputs=output_fits,
        loo_predictions=loo_predictions,
        retained_indices=labelled.row_indices if labelled else np.zeros(0, int),
        n_groups=labelled.n_groups if labelled else 0,
        source_duplicate_indices=labelled.row_indices[labelled.is_in_source] if labelled else np.zeros(0, int),
        user_estimators={candidate.name: candidate.estimator for candidate in user_candidates or []},
    )


def _restore_known_sites(
    corrected: OutputExpressions,
    uncorrected: OutputExpressions,
    target: TargetData,
    calibration: CalibrationResult,
    output: int,
    label_range: Any,
) -> OutputExpressions:
    """Return `corrected`, but without the correction, or the calibration too, at source sites that do not share it."""
    transform, source = calibration.transforms[0], calibration.transforms[0].source
    labelled_sites = target.sites[target.labelled_indices[~np.isnan(target.y[:, output])]]
    sites = find_uncorrected_sites(
        source.outputs[output].site_models[0].effects.site_names, target.sites, labelled_sites
    )
    corrected = select_at_sites(sites, uncorrected, corrected)
    if not len(transform.calibration.changed_columns):
        return corrected
    uncalibrated = TargetTransform.from_column_map(source, transform.column_map)
    sites = find_uncalibrated_sites(sites, transform, calibration.inputs)
    return select_at_sites(sites, _build_uncorrected(uncalibrated, output, 0.0, label_range), corrected)


def _build_corrected(result: CorrectedOutput, transfer_variance: float, label_range: Any) -> OutputExpressions:
    """Return the predictive distribution of `result`, widened by `transfer_variance` in the source's label units."""
    fit, prior_mean, offsets = result.fit, result.correction.prior_mean, result.quantile_offsets
    if transfer_variance:
        offsets = widen_quantiles(offsets, fit.label_scale * np.sqrt(transfer_variance))
    inliers = fit.y[fit.outlier_probability < 0.5]
    bounds = _resolve_bounds(prior_mean.source.label_model, fit.label_scale, inliers, label_range)
    source_mean = fit.label_scale * prior_mean.average_site_mean
    return OutputExpressions(
        result.mean, offsets, fit.n_groups, *bounds, source_mean, result.correction.build_covariance()
    )


def _compute_transfer_variance(transfer_errors: Array | None, output: int) -> float:
    """Return the variance that calibration transfer adds to `output`: the MSE of n standards, times 1 + 2 / n."""
    if transfer_errors is None:
        return 0.0
    return np.mean(transfer_errors[:, output] ** 2) * (1 + 2 / len(transfer_errors))


def _compute_transfer_variance_weight(target: TargetData) -> float:
    """Return n_standards / (n_standards + n_labelled), the weight of the calibration-transfer variance.

    n_labelled excludes the labelled rows that are also in ``target.standards``. Return 0 without standards.
    """
    if not target.standards:
        return 0.0
    standards = {row.tobytes() for row in target.standards[1].numeric_values}
    labelled_rows = target.parsed_subsample.numeric_values[target.labelled_subsample_indices]
    return len(standards) / (len(standards) + sum(row.tobytes() not in standards for row in labelled_rows))


def _build_uncorrected(
    transform: TargetTransform, output: int, transfer_variance: float, label_range: Any
) -> OutputExpressions:
    """Return the source's predictive distribution of `output` under `transform`, widened by `transfer_variance`."""
    prior_mean, source = PriorMean.from_transform(transform, output), transform.source.outputs[output]
    offsets, n_residuals = build_source_quantiles(prior_mean), len(source.standardized_residuals)
    if transfer_variance:
        offsets = widen_quantiles(offsets, np.sqrt(transfer_variance))
    bounds = _resolve_bounds(source.label_model, 1.0, np.zeros(0), label_range)
    return OutputExpressions(prior_mean.mean, offsets, n_residuals, *bounds, prior_mean.average_site_mean)


def _resolve_bounds(
    label_model: LabelNoiseModel, label_scale: float, y: Array, label_range: Any
) -> tuple[float, float]:
    """Return the lower and upper bound that the parameter `label_range` gives for the target labels `y`."""
    if isinstance(label_range, str):
        return label_model.get_target_bounds(y, label_scale)
    low, high = (None, None) if label_range is None else label_range
    return -np.inf if low is None else low, np.inf if high is None else high


def _assemble_model(
    transform: TargetTransform, outputs: list[OutputExpressions], labelled: LabelledTargetData | None
) -> TargetModel:
    """Return the `TargetModel` of `outputs`, for tables in the columns of `transform`."""
    return build_target_model(
        transform.column_map, transform.features, outputs, _draw_perturbations(transform, labelled)
    )


def _draw_perturbations(transform: TargetTransform, labelled: LabelledTargetData | None) -> ImputationPerturbations:
    """Return antithetic perturbations, except for the missing values and categories that the residuals reflect."""
    source, column_map, known_categories = transform.source, transform.column_map, transform.source.known_categories
    n_columns = len(column_map.numeric_indices) + len(column_map.target_only_indices)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (N_PERTURBATIONS // 2, n_columns))
    signs[:, source.missing_indicator_columns] = 0
    if labelled:
        is_often_missing = np.isnan(labelled.inputs.numeric_values).sum(axis=0) >= min(3, len(labelled))
        signs[:, np.flatnonzero(is_often_missing | np.isnan(transform.calibration.scale))] = 0
        known_categories = list(map(np.union1d, known_categories, labelled.inputs.categories.T))
    donors = source.donor_categories[np.arange(N_PERTURBATIONS) * len(source.donor_categories) // N_PERTURBATIONS]
    donors = np.pad(donors, [(0, 0), (0, len(column_map.categorical_indices) - donors.shape[1])])
    return ImputationPerturbations(np.vstack([signs, -signs]), donors, known_categories)
