"""Fit one output of the target: the mixture, its blend with other candidates, and the statistics of that fit."""

from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ..._numerics.resampling import assign_folds
from ..._numerics.robust import compute_winsorized_rms
from ..._utils.arrays import Array
from .._calibration.label_likelihood import fit_label_map
from .._calibration.transform import TargetTransform
from .._graph.expression import Expression
from .._graph.operations import select_columns
from .._graph.quantiles import CENTRAL_Z_SCORES, compute_central_std, interpolate_offsets
from .._graph.user_estimators import predict_with_estimator
from .blending import Candidate, compute_blend_weights, fit_target_ensemble
from .correction import MAX_NETWORK_LABELS, Correction, fit_correction
from .hypernetwork.records import COMPONENTS, TARGET_ONLY
from .labelled_data import LabelledTargetData
from .multi_site import condition_on_all_labels
from .recalibration import cover_latest_labels, find_tail_labels, fit_quantile_adjustment
from .result import ChangePoint, OutputFit
from .site_sampling import subsample_by_site
from .user_estimators import N_FOLDS, UserCandidate

MAX_CONDITIONED_LABELS = 1000
MIN_ENSEMBLE_LABELS = 150  # from which an ensemble is fitted to the target alone
MIN_ENSEMBLE_GROUP_FRACTION = 0.8  # its learners hold out rows, so nearly every row must be its own group
MIN_SOURCE_R2 = 0.03
MIN_STEP_LABELS = 3  # fewer may be wrong labels, so they are not reported as a step
MIN_TARGET_ONLY_GROUPS = 3  # to report the error of the target-only candidate
# The public candidate that each component counts towards.
CANDIDATE_NAMES = dict(zip(COMPONENTS, ("residual", "reread", "residual", "source only", "target only")))


class CorrectedOutput(NamedTuple):
    """The predictive distribution of one output, and how it was fitted."""

    mean: Expression
    quantile_offsets: Expression
    loo_predictions: Array  # of every labelled row
    correction: Correction
    fit: OutputFit


def fit_output(
    transforms: list[TargetTransform],
    output: int,
    labelled: LabelledTargetData,
    user_candidates: list[UserCandidate] | None,
    has_standards: bool,
    rng: np.random.Generator,
) -> CorrectedOutput:
    """Fit `output`, none of whose labels may be NaN. If `user_candidates` is None, only correct the source."""
    rows = subsample_by_site(labelled.inputs.sites, MAX_CONDITIONED_LABELS, rng)
    conditioned = labelled[rows]
    correction = fit_correction(transforms, output, conditioned, has_standards, user_candidates is None, rng)
    mixture, offsets, loo_offsets = _build_mixture_candidate(correction, labelled, rows)
    if user_candidates and conditioned.n_groups > 1 and len(labelled) <= MAX_NETWORK_LABELS:
        mixture = mixture._replace(held_out=_cross_validate_mixture(transforms, output, labelled, has_standards, rng))
    y, outlier_probability = conditioned.y[:, output], expit(correction.fit.outlier_logits)
    is_tail = find_tail_labels(y - mixture.held_out[rows], correction.fit.inlier_weights)
    outlier_probability[is_tail] = 0
    row_weights = (1 - outlier_probability) * conditioned.sample_weight + 1e-100
    row_weights *= conditioned.n_groups / conditioned.sample_weight.sum()

    candidates, weights, mean = [mixture], np.ones(1), mixture.mean
    if user_candidates is not None:
        candidates += _fit_other_candidates(correction, labelled, rows[outlier_probability > 0.5], user_candidates, rng)
    held_out = np.array([candidate.held_out for candidate in candidates])
    if len(candidates) > 1:
        all_residuals = y - held_out[:, rows]
        weights = compute_blend_weights(all_residuals, row_weights)
        mean = reduce(add, (weight * candidate.mean for weight, candidate in zip(weights, candidates) if weight))
        blend_error, mixture_error = np.square([weights @ all_residuals, all_residuals[0]]) @ row_weights + 1e-300
        offsets, loo_offsets = (np.sqrt(blend_error / mixture_error) * values for values in (offsets, loo_offsets))
    loo_predictions = weights @ held_out
    if len(y) > MAX_NETWORK_LABELS or is_tail.any():  # the residuals then calibrate the mean and the quantiles
        bias = np.average(y - loo_predictions[rows], weights=row_weights)
        mean, loo_predictions = mean + bias, loo_predictions + bias
        adjustment = fit_quantile_adjustment(y - loo_predictions[rows], loo_offsets)
        offsets, loo_offsets = offsets @ adjustment, loo_offsets @ adjustment
    if (times := correction.labelled_rows.times) is not None:
        offsets = cover_latest_labels(offsets, correction.design.rows.times, times[:, 0], y - loo_predictions[rows])

    source_predictions = conditioned.cache[correction.prior_mean.mean]
    label_map = fit_label_map(y, source_predictions, correction.prior_mean.source)
    component_residuals = _compute_component_residuals(correction, conditioned)
    candidate_weights, candidate_residuals = _summarize_components(correction, component_residuals, weights[0])
    for candidate, weight in zip(candidates[1:], weights[1:]):
        candidate_weights[candidate.name] = candidate_weights.get(candidate.name, 0) + weight
        candidate_residuals[candidate.name] = y - candidate.held_out[rows]
    is_users_source = transforms[0].source.estimator is not None  # its R² may have been measured on the target
    fit = OutputFit(
        row_indices=conditioned.row_indices,
        y=y,
        sample_weight=conditioned.sample_weight,
        groups=conditioned.groups,
        n_groups=conditioned.n_groups,
        source_predictions=source_predictions,
        has_informative_source=is_users_source or correction.prior_mean.source.label_model.r2 > MIN_SOURCE_R2,
        label_scale=label_map.factor,
        residual_scale=float(compute_winsorized_rms(y - label_map.factor * source_predictions - label_map.offset)),
        loo_residuals=y - loo_predictions[rows],
        loo_std=compute_central_std(*interpolate_offsets(loo_offsets, CENTRAL_Z_SCORES).T),
        outlier_probability=outlier_probability,
        change_points=_list_change_points(correction),
        candidate_weights=candidate_weights,
        candidate_residuals=candidate_residuals,
        target_only_residuals=candidate_residuals.get("target only", component_residuals[TARGET_ONLY]),
    )
    return CorrectedOutput(mean, offsets, loo_predictions, correction, fit)


