"""The result of the target stage, which is all that the diagnostics read of it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._numerics.gains import Gain, estimate_gain
from ..._utils.arrays import Array
from .._graph.model import TargetModel

MIN_OUTLIER_PROBABILITY = 0.8


class ChangePoint(NamedTuple):
    """A step in the labels between the times `start` and `end`, in seconds."""

    site: str  # "" if all sites share it
    start: float
    end: float
    probability: float


@dataclass(frozen=True)
class OutputFit:
    """The fit of one output. Arrays have one entry per label that the correction was conditioned on."""

    row_indices: Array  # in X_target
    y: Array
    sample_weight: Array
    groups: Array  # codes
    n_groups: int
    source_predictions: Array  # in the source's label units
    has_informative_source: bool  # whether the source model predicts its own held-out labels
    label_scale: float  # the target's label unit over the source's
    residual_scale: float  # the typical residual of the rescaled source predictions
    loo_residuals: Array  # leave-one-group-out, of the final model
    loo_std: Array  # their predicted standard deviations, from the width of the 90% interval
    outlier_probability: Array
    change_points: list[ChangePoint]
    candidate_weights: dict[str, float]
    candidate_residuals: dict[str, Array]  # out of sample
    target_only_residuals: Array  # likewise, whether or not that model is a candidate; NaN with too few labels

    @property
    def is_outlier(self) -> Array:
        """Whether each label is reported as wrong. With a lower probability it is only down-weighted."""
        return self.outlier_probability > max(MIN_OUTLIER_PROBABILITY, self.outlier_probability.min())

    @property
    def metric_weights(self) -> Array:
        """The weight of each label in out-of-sample errors: 0 if it is reported as wrong."""
        return self.sample_weight * ~self.is_outlier

    @property
    def transfer_gain(self) -> Gain | None:
        """The gain over the target-only model; None if that has too few labels.

        Without `has_informative_source` it is never significant: it then comes from choosing among several models that
        all learn from the target alone.
        """
        gain = estimate_gain(self.loo_residuals, self.target_only_residuals, self.metric_weights)
        return gain if gain is None or self.has_informative_source else gain._replace(standard_error=np.inf)


@dataclass(frozen=True)
class TargetFit:
    """The model of a target, and the statistics of its fit."""

    model: TargetModel
    outputs: dict[int, OutputFit]  # by output index, for the outputs that have labels
    loo_predictions: Array  # of shape (n_target, n_outputs), with NaN where there is no label
    retained_indices: Array  # in X_target: one labelled row per replicate group
    n_groups: int  # of the retained rows
    source_duplicate_indices: Array  # the retained rows whose features equal those of a source row
    user_estimators: dict[str, Any]  # the user's candidates, fitted
