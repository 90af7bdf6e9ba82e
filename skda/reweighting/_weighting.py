"""The base class of the estimators that weight the source rows and then fit a regressor."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from .._data.domains import Domains, Sample
from .._data.encoding import OneHotTableEncoder
from .._data.joint_scaling import standardize_jointly
from .._data.scaling import ScaledRows, Standardizer
from .._data.tables import stack_rows
from .._utils.arrays import Array, Table
from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.serialization import store_as
from ..base._weights import SourceWeightsMixin
from ._pooled import PooledRegressor

# The default estimator is flexible enough to fit every region at once, so non-uniform weights mainly reduce its
# effective sample size.
DEFAULT_ESTIMATOR_EFFECTIVE_FRACTION = 0.8


@with_parameters
class WeightingRegressor(SourceWeightsMixin, PooledRegressor):
    """Base class that fits ``estimator`` with the source weights that a subclass returns from `_estimate_weights`."""

    min_effective_share: float = make_parameter(
        require_float(0, 1),
        """The minimum effective sample size, as a fraction of the source rows. The weights are mixed with uniform
        weights to reach it, and to reach 100 rows (half the rows, with fewer than 200). 0 disables this mixing.
        For the default ``estimator`` they are mixed further: at least half uniform, and to a fraction of 0.8.""",
        default=0.05,
    )

    _max_features = 20_000

    _weights_depend_on_labels = False

    _encoder: OneHotTableEncoder = store_as("encoder", init=False)
    _feature_scaler: Standardizer = store_as("feature_scaler", init=False)
    _weight_scale: float = store_as("weight_scale", init=False)
    _uniform_fraction: float = store_as("uniform_fraction", init=False)

    @abstractmethod
    def _estimate_weights(self, source: ScaledRows, y: Array, target: ScaledRows, rng: np.random.Generator) -> Array:
        """Return a non-negative, unnormalised weight for each row of `source`.

        `y` holds the source labels if `_weights_depend_on_labels`, and otherwise has no columns.
        """

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit the source weights, then fit `estimator_` on the weighted source and labelled target of `domains`."""
        source, (weighting_rng, estimator_rng) = domains.source, rng.spawn(2)
        y = source.y if self._weights_depend_on_labels else None
        self._fit_weights(source.X, source.weight, domains.X_target, weighting_rng, y)
        weights = self.source_weights_ * source.weight.mean() if domains.has_target else source.weight
        if domains.has_target and self.estimator is None:
            weights = mix_weights_to_effective_fraction(
                (weights + source.weight) / 2, source.weight, DEFAULT_ESTIMATOR_EFFECTIVE_FRACTION
            )
        super()._fit(replace(domains, source=replace(source, weight=weights)), estimator_rng)

    def _fit_weights(
        self, X: Table, sample_weight: Array, X_target: Table, rng: np.random.Generator, y: Array | None = None
    ) -> None:
        """Set `source_weights_` for the rows of `X`, mixed with uniform weights to satisfy `min_effective_share`.

        The weights are estimated on the encoded, deduplicated and standardised rows of `X` and `X_target`. They are
        uniform, times `sample_weight`, if `X_target` is empty or every estimate is 0.
        """
        self._uniform_fraction, self._weight_scale = 1.0, 0.0
        if hasattr(self, "max_iter"):
            self.n_iter_ = 1  # the value when there are no target rows, and so no solver runs
        ratios = np.ones(len(sample_weight))
        if n_target := X_target.shape[0]:
            self._encoder = OneHotTableEncoder.fit(stack_rows(X, X_target), np.r_[sample_weight, np.ones(n_target)])
            encoded = Sample.from_arrays(self._encoder(X), y, sample_weight)
            canonical = encoded.to_canonical()
            source, target = standardize_jointly(canonical, Sample.from_arrays(self._encoder(X_target)).to_canonical())
            self._feature_scaler = source.standardizer
            raw_ratios = encoded.expand_from_canonical(self._estimate_weights(source, canonical.y, target, rng))
            if (mean_ratio := np.average(raw_ratios, weights=sample_weight)) > 0:
                min_fraction = self.min_effective_share and max(self.min_effective_share, min(0.5, 100 / len(source)))
                self._uniform_fraction = _compute_uniform_fraction(raw_ratios / mean_ratio, sample_weight, min_fraction)
                self._weight_scale = (1 - self._uniform_fraction) / mean_ratio
                ratios = self._uniform_fraction + self._weight_scale * raw_ratios
        self._set_source_weights(ratios, sample_weight)


def mix_weights_to_effective_fraction(weights: Array, base_weights: Array, min_fraction: float) -> Array:
    """Return a * base_weights + (1 - a) * weights, with the smallest a that retains `min_fraction` of the effective
    sample size of `base_weights`. Both arrays must have the same sum.
    """
    ratios = weights / np.where(base_weights > 0, base_weights, 1)
    base_fraction = _compute_uniform_fraction(ratios, base_weights, min_fraction)
    return base_fraction * base_weights + (1 - base_fraction) * weights


def _compute_uniform_fraction(ratios: Array, sample_weight: Array, min_fraction: float) -> float:
    """Return the smallest a ≥ 0 for which a + (1 - a) * `ratios` retains `min_fraction` of the effective sample size.

    `ratios` have mean 1 under `sample_weight`, so the retained fraction is 1 / (1 + (1 - a)² variance).
    """
    variance = np.average((ratios - 1) ** 2, weights=sample_weight)
    return 1 - float(np.sqrt((1 / min_fraction - 1) / variance)) if min_fraction * (1 + variance) > 1 else 0.0
