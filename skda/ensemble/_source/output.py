"""One output of the source model: the learners' weights, and the distribution of its residuals."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as
from .._graph.expression import Expression
from .._graph.operations import apply_soft_clip
from .labels import LabelNoiseModel
from .noise import FeatureNoiseModel
from .sites import SiteModel, SiteRows

MAX_STORED_RESIDUALS = 2000
NEAR_ZERO_FRACTION = 0.02  # labels are a non-negative quantity if their minimum is below this fraction of their maximum
SOFT_CLIP_WIDTH = 0.03  # as a fraction of the label range


def soft_clip_predictions[T: (Expression, Array)](predictions: T, low: Array, high: Array, linearity: float) -> T:
    """Compress `predictions` outside [low, high] logarithmically, keeping the fraction `linearity` of the excess."""
    return apply_soft_clip(predictions, low, high, SOFT_CLIP_WIDTH * (high - low) + 1e-150, linearity)


@make_stored_record
class SourceOutput:
    """The ensemble weights and the residual model of one output."""

    learner_weights: Array = store_as("learner_weights")
    label_model: LabelNoiseModel = store_as("label_model")
    noise_model: FeatureNoiseModel = store_as("noise_model")
    label_min: Array = store_as("label_min")  # of shape (1,)
    label_max: Array = store_as("label_max")
    linearity: float = store_as("linearity")  # 1 if ridge regression is about as accurate as any learner, down to 0
    standardized_residuals: Array = store_as("standardized_residuals")  # out of sample
    site_models: list[SiteModel] = store_as("site_models", default_factory=list)  # one if there are several sites

    @classmethod
    def fit(cls, y: Array, oof_predictions: Array, weights: Array, get_features: Callable[[slice], Array]) -> Self:
        """Fit to the labels `y` and to `oof_predictions` of shape (n_rows, n_learners), with ridge in column 0.

        ``get_features(rows)`` returns the standardised features of those rows.
        """
        mse = np.mean((oof_predictions - y[:, None]) ** 2, axis=0) + 1e-300
        linearity = min(1, mse.min() / mse[0] / 0.9) ** 4
        label_min, label_max = y.min(keepdims=True), y.max(keepdims=True)
        label_model = LabelNoiseModel.fit(y, oof_predictions @ weights)
        predicted = soft_clip_predictions(oof_predictions, label_min, label_max, linearity) @ weights
        rows = make_stride_slice(len(y), MAX_STORED_RESIDUALS)
        residuals = ((y - predicted) / (label_model.compute_residual_std(predicted) + 1e-300))[rows]
        Z = get_features(rows)
        noise_model = FeatureNoiseModel.fit(Z, residuals)
        residuals = residuals / noise_model.predict_scale(Z)
        return cls(weights, label_model, noise_model, label_min, label_max, linearity, residuals)

    def add_site_model(self, within_site: SiteRows, across_sites: SiteRows, rng: np.random.Generator) -> Self:
        """Return a copy with a `SiteModel`. Its residual statistics are those of new rows at a known site."""
        scale = self.noise_model.predict_scale(within_site.Z)
        site_model, residuals = SiteModel.fit(within_site, across_sites, scale**2, rng)
        residual_std = np.sqrt(np.mean((residuals / scale) ** 2))
        standardized = residuals / (
            scale * site_model.get_relative_noise_std(within_site.sites) * residual_std + 1e-300
        )
        r2 = 1 - np.mean((residuals * within_site.noise_scale) ** 2) / (within_site.y.var() or np.inf)
        return replace(
            self,
            label_model=replace(self.label_model, residual_std=residual_std, r2=r2),
            standardized_residuals=standardized[make_stride_slice(len(residuals), MAX_STORED_RESIDUALS)],
            site_models=[site_model],
        )

    @property
    def n_sites(self) -> int:
        """The number of sites that the site prior was fitted on; 0 without one."""
        return self.site_models[0].prior.n_sites if self.site_models else 0

    def is_within_source_tail(self, y: Array, label_scale: Array | float = 1.0) -> Array:
        """Return the mask of `y` in (0, label_max · max(label_scale, 1)], if the labels are a non-negative quantity."""
        is_quantity = (self.label_min >= 0) & (self.label_min < NEAR_ZERO_FRACTION * self.label_max)
        return is_quantity & (y > 0) & (y <= self.label_max * np.maximum(label_scale, 1))

    @cached_property
    def tail_index(self) -> float:
        """(2 / π) E[r²] / E[|r|]² - 1 for residuals r: 0 if Gaussian, 0.3 if Laplace, about 1 for insurance claims."""
        magnitudes = np.minimum(abs(self.standardized_residuals), 20 * abs(self.standardized_residuals).mean())
        return max(2 / np.pi * np.mean(magnitudes**2) / (magnitudes.mean() ** 2 + 1e-300) - 1, 0)
