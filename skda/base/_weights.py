"""The fitted attributes of an estimator that reweights the source rows."""

from dataclasses import dataclass

import numpy as np

from .._numerics.resampling import compute_effective_sample_size
from .._utils.arrays import Array
from .._utils.serialization import store_as


@dataclass(init=False, eq=False, repr=False)
class SourceWeightsMixin:
    """A mixin that provides the fitted attributes ``source_weights_`` and ``effective_sample_size_``."""

    _mean_weight: float = store_as("mean_weight", init=False)  # the weighted mean of the density ratios

    def _set_source_weights(self, ratios: Array, sample_weight: Array) -> None:
        """Set ``source_weights_`` to ``ratios * sample_weight``, normalised to mean 1, and its effective sample size.

        `ratios` has one density ratio per source row. If every product is 0, all ratios are replaced with 1.
        """
        if not (ratios * sample_weight).any():
            ratios = np.ones(len(ratios))
        self._mean_weight = float(np.average(ratios, weights=sample_weight))
        self.source_weights_ = ratios * sample_weight / (self._mean_weight * sample_weight.mean())
        self.effective_sample_size_ = compute_effective_sample_size(self.source_weights_)
