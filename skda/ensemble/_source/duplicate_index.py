"""Random projections of the source rows, to find duplicates of them and to estimate the rate of chance duplicates."""

from typing import Self

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import pdtrc

from ..._data.domains import Sample
from ..._data.replicates import find_duplicate_rows
from ..._data.scaling import Standardizer
from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array, map_blocks
from ..._utils.serialization import make_stored_record, store_as

SKETCH_WIDTH = 24
MAX_PAIRED_ROWS = 300  # source rows whose pairwise distances estimate the rate of chance duplicates
SIGNIFICANCE_LEVEL = 1e-3  # of the test that clusters of target rows are replicates
RATE_MARGIN = 3  # the null hypothesis allows this many times the source's rate of near pairs
MIN_REPEATED_FRACTION = 0.2  # if fewer rows repeat, treating them as independent costs little


@make_stored_record
class DuplicateIndex:
    """The sketches (random projections) of the source's validation rows, with their out-of-sample predictions."""

    projection: Array = store_as("projection")
    sketches: Array = store_as("sketches")
    oof_predictions: Array = store_as("oof_predictions")  # empty for a user's estimator
    sample_weight: Array = store_as("sample_weight")  # of the at most MAX_PAIRED_ROWS rows that are compared in pairs
    label_codes: Array = store_as("label_codes")  # of those rows; equal labels have equal codes

    @classmethod
    def from_sample(
        cls, sample: Sample, scaler: Standardizer, oof_predictions: Array, rng: np.random.Generator
    ) -> Self:
        """Index the encoded rows of `sample`, after standardising them with `scaler`."""
        n_features, paired = len(scaler.columns), make_stride_slice(len(sample), MAX_PAIRED_ROWS)
        projection = np.eye(n_features) if n_features <= SKETCH_WIDTH else rng.normal(size=(n_features, SKETCH_WIDTH))
        sketches = map_blocks(lambda block: scaler(block) @ projection, sample.X).astype(np.float32)
        label_codes = np.unique(sample.y[paired], axis=0, return_inverse=True)[1]
        return cls(projection, sketches, oof_predictions, sample.weight[paired], label_codes)

    def project_rows(self, Z: Array) -> Array:
        """Return the sketches of the standardised rows `Z`."""
        return Z @ self.projection

    def find_duplicates(self, Z: Array) -> tuple[Array, Array]:
        """Return the indices of the rows of `Z` that duplicate a source row, and those rows' `oof_predictions`."""
        if not len(self.oof_predictions):
            return np.zeros(0, int), np.zeros((0, 1, 1))
        rows, source_rows = find_duplicate_rows(self.project_rows(Z), self.sketches.astype(float))
        return rows, self.oof_predictions[source_rows]

    def is_consistent_with_chance(self, clusters: Array, Z: Array, require_equal_labels: bool = False) -> bool:
        """Return whether the source's rate of near pairs accounts for the `clusters` of the standardised rows `Z`.

        `clusters` has the index of the first row of each row's cluster. With `require_equal_labels`, a source pair
        counts only if its labels are equal. The test is a one-sided Poisson test on the number of pairs.
        """
        n, repeats = len(clusters), np.flatnonzero(clusters != np.arange(len(clusters)))
        if len(repeats) < MIN_REPEATED_FRACTION * n:
            return True
        weight = self.sample_weight
        radius = np.median(np.linalg.norm(self.project_rows(Z[repeats] - Z[clusters[repeats]]), axis=1)) + 1e-4
        is_match = pdist(self.sketches[make_stride_slice(len(self.sketches), len(weight))]) <= radius
        first, second = np.triu_indices(len(weight), 1)
        if require_equal_labels:
            is_match &= self.label_codes[first] == self.label_codes[second]
        # A source row of large weight stands for several identical rows, whose pairs match too.
        merged_pairs = np.sum(weight**2 - weight * weight.min()) / 2 * len(weight) / len(self.sketches)
        pair_rate = (weight[first[is_match]] @ weight[second[is_match]] + merged_pairs) / (weight.sum() ** 2 / 2)
        sizes = np.bincount(clusters)
        return pdtrc(sizes @ (sizes - 1) // 4, RATE_MARGIN * pair_rate * n * (n - 1) / 2) > SIGNIFICANCE_LEVEL
