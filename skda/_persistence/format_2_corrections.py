"""Migrate the Gaussian process corrections of format 2, and each kind of their kernel terms, to format 3 graphs."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .format_2_source import cache_on_record, migrate_transform
from .format_3_builder import INPUTS, KernelTerm, Posterior, Step, sum_steps

NOISE_KINDS = ("Group", "PlainNoise", "FlatNoise", "TreeNoise", "ModelNoise")


@cache_on_record
def migrate_prior_mean(blend: Any, transform: Any) -> SimpleNamespace:
    """Return the members' `predictions`, their weighted `mean`, and the `noise_scale` that depends on that mean."""
    steps, clip, shape = migrate_transform(transform), blend.reach, blend.shape
    predictions = Step("pick", steps.source_outputs["predictions"], blend.output)
    if blend.kind == "Constant":
        predictions = Step("column", Step("ones", steps.features) * shape.mean)
    elif clip.kind == "Clip":
        predictions = Step("clip", predictions, clip.low, clip.high)
    else:
        width = 0.03 * (clip.high - clip.low) + 1e-150
        predictions = Step("soft_clip", predictions, clip.low, clip.high, width, clip.linearity)
    mean = predictions @ blend.weights
    clipped = Step("clip", mean, 0, shape.high)
    noise_scale = (clipped * (1 - clipped / shape.high) + shape.floor) ** shape.power
    return SimpleNamespace(predictions=predictions, mean=mean, noise_scale=noise_scale)


@cache_on_record
def migrate_correction(candidate: Any) -> Posterior:
    """Return the posterior of a candidate of the kind "Corrected"."""
    correction = candidate.correction
    blend, prior_mean = correction.blend, migrate_prior_mean(correction.blend, candidate.lens)
    gain, noise_scale = blend.factor / blend.unit, prior_mean.noise_scale / blend.level
    context = SimpleNamespace(
        **vars(migrate_transform(candidate.lens)),
        output=blend.output,
        mean=prior_mean.mean,
        gain=gain,
        noise_scale=noise_scale,
        member_deviations=(prior_mean.predictions - Step("column", prior_mean.mean))
        * Step("column", gain / noise_scale),
    )
    if ensemble := candidate.lens.source.committee:
        values, n_trees = (
            Step("pick", context.source_outputs["votes"], blend.output),
            len(ensemble.members[2].model.roots),
        )
        context.tree_deviations = (values - Step("column", Step("tree_means", values))) / np.sqrt(n_trees)
    terms, term_indices, noise_variances = [], [], []
    for index, (term, support) in enumerate(zip(correction.terms, correction.support)):
        if term.kind in NOISE_KINDS:
            noise_variances.append(correction.variances[index] * _build_noise_variance(term, context))
        else:
            terms += (migrated := _migrate_term(term, support, context))
            term_indices += [index] * len(migrated)
    return Posterior(
        terms,
        correction.coefficients[term_indices],
        correction.variances[term_indices],
        correction.whitener,
        sum_steps(noise_variances) + 1e-8,
        blend.unit * noise_scale,
    )


def _build_noise_variance(term: Any, context: Any) -> Step:
    """Return the variance that a noise `term` of amplitude 1 gives each row."""
    match term.kind:
        case "FlatNoise":
            return context.noise_scale**-2.0
        case "TreeNoise":
            return Step("row_squares", context.tree_deviations) / term.variance + 0.1
        case "ModelNoise":
            return Step("row_squares", context.member_deviations) / term.variance
    return Step("ones", context.noise_scale)


def _migrate_term(term: Any, support: Any, context: Any) -> list[KernelTerm]:
    """Return the kernels whose sum is `term`. `support` holds its values on the labelled rows."""
    source_outputs = context.source_outputs
    match term.kind:
        case "ProcessDoubt":  # the posterior covariance of the source's Gaussian process
            support_scales, inputs, whitened = support
            box_cox, label_scale = term.member.warps[context.output], term.member.labels.scale[context.output]
            derivative = (Step("clip", context.mean, 0, box_cox.top) + box_cox.shift) ** (1 - box_cox.power)
            scale, amplitude = context.gain * label_scale * derivative / context.noise_scale, term.process.amplitude
            return [
                KernelTerm("neural", source_outputs["relevant"], inputs[:, :-1], scale, support_scales, amplitude**2),
                KernelTerm(
                    "dot", source_outputs["explained"], whitened / amplitude, scale, support_scales, -(amplitude**2)
                ),
            ]
        case "NewLevels":
            is_unseen = Step("level_numbers", Step("pick", INPUTS["levels"], term.column), term.known) < 0
            categories = Step("pick", INPUTS["levels"], [term.column])
            return [KernelTerm("equal_codes", categories, support[:, None], is_unseen, support != "")]
        case "Wander":
            return [KernelTerm("walk", (context.times - term.centre) / term.span, support, weight=term.size**2)]
        case "Branches":
            return [KernelTerm("laplace", source_outputs["leaves"] / term.length, support / term.length)]
        case "Bend":
            features = (Step("column", context.gain * context.mean) - term.centre) * (term.scale / 2.3)
            return [KernelTerm("rbf", features, support / 2.3)]
    return [KernelTerm(*_build_kernel_features(term, context), support)]


def _build_kernel_features(term: Any, context: Any) -> tuple[str, Step]:
    """Return the kernel operation and the features of a `term` whose support needs no conversion."""
    match term.kind:
        case "Offset":
            return "dot", Step("column", term.size / context.noise_scale)
        case "Markup":
            return "dot", Step("column", Step("ones", context.noise_scale))
        case "Gain":
            return "dot", Step("column", (context.gain * context.mean - term.centre) / context.noise_scale)
        case "Reblend":
            return "dot", context.member_deviations
        case "LocalOffset":
            return "dot", Step("column", np.sqrt(Step("row_squares", context.tree_deviations) / term.variance + 0.1))
        case "TreeDoubt":
            return "dot", context.tree_deviations / np.sqrt(term.variance)
        case "Leaves":
            return "equal_codes", context.source_outputs["leaves"]
        case "Levels":
            return "equal_codes", Step("pick", INPUTS["levels"], [term.column])
        case "Trend":
            time = (context.times - term.centre) / term.span
            clipped = Step("clip", time, -2.5, 2.5)
            return "dot", term.size * Step("join", clipped, time - clipped)
        case "EvenSlope":
            return "dot", (context.features - term.centre) @ term.axes
        case "OwnSlope":
            return "dot", Step("fill", Step("pick", INPUTS["own"], term.columns), 0.0) / np.sqrt(len(term.columns))
    features = Step("fill", INPUTS["own"], 0.0) if term.kind == "OwnCurve" else context.features
    if term.kind in ("Slope", "RelevantCurve"):
        features = context.source_outputs.get("relevant", features)
    scaled = (features - term.centre) * term.scale
    return ("dot", 2**0.5 * scaled) if term.kind.endswith("Slope") else ("matern", scaled)
