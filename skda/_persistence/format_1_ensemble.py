"""Migrate a fitted two-stage estimator from format 1 to format 2.

Both formats are graphs of objects whose classes no longer exist, so both sides are `LegacyState` records. Their
attribute names and `kind` strings are the ones that those formats stored.
"""

from typing import Any

import numpy as np

from .._data.scaling import Standardizer
from .._numerics.linalg import invert_factor, invert_from_factor
from .._numerics.trees import TreeArrays, pack_trees
from .._utils.arrays import Array
from .._utils.public import LegacyState
from .._utils.serialization import get_stored_values

PRIVATE_ATTRIBUTES = (
    "encoder committee corrections features labels pooled target_mean target_only unchecked source_deviation scores"
)
UNBOUNDED: dict[str, Any] = {"low": -np.inf, "high": np.inf}


def make_record(kind: str = "", /, **attributes: Any) -> Any:
    """Return a format 2 object of the class named `kind`, with these `attributes`."""
    record = LegacyState()
    vars(record).update(attributes, kind=kind)
    return record


def migrate_fitted_ensemble(state: dict[str, Any]) -> dict[str, Any]:
    """Return the format 2 state. It can predict, but lacks the source statistics that ``adapt`` needs."""
    state = dict(state)
    legacy = make_record(**{name: state.pop(f"_{name}", None) for name in PRIVATE_ATTRIBUTES.split()})
    ensemble = legacy.committee and _migrate_source_ensemble(legacy.committee)
    source = make_record(profile=None, committee=ensemble, estimator=state.get("estimator_"))
    scaler = legacy.features or Standardizer(np.zeros(1), np.zeros(1), np.zeros(1, int))
    transform = make_record(source=source, intake=make_record("EncodedIntake", encoder=legacy.encoder), features=scaler)
    stacks = [_migrate_stack(state, legacy, transform, output) for output in range(state["n_outputs_"])]
    return state | {
        "_source": source,
        "_site": make_record(lens=transform, stacks=stacks, usual_gaps=np.ones(1, bool), known_levels=[]),
        "_has_labels": bool(legacy.corrections),
        "_has_standards": False,
        "_has_target": bool(legacy.corrections) or legacy.unchecked,
        "_lines": ["This model was saved in format 1, which stores no report. Fit it again to get one."],
    }


def _compute_whitener(posterior: Any) -> Array:
    """Return W such that the covariance of the `Posterior` is k(x, x') - k(x, support) W' W k(support, x')."""
    whitener = invert_factor(posterior.factor)
    if posterior.inner is None:
        return whitener
    eigenvalues, eigenvectors = np.linalg.eigh(np.eye(len(whitener)) - invert_from_factor(posterior.inner))
    return (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))).T @ whitener


def _migrate_forest(forest: Any) -> Any:
    """Return packed arrays for scikit-learn's trees, or for the states that `skda.export.load` read instead."""
    states = [tree.tree_.__getstate__() for tree in forest.trees]
    trees = [TreeArrays(*(state["nodes"][key] for key in ("right_child", "feature", "threshold"))) for state in states]
    values = np.concatenate([state["values"][:, :, 0] for state in states])
    return make_record("Forest", value=values, **pack_trees(trees, np.float32))


def _make_learner(model: Any, label_scaler: Standardizer) -> Any:
    """Return an ensemble member that predicts standardised labels, without a Box-Cox transform."""
    n_outputs, identity = len(label_scaler.mean), make_record(power=1.0, shift=0.0, top=np.inf)
    return make_record(model=model, warps=[identity] * n_outputs, labels=label_scaler, smear=np.ones(n_outputs))


def _migrate_source_ensemble(ensemble: Any) -> Any:
    """Return the ensemble as a list of members: ridge, Gaussian process, extra trees and any boosted trees."""
    fields = get_stored_values(ensemble.process)  # a NeuralKernelRegressor, which has already migrated itself
    posterior = fields["posteriors"][0]
    gaussian_process = make_record(
        "Process",
        features=fields["feature_scaler"],
        scales=fields["input_scales"],
        amplitude=fields["amplitude"],
        kernel=posterior.kernel,
        support=posterior.support,
        coefficients=posterior.coefficients,
        doubted=np.arange(len(posterior.support)),
        whitener=_compute_whitener(posterior),
    )
    ridge = make_record("Line", coefficients=ensemble.coefficients)
    models = [ridge, gaussian_process, _migrate_forest(ensemble.forest)]
    if ensemble.boosters:
        models.append(make_record("Boosting", boosters=ensemble.boosters))
    members = [_make_learner(model, ensemble.labels) for model in models]
    return make_record(features=ensemble.features, members=members, weights=ensemble.weights)


