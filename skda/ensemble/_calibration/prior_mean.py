"""The source's predictive distribution of one output for calibrated target rows: the target stage's prior."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._graph.expression import EvaluationCache, Expression
from .._graph.inputs import INPUTS
from .._graph.operations import select_columns, sum_row_squares
from .._source.output import SourceOutput, soft_clip_predictions
from .transform import TargetTransform

# A precise source model extrapolates well even if it is not linear: at least the fraction R² ** R2_EXPONENT of its
# excess over the label range is kept. See training/fit_constants.py.
R2_EXPONENT = 20.0


@dataclass(frozen=True, eq=False)
class PriorMean:
    """The weighted prediction of the source's learners for one output, in the source's label units."""

    transform: TargetTransform
    output: int
    source: SourceOutput
    predictions: Expression  # of shape (n_rows, n_learners)
    average_site_mean: Expression

    @classmethod
    def from_transform(cls, transform: TargetTransform, output: int, labelled: EvaluationCache | None = None) -> Self:
        """Soft-clip each learner to the source's label range, widened to its predictions for the `labelled` rows.

        The extrapolation of a trend in time is added afterwards.
        """
        source = transform.source.outputs[output]
        predictions = select_columns(transform.source_predictions.predictions, output)
        low, high = source.label_min, source.label_max
        if labelled:
            low = np.minimum(low, labelled[predictions].min(axis=0))
            high = np.maximum(high, labelled[predictions].max(axis=0))
        linearity = max(source.linearity, max(source.label_model.r2, 0) ** R2_EXPONENT)
        predictions = soft_clip_predictions(predictions, low, high, linearity)
        if (extrapolation := transform.source_predictions.trend_extrapolation) is not None:
            predictions = predictions + select_columns(extrapolation, [output])
        return cls(transform, output, source, predictions, predictions @ source.learner_weights)

    @cached_property
    def mean(self) -> Expression:
        """`average_site_mean`, plus the effect of the row's site if the source has that site."""
        if not self.source.site_models or self.transform.column_map.site_column is None:
            return self.average_site_mean
        (site_model,) = self.source.site_models
        effects = site_model.effects.predict_effects(site_model.prior.scale_basis(self.site_basis), INPUTS.sites)
        return self.average_site_mean + self.noise_scale * effects

    @cached_property
    def site_basis(self) -> Expression:
        """The basis functions of the site effects. It requires a source with several sites."""
        basis = self.source.site_models[0].basis
        return basis(self.transform.source_scaled_features, self.average_site_mean, self.noise_scale)

    @cached_property
    def site_std(self) -> Expression:
        """The posterior std of the effect of the row's site. It requires a source with several sites."""
        (site_model,) = self.source.site_models
        prior = site_model.prior
        student_inflation = (prior.n_sites + 1) / max(prior.n_sites - 2, 0.5)
        excess_noise = max(prior.noise_variance - self.source.label_model.residual_std**2, 0)
        variance = student_inflation * sum_row_squares(prior.scale_basis(self.site_basis)) + excess_noise
        return self.noise_scale * np.sqrt(site_model.effects.get_variance_fraction(INPUTS.sites) * variance)

    @cached_property
    def noise_scale(self) -> Expression:
        """The factor of the residual std that depends on the prediction."""
        return self.source.label_model.compute_noise_scale(self.average_site_mean)

    @cached_property
    def relative_noise_std(self) -> Expression:
        """The factor of the residual std that depends on the features and on the site."""
        scale = self.source.noise_model.predict_scale(self.transform.source_scaled_features)
        if not self.source.site_models:
            return scale
        return scale * self.source.site_models[0].get_relative_noise_std(INPUTS.sites)

    @cached_property
    def std(self) -> Expression:
        """The standard deviation of source labels around `mean`."""
        return self.source.label_model.residual_std * self.noise_scale * self.relative_noise_std
