"""Run the hypernetwork on the labels of one output, and express its mixture as a function of new rows."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import numpy as np

from ..._utils.arrays import Array
from .._calibration.prior_mean import PriorMean
from .._calibration.transform import TargetTransform
from .._graph import namespace
from .._graph.expression import Expression
from .._graph.operations import select_columns
from .design import Design, Observations, build_labels, evaluate_rows, fit_design
from .hypernetwork.conditioning import compute_label_kernels
from .hypernetwork.fitting import extend_outlier_ratios, set_hyperparameters
from .hypernetwork.kernels import compute_noise_variances, compute_signal_scales
from .hypernetwork.layers import Network
from .hypernetwork.mixture import (
    Mixture,
    MixtureFit,
    build_mixture,
    compute_covariances,
    compute_mixture_weights,
    fit_mixture,
    mix_components,
    predict_components,
)
from .hypernetwork.records import Labels, Rows, TaskFeatures
from .labelled_data import LabelledTargetData
from .site_sampling import subsample_by_site
from .source_view import LabelScale
from .source_view_builder import build_source_rows, summarize_source

WEIGHTS_FILE = files(__package__) / "weights.npz"
MAX_NETWORK_LABELS = 200  # with more, a subsample sets the hyperparameters
MIN_COMPONENT_WEIGHT = 0.01  # a component with less is dropped, which saves its time in predict


@cache
def load_network() -> Network:
    """Return the trained hypernetwork, in float64."""
    with WEIGHTS_FILE.open("rb") as file, np.load(file) as arrays:
        return Network({name: values.astype(float) for name, values in arrays.items()})


def take_leading(record: Any, indices: Array) -> Any:
    """Return the (nested) named tuple `record` with each of its arrays indexed along the first axis."""
    if isinstance(record, tuple):
        return type(record)(*(take_leading(field, indices) for field in record))
    return None if record is None else record[indices]


@dataclass(frozen=True, eq=False)
class Correction:
    """The fitted mixture of one output. Its methods return values in label units."""

    prior_mean: PriorMean  # under the first calibration
    label_scale: LabelScale
    design: Design
    labelled_rows: Rows
    fit: MixtureFit

    @cached_property
    def component_weights(self) -> Array:
        """Each component's mean weight over the labelled rows; 0 if it is dropped."""
        weights = compute_mixture_weights(np, self.fit.mixture, self.labelled_rows).mean(axis=1)
        weights *= weights >= MIN_COMPONENT_WEIGHT
        return weights / weights.sum()

    @cached_property
    def mixture(self) -> Mixture:
        """The components that have weight."""
        return take_leading(self.fit.mixture, np.flatnonzero(self.component_weights))

    @cached_property
    def primary_component(self) -> Mixture:
        """The component with the most weight, among those that have a Gaussian process."""
        has_process = self.fit.mixture.hyper.slope_variances.any(axis=1)
        weights = self.component_weights * has_process
        return take_leading(self.fit.mixture, np.array([weights.argmax()]))

    def predict_held_out(self) -> tuple[Array, Array]:
        """Return the mean and the quantile offsets at each labelled row, with its group left out."""
        kept = np.flatnonzero(self.component_weights)
        components = self.fit.loo_means[kept], self.fit.loo_latent_variances[kept]
        mean, offsets = mix_components(load_network(), self.mixture, self.labelled_rows, *components)
        return self.label_scale.restore(mean), self.label_scale.unit * offsets

    def build_distribution(self, rows: Rows, means: Expression, variances: Expression) -> tuple[Expression, Expression]:
        """Return the mean and the quantile offsets at `rows`, for the components' `means` and latent `variances`."""
        mean, offsets = mix_components(replace(load_network(), xp=namespace), self.mixture, rows, means, variances)
        return self.label_scale.restore(mean), self.label_scale.unit * offsets

    def build_predictions(self) -> tuple[Expression, Expression]:
        """Return the mean and the quantile offsets of new rows."""
        rows = self.design.rows
        return self.build_distribution(rows, *predict_components(namespace, self.mixture, rows, self.labelled_rows))

    def build_covariance(self) -> tuple[Expression, Expression]:
        """Return the posterior covariance between new rows and their noise variances, up to a common factor."""
        component, rows = self.primary_component, self.design.rows
        cross = compute_covariances(namespace, component.hyper, rows, self.labelled_rows)
        covariance = compute_covariances(namespace, component.hyper, rows, rows)
        covariance = covariance - cross @ component.precision @ namespace.matrix_transpose(cross)
        scales = compute_signal_scales(namespace, component.hyper, rows)
        noise_variances = compute_noise_variances(namespace, component.hyper, rows)
        return (
            namespace.sum(covariance, axis=0) * scales * namespace.matrix_transpose(scales),
            select_columns(namespace.matrix_transpose(noise_variances), 0),
        )


def _fit_on_subsample(task: TaskFeatures, rows: Rows, labels: Labels, subsample: Array) -> MixtureFit:
    """Set the hyperparameters on the rows `subsample`, and condition on all `labels`."""
    network, subset = load_network(), (take_leading(rows, subsample), take_leading(labels, subsample))
    state, _ = set_hyperparameters(network, task, *subset, compute_label_kernels(np, *subset))
    arguments = network, state, task, rows, labels, compute_label_kernels(np, rows, labels)
    return build_mixture(*arguments, extend_outlier_ratios(*arguments))


def fit_correction(
    transforms: list[TargetTransform],
    output: int,
    labelled: LabelledTargetData,
    has_standards: bool,
    is_residual_only: bool,
    rng: np.random.Generator,
) -> Correction:
    """Fit the mixture to the labels of `output`, none of which may be NaN."""
    prior_means = [PriorMean.from_transform(transform, output, labelled.cache) for transform in transforms]
    source = build_source_rows(prior_means, labelled.cache)
    summary = summarize_source(transforms, output, labelled.cache, labelled.inputs, has_standards)
    y, weight = (
        summary.label_scale.standardize(labelled.y[:, output]),
        labelled.sample_weight / labelled.sample_weight.mean(),
    )
    labels = build_labels(summary, source, Observations(y, weight, labelled.groups), labelled.cache)
    design = fit_design(summary, source, labels, labelled.cache, is_residual_only)
    rows = evaluate_rows(design.rows, labelled.cache)
    if len(y) <= MAX_NETWORK_LABELS:
        fit = fit_mixture(load_network(), design.task, rows, labels)
    else:
        subsample = subsample_by_site(labelled.inputs.sites, MAX_NETWORK_LABELS, rng)
        fit = _fit_on_subsample(design.task, rows, labels, subsample)
    return Correction(prior_means[0], summary.label_scale, design, rows, fit)
