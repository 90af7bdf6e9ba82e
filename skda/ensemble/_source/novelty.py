"""Detect outlier rows, by their Mahalanobis distance and by their distance to the nearest known row."""

from dataclasses import replace
from typing import Self

import numpy as np

from ..._numerics.rbf import compute_squared_distances
from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array, map_blocks
from ..._utils.serialization import make_stored_record, store_as
from .._graph.imputer import GaussianImputer

THRESHOLD_QUANTILE = 0.99
THRESHOLD_MARGIN = 2.0
MAX_QUERY_ROWS = 100  # target rows whose nearest neighbours set the threshold; four times as many for the source


def _compute_neighbor_distances(queries: Array, known: Array, rank: int = 0) -> Array:
    """Return the squared distance from each of `queries` to its nearest row of `known`, or for `rank` 1 the second."""
    known, rank = known.astype(float), min(rank, len(known) - 1)

    def search_block(block: Array) -> Array:
        distances = compute_squared_distances(block.astype(float), known)
        return np.partition(distances, rank)[:, rank] if rank else distances.min(axis=1)

    return map_blocks(search_block, queries, len(known))


def _compute_threshold(squared_distances: Array) -> float:
    """Return THRESHOLD_MARGIN times the THRESHOLD_QUANTILE of the known rows' `squared_distances`."""
    return THRESHOLD_MARGIN * float(np.quantile(squared_distances, THRESHOLD_QUANTILE))


@make_stored_record
class NoveltyDetector:
    """Thresholds on a row's squared Mahalanobis distance, and on its sketch's squared distance to a known sketch."""

    mahalanobis_threshold: float = store_as("mahalanobis_threshold")
    neighbor_threshold: float = store_as("neighbor_threshold")
    target_sketches: Array = store_as("target_sketches")

    @classmethod
    def fit(cls, values: Array, sketches: Array) -> Self:
        """Fit on the source's numeric `values` and `sketches`. Mahalanobis distances are those of a held-out half."""
        model = GaussianImputer.fit(values[::2])
        mahalanobis = model.compute_squared_mahalanobis(model(values[min(1, len(values) - 1) :: 2]))
        queries = sketches[make_stride_slice(len(sketches), 4 * MAX_QUERY_ROWS)]
        neighbor_distances = _compute_neighbor_distances(queries, sketches, rank=1)
        return cls(_compute_threshold(mahalanobis), _compute_threshold(neighbor_distances), sketches[:0])

    def add_target_rows(self, mahalanobis: Array, sketches: Array, source_sketches: Array) -> NoveltyDetector:
        """Return a detector that knows the target rows with these `sketches` too. Its thresholds are no lower."""
        known = np.vstack([sketches, source_sketches[make_stride_slice(len(source_sketches), 500)]])
        queries = sketches[make_stride_slice(len(sketches), MAX_QUERY_ROWS)]
        return NoveltyDetector(
            max(_compute_threshold(mahalanobis), self.mahalanobis_threshold),
            max(_compute_threshold(_compute_neighbor_distances(queries, known, rank=1)), self.neighbor_threshold),
            sketches.astype(np.float32),
        )

    def raise_thresholds(self, mahalanobis: Array, sketches: Array, source_sketches: Array) -> Self:
        """Return a copy whose thresholds also fit these typical rows, which it has not seen."""
        distances = _compute_neighbor_distances(sketches, source_sketches)
        return replace(
            self,
            mahalanobis_threshold=max(_compute_threshold(mahalanobis), self.mahalanobis_threshold),
            neighbor_threshold=max(_compute_threshold(distances), self.neighbor_threshold),
        )

    def score_rows(self, mahalanobis: Array, sketches: Array, source_sketches: Array) -> Array:
        """Return each row's larger distance over its threshold, from its squared `mahalanobis` and its sketch."""
        distances = _compute_neighbor_distances(sketches, np.vstack([source_sketches, self.target_sketches]))
        ratios = mahalanobis / (self.mahalanobis_threshold + 1e-6), distances / (self.neighbor_threshold + 1e-6)
        return np.sqrt(np.maximum(*ratios).clip(0))