def _make_prior_mean(
    kind: str, output: int, weights: Array, bounds: Any, mean: float = 0.0, std: float = 1.0, unit: float = 1.0
) -> Any:
    """Return a prior mean with constant noise `std`, whose members' predictions are clipped to `bounds`."""
    shape = make_record(power=0.0, floor=1.0, size=std, mean=mean, **UNBOUNDED)
    clip = make_record("Clip", low=bounds[0], high=bounds[1])
    return make_record(kind, output=output, weights=weights, shape=shape, reach=clip, factor=1.0, unit=unit, level=1.0)


def _migrate_stack(state: dict[str, Any], legacy: Any, transform: Any, output: int) -> Any:
    """Return the candidates of one `output` that have a non-zero stacking weight, with those weights."""
    ensemble = transform.source.committee
    if legacy.corrections:
        primary = _migrate_correction(legacy.corrections[output], transform, None)
        weights = {name: weight for name, weight in state.get("contributions_", {"residual": 1.0}).items() if weight}
    else:
        member_weights = ensemble.weights[:, output] if ensemble else np.ones(1)
        std = legacy.source_deviation[output]
        prior_mean = _make_prior_mean("Blend", output, member_weights, (-np.inf, np.inf), std=std)
        primary, weights = make_record("Uncorrected", lens=transform, blend=prior_mean, added=0.0), {"residual": 1.0}

    def migrate_candidate(name: str) -> Any:
        if name == "residual":
            return primary
        if name == "source only":
            return make_record("Uncorrected", lens=transform, blend=primary.correction.blend)
        if name == "target only" and isinstance(legacy.target_only, list):
            return _migrate_correction(legacy.target_only[output], transform, legacy.target_mean[output])
        if name in ("pooled", "target only"):
            separate = _migrate_separate_ensemble(legacy, name)
            return make_record("Separate", lens=transform, committee=separate, output=output)
        return make_record("Given", lens=transform, estimator=state["estimators_"][name], output=output)

    scores = legacy.scores[:, output]
    return make_record(
        candidates=list(map(migrate_candidate, weights)),
        weights=list(weights.values()),
        guide=primary,
        scores=scores,
        trust=np.ones(len(scores)),
        **UNBOUNDED,
    )


def _migrate_separate_ensemble(legacy: Any, name: str) -> Any:
    """Return the ensemble of the candidate `name`: "target only", or the single forest of "pooled"."""
    if name == "target only":
        return _migrate_source_ensemble(legacy.target_only)
    members = [_make_learner(_migrate_forest(legacy.pooled), legacy.labels)]
    return make_record(features=legacy.features, members=members, weights=np.ones((1, len(legacy.labels.mean))))


def _migrate_correction(correction: Any, transform: Any, constant_mean: float | None) -> Any:
    """Return a Gaussian process candidate. Its prior mean is `constant_mean`, or the source ensemble for None."""
    prior_mean = _make_prior_mean(
        "Blend" if constant_mean is None else "Constant",
        correction.output,
        correction.weights,
        correction.bounds,
        mean=constant_mean or 0.0,
        unit=correction.unit,
    )
    support, variances = correction.typical.support, correction.typical.kernel.variances

    def make_scaled_term(kind: str, frame: str) -> Any:
        return make_record(kind, centre=correction.frames[frame][0], scale=correction.frames[frame][1])

    terms = {
        "offset": make_record("Offset", size=correction.offset),
        "gain": make_record("Gain", centre=correction.blend_mean / correction.unit),
        "linear": make_scaled_term("WholeSlope", "smooth"),
        "smooth": make_scaled_term("Curve", "smooth"),
        "noise": make_record("PlainNoise"),
    }
    if "leaves" in support:
        _, member, forest, *_ = transform.source.committee.members
        process, inputs = member.model, support["lifted"]
        scales = np.full(len(inputs), np.sqrt(correction.kernel.source_variance))
        process_support = scales, inputs, process.kernel(inputs, process.support) @ process.whitener.T
        support = support | {"leaves": support["leaves"] + forest.model.roots, "process": process_support}
        terms |= {
            "local offset": make_record("LocalOffset", variance=correction.tree_variance),
            "reblend": make_record("Reblend"),
            "process": make_record("ProcessDoubt", member=member, process=process),
            "trees": make_record("TreeDoubt", variance=correction.tree_variance),
            "leaves": make_record("Leaves"),
            "linear": make_scaled_term("Slope", "relevant"),
            "relevant": make_scaled_term("RelevantCurve", "relevant"),
            "tree noise": make_record("TreeNoise", variance=correction.tree_variance),
            "model noise": make_record("ModelNoise", variance=correction.model_variance / correction.unit**2),
        }
    migrated = make_record(
        blend=prior_mean,
        terms=[terms[name] for name in variances],
        support=[support[name] for name in variances],
        coefficients=np.array([correction.coefficients[name] for name in variances]),
        variances=np.array(list(variances.values())),
        whitener=_compute_whitener(correction.typical),
    )
    return make_record("Corrected", lens=transform, correction=migrated)
