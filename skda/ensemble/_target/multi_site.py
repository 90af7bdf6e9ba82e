"""Targets with many sites, whose labels are too many for one Gaussian process."""

import numpy as np

from ..._utils.arrays import Array
from .._graph import namespace
from .._graph.expression import Expression
from .._graph.inputs import INPUTS, GraphInputs
from .._graph.operations import encode_categories, expand_dims, make_ones, stack_columns, sum_row_squares
from .._source.mixed_model import SiteEffects
from .correction import Correction
from .hypernetwork.kernels import compute_noise_variances, compute_signal_scales, get_term_variances
from .hypernetwork.mixture import compute_mixture_weights, predict_components
from .hypernetwork.records import N_ROW_FEATURES, TERMS
from .labelled_data import LabelledTargetData

IS_SHARED_TERM = np.array([not term.startswith("site") for term in TERMS])


def _build_site_features(correction: Correction) -> Expression:
    """Return features whose weights at each site are standard normal under the primary component."""
    component, rows = correction.primary_component, correction.design.rows
    blocks = {
        "site offset": make_ones(rows.sites),
        "site effects": rows.site_effects,
        "site factors": rows.site_factors,
    }
    features = stack_columns(
        rows.clipped_columns * np.sqrt(component.hyper.site_slope_variances),
        *(
            values * np.sqrt(get_term_variances(component.hyper, term).item())
            for term, values in blocks.items()
            if values is not None
        ),
    )
    scales = compute_signal_scales(namespace, component.hyper, rows)
    return features * namespace.matrix_transpose(scales) * component.prior.scale


def condition_on_all_labels(
    correction: Correction, labelled: LabelledTargetData
) -> tuple[Expression, Expression, Array]:
    """Return the mean, the quantile offsets and leave-one-out predictions, with site effects from all of `labelled`.

    The terms that sites share, and the prior of their effects, come from `correction`, which saw a subsample.
    """
    mixture, component, rows = correction.mixture, correction.primary_component, correction.design.rows
    has_labels = encode_categories(INPUTS.sites, np.unique(labelled.inputs.sites)) > -1
    rows = rows._replace(features=rows.features * (1 - expand_dims(has_labels) * np.eye(N_ROW_FEATURES)[-1]))
    shared = mixture.hyper._replace(
        term_variances=mixture.hyper.term_variances * IS_SHARED_TERM,
        site_slope_variances=0 * mixture.hyper.site_slope_variances,
    )
    means, variances = predict_components(namespace, mixture._replace(hyper=shared), rows, correction.labelled_rows)
    shared_mean = namespace.sum(
        compute_mixture_weights(namespace, mixture, rows) * (means + mixture.tail_means), axis=0
    )
    noise = component.prior.scale**2 @ compute_noise_variances(namespace, component.hyper, rows)
    features = _build_site_features(correction)

    def evaluate_block(inputs: GraphInputs) -> Array:
        cache = inputs.to_cache()
        return np.column_stack([cache[expression] for expression in (shared_mean, noise, features)])

    values = labelled.inputs.map_blocks(evaluate_block)
    residuals = correction.label_scale.standardize(labelled.y[:, correction.prior_mean.output]) - values[:, 0]
    noise_variances = values[:, 1] * labelled.sample_weight.mean() / labelled.sample_weight
    effects, loo_effects = SiteEffects.fit(values[:, 2:], residuals, noise_variances, labelled.inputs.sites)
    effect_variance = effects.get_variance_fraction(INPUTS.sites) * sum_row_squares(features)
    mean, offsets = correction.build_distribution(
        rows,
        means + effects.predict_effects(features, INPUTS.sites),
        variances + effect_variance / mixture.prior.scale[:, None] ** 2,
    )
    return mean, offsets, correction.label_scale.restore(values[:, 0] + loo_effects)
