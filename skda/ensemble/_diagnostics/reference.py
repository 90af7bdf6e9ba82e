"""The distribution of the rows that a model was adapted to, against which ``check`` tests new rows."""

from typing import Self

import numpy as np

from ..._numerics.resampling import make_stride_slice
from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as
from .._calibration.transform import TargetTransform
from .._graph.expression import EvaluationCache
from .._graph.inputs import GraphInputs
from .._source.novelty import NoveltyDetector

N_QUANTILES = 33
RESIDUAL_TAIL = 0.05  # the fraction of rows on each side of `residual_range`
MAX_STORED_ROWS = 200  # target rows whose sketches are stored


@make_stored_record
class ReferenceDistribution:
    """Per-column statistics. The numeric columns are the source's, followed by the target-only ones."""

    quantiles: Array = store_as("quantiles")  # of shape (N_QUANTILES, n_numeric_columns)
    non_missing_count: Array = store_as("non_missing_count")
    n_rows: int = store_as("n_rows")
    categories: list[Array] = store_as("categories")  # sorted, per categorical column
    singleton_count: Array = store_as("singleton_count")  # of the categories that occur once
    novelty_detector: NoveltyDetector = store_as("novelty_detector")
    # These are None in a model from saved format 3.
    residual_range: Array | None = store_as("residual_range", default=None)  # see `compute_conditional_residuals`
    # Per categorical column and category: the estimated probability that the next row has it too.
    repeat_rates: list[Array] | None = store_as("repeat_rates", default=None)

    @classmethod
    def from_inputs(
        cls, inputs: GraphInputs, transform: TargetTransform, held_out_standards: GraphInputs | None = None
    ) -> Self:
        """Summarise the rows `inputs`. Distances between rows are measured after `transform`.

        A calibration fits its own standards too well, so `held_out_standards`, in the source's units, count too.
        """
        X = np.sort(np.hstack([inputs.numeric_values, inputs.target_only_values]), axis=0)
        counts, source = (~np.isnan(X)).sum(axis=0), transform.source
        ranks = np.rint(np.outer(np.linspace(0, 1, N_QUANTILES), np.maximum(counts - 1, 0))).astype(int)
        histograms = [np.unique(values, return_counts=True) for values in inputs.categories.T]
        cache = inputs.take_rows(make_stride_slice(len(X), MAX_STORED_ROWS)).to_cache()
        detector = source.novelty_detector.add_target_rows(*_embed_rows(cache, transform))
        residuals = compute_conditional_residuals(cache, transform)
        if held_out_standards is not None:
            arguments = held_out_standards.to_cache(), TargetTransform.from_column_map(source, transform.column_map)
            detector = detector.raise_thresholds(*_embed_rows(*arguments))
            residuals = np.vstack([residuals, compute_conditional_residuals(*arguments)])
        n_trimmed = int(RESIDUAL_TAIL * len(residuals))
        return cls(
            quantiles=np.take_along_axis(X, ranks, 0),
            non_missing_count=counts,
            n_rows=len(X),
            categories=[categories for categories, _ in histograms],
            singleton_count=np.array([np.sum(category_counts == 1) for _, category_counts in histograms]),
            novelty_detector=detector,
            residual_range=np.sort(residuals, axis=0)[[n_trimmed, -1 - n_trimmed]],
            repeat_rates=[
                np.maximum(category_counts / len(X), np.mean(np.append(values[1:] == values[:-1], True)))
                for values, (_, category_counts) in zip(inputs.categories.T, histograms)
            ],
        )

    def score_rows(self, inputs: GraphInputs, transform: TargetTransform) -> Array:
        """Return the outlier score of each of the rows `inputs`, among both the source's and the reference rows."""
        return self.novelty_detector.score_rows(*_embed_rows(inputs.to_cache(), transform))


def compute_conditional_residuals(cache: EvaluationCache, transform: TargetTransform) -> Array:
    """Return the z-score of each calibrated numeric value given the rest of its row, under the source's covariance."""
    imputer = transform.source.imputer
    Z = (cache[transform.imputed_values] - imputer.mean) / np.where(imputer.scale > 0, imputer.scale, np.inf)
    return imputer.multiply_by_precision(Z) * np.sqrt(imputer.compute_conditional_variances())


def _embed_rows(cache: EvaluationCache, transform: TargetTransform) -> tuple[Array, Array, Array]:
    """Return the squared Mahalanobis distances and the sketches of the rows of `cache`, and the source's sketches."""
    source = transform.source
    mahalanobis = source.imputer.compute_squared_mahalanobis(cache[transform.imputed_values])
    sketches = source.duplicate_index.project_rows(source.feature_scaler(cache[transform.source_predictions.encoded]))
    return mahalanobis, sketches, source.duplicate_index.sketches