def _build_mixture_candidate(
    correction: Correction, labelled: LabelledTargetData, rows: Array
) -> tuple[Candidate, Expression, Array]:
    """Return the mixture conditioned on `rows` of `labelled`, its quantile offsets, and those held out there."""
    loo_means, loo_offsets = correction.predict_held_out()
    if len(rows) < len(labelled) and correction.prior_mean.transform.column_map.site_column is not None:
        mean, offsets, held_out = condition_on_all_labels(correction, labelled)
        return Candidate("mixture", mean, held_out), offsets, loo_offsets
    (mean, offsets), held_out = correction.build_predictions(), np.empty(len(labelled))
    held_out[rows] = loo_means
    if len(others := np.setdiff1d(np.arange(len(labelled)), rows)):
        held_out[others] = labelled.inputs.take_rows(others).map_blocks(lambda inputs: inputs.to_cache()[mean])
    return Candidate("mixture", mean, held_out), offsets, loo_offsets


def _cross_validate_mixture(
    transforms: list[TargetTransform],
    output: int,
    labelled: LabelledTargetData,
    has_standards: bool,
    rng: np.random.Generator,
) -> Array:
    """Return held-out predictions with the hyperparameters refitted too, as those of the user's candidates are.

    Leave-one-out predictions keep the hyperparameters, so with few labels they would favour the mixture.
    """
    folds = assign_folds(labelled.n_groups, N_FOLDS)[np.unique(labelled.groups, return_inverse=True)[1]]
    held_out = np.empty(len(labelled))
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        mean, _ = fit_correction(transforms, output, labelled[train], has_standards, False, rng).build_predictions()
        held_out[test] = labelled[test].cache[mean]
    return held_out


def _fit_other_candidates(
    correction: Correction,
    labelled: LabelledTargetData,
    outlier_rows: Array,
    user_candidates: list[UserCandidate],
    rng: np.random.Generator,
) -> list[Candidate]:
    """Return the candidates outside the mixture. The ensemble does not see the labels of `outlier_rows`."""
    transform, output = correction.prior_mean.transform, correction.prior_mean.output
    y, candidates = labelled.y[:, output], []
    if len(y) >= MIN_ENSEMBLE_LABELS and labelled.n_groups >= MIN_ENSEMBLE_GROUP_FRACTION * len(y) and np.ptp(y):
        cleaned = y.copy()
        cleaned[outlier_rows] = np.median(y)
        candidates.append(fit_target_ensemble(transform, labelled, cleaned, rng))
    for name, estimator, held_out in user_candidates:
        mean = select_columns(predict_with_estimator(estimator, transform.table), output)
        candidates.append(Candidate(name, mean, np.array([held_out[row][output] for row in labelled.row_indices])))
    return candidates


def _compute_component_residuals(correction: Correction, labelled: LabelledTargetData) -> Array:
    """Return each component's held-out residuals. Those of "target only" are NaN if it has too few distinct labels."""
    y, fit = labelled.y[:, correction.prior_mean.output], correction.fit
    residuals = y - correction.label_scale.restore(fit.loo_means + fit.mixture.tail_means)
    if labelled.n_groups < MIN_TARGET_ONLY_GROUPS or not np.ptp(y):
        residuals[TARGET_ONLY] = np.nan
    return residuals


def _summarize_components(
    correction: Correction, component_residuals: Array, total_weight: float
) -> tuple[dict[str, float], dict[str, Array]]:
    """Return the weight and the out-of-sample residuals of the public candidates that make up the mixture."""
    is_used = (correction.design.task.component_mask > 0) & ~np.isnan(component_residuals[:, 0])
    names = np.array([*CANDIDATE_NAMES.values()])
    names[~is_used] = "residual"
    candidate_weights, residuals = {}, {}
    for name in dict.fromkeys(names.tolist()):
        shares = correction.component_weights[names == name]
        candidate_weights[name] = total_weight * shares.sum()
        residuals[name] = component_residuals[names == name][np.where(is_used[names == name], shares, -1).argmax()]
    return candidate_weights, residuals


def _list_change_points(correction: Correction) -> list[ChangePoint]:
    """Return the most probable step in the offset, if it has MIN_STEP_LABELS dated labels on each side."""
    design = correction.design
    if not design.steps or design.time_axis is None:
        return []
    step, (centre, span) = design.steps[0], design.time_axis
    n_after = np.sum(step.values > 0.5)
    if min(n_after, len(step.values) - n_after) < MIN_STEP_LABELS:
        return []
    site = "" if step.site_code is None or design.site_names is None else design.site_names[step.site_code]
    start, end = (np.round(centre + span * time, 3) for time in step.most_probable_interval)
    return [ChangePoint(site, start, end, expit(correction.fit.step_logit))]
