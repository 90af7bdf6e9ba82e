"""The fitted model of one target domain, which holds only what prediction needs."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..._data.tables import take_rows
from ..._persistence.graph import SerializedGraph, serialize_graph
from ..._utils.arrays import Array, Table, make_block_slices
from ..._utils.serialization import make_stored_record, store_as
from .expression import Expression, evaluate_graph
from .inputs import BLOCK_ROWS, INPUT_NAMES, ColumnMap, GraphInputs
from .intervals import IntervalScale
from .operations import clip_values, encode_categories, stack_columns, stack_predictions
from .quantiles import INTEGRATION_WEIGHTS, INTEGRATION_Z_SCORES, interpolate_offsets

MAX_Z_SCORE = 10_000  # a standardised feature beyond this causes a warning


class OutputExpressions(NamedTuple):
    """The predictive distribution of one output."""

    mean: Expression
    quantile_offsets: Expression  # from the mean, at QUANTILE_Z_SCORES
    n_residuals: int  # the number of independent out-of-sample residuals that the quantiles rest on
    lower_bound: float
    upper_bound: float
    source_mean: Expression  # the prediction for the source's average site, in the target's label units
    # For rows_to_label: the posterior covariance between rows, and their noise variances.
    covariance: tuple[Expression, Expression] | None = None


@make_stored_record
class ImputationPerturbations:
    """Alternative values for missing entries and unseen categories. Intervals widen by the spread that they cause."""

    # Of shape (n_perturbations, n_numeric_columns): ±1, or 0 where the residuals already reflect missing values.
    perturbation_signs: Array = store_as("perturbation_signs")
    donor_categories: Array = store_as("donor_categories")  # of shape (n_perturbations, n_categorical_columns)
    known_categories: list[Array] = store_as("known_categories")  # sorted, per column; these are not replaced


@make_stored_record
class TargetModel:
    """A column map, a prediction graph, and the interval parameters of each output. See `build_target_model`."""

    column_map: ColumnMap = store_as("column_map")
    graph: SerializedGraph = store_as("graph")
    lower_bound: Array = store_as("lower_bound")
    upper_bound: Array = store_as("upper_bound")
    perturbations: ImputationPerturbations = store_as("perturbations")
    residual_counts: Array | None = store_as("residual_counts", default=None)  # see `OutputExpressions.n_residuals`
    # Instead, a graph from saved format 3 or earlier has the output "std", which these turn into symmetric intervals.
    interval_scales: list[IntervalScale] = store_as("interval_scales", default_factory=list)

    @property
    def n_outputs(self) -> int:
        """The number of outputs."""
        return len(self.lower_bound)

    def get_residual_count(self, output: int) -> float:
        """Return the number of independent out-of-sample residuals that the intervals of `output` rest on."""
        if self.residual_counts is None:
            return self.interval_scales[output].degrees_of_freedom
        return self.residual_counts[output]

    def evaluate_outputs(self, inputs: GraphInputs, *output_names: str) -> list[Array]:
        """Return the graph outputs `output_names` for the rows `inputs`."""
        return evaluate_graph(self.graph, dict(zip(INPUT_NAMES, inputs)), output_names)

    def map_table(self, function: Callable[[GraphInputs], Array], X: Table) -> Array:
        """Return ``function(self.column_map(X))``, computed in blocks so that a sparse `X` is never all dense."""
        if X.shape[0] <= BLOCK_ROWS:
            return function(self.column_map(X))
        blocks = make_block_slices(X.shape[0], X.shape[1], min_rows=BLOCK_ROWS)
        return np.concatenate([self.column_map(take_rows(X, block)).map_blocks(function) for block in blocks])

    def predict(self, X: Table) -> Array:
        """Return the predictive means for `X`, of shape (n_rows, n_outputs)."""
        return self.map_table(lambda inputs: self._evaluate_with_range_check(inputs, "mean")[0], X)

    def predict_quantiles(self, X: Table, levels: Array) -> Array:
        """Return the predictive quantiles at `levels` for `X`, of shape (n_rows, n_levels, n_outputs)."""
        return self.map_table(lambda inputs: self.compute_quantiles(inputs, ndtri(levels))[1], X)

    def predict_interval(self, X: Table, coverage: float) -> Array:
        """Return the central intervals of probability `coverage` for `X`, of shape (n_rows, 2, n_outputs)."""
        return self.predict_quantiles(X, np.array([1 - coverage, 1 + coverage]) / 2)

    def compute_mean_and_std(self, inputs: GraphInputs) -> Array:
        """Return the mean and a new label's root mean square deviation from it, of shape (n_rows, 2, n_outputs)."""
        mean, quantiles = self.compute_quantiles(inputs, INTEGRATION_Z_SCORES)
        return np.stack([mean, np.sqrt(INTEGRATION_WEIGHTS @ (quantiles - mean[:, None]) ** 2)], axis=1)

    def compute_quantiles(self, inputs: GraphInputs, z_scores: Array) -> tuple[Array, Array]:
        """Return the mean, and the quantiles at the levels whose standard normal quantiles are `z_scores`."""
        if self.interval_scales:
            mean, std = self._evaluate_with_range_check(inputs, "mean", "std")
            factors = [[scale(round(2 * ndtr(abs(z)) - 1, 14)) for scale in self.interval_scales] for z in z_scores]
            median, distances = mean[:, None], std[:, None] * factors
        else:
            mean, centre, offsets = self._evaluate_with_range_check(
                inputs, "mean", "unclipped_mean", "quantile_offsets"
            )
            offsets = interpolate_offsets(offsets, np.append(0, z_scores)).mT
            median, distances = centre[:, None] + offsets[:, :1], offsets[:, 1:] - offsets[:, :1]
        distances = np.hypot(distances, z_scores[:, None] * self._estimate_imputation_std(inputs)[:, None])
        return mean, np.clip(median + np.sign(z_scores)[:, None] * distances, self.lower_bound, self.upper_bound)

    def _evaluate_with_range_check(self, inputs: GraphInputs, *output_names: str) -> list[Array]:
        """Return the graph outputs `output_names`, and warn if a standardised feature exceeds MAX_Z_SCORE."""
        self.column_map.warn_of_new_sentinels(inputs)
        features, *values = self.evaluate_outputs(inputs, "features", *output_names)
        if abs(features).max() > MAX_Z_SCORE:
            warnings.warn(
                f"X has values over {MAX_Z_SCORE:,} standard deviations from the mean seen in fit. Check its units.",
                stacklevel=2,
            )
        return values

    def _estimate_imputation_std(self, inputs: GraphInputs) -> Array:
        """Return the std of the mean over the perturbations, of shape (n_rows, n_outputs); 0 for a complete row."""
        all_signs, n_source_columns = self.perturbations.perturbation_signs, inputs.numeric_values.shape[1]
        is_unseen = np.zeros(inputs.categories.shape, bool)
        for column, known in enumerate(self.perturbations.known_categories):
            is_unseen[:, column] = encode_categories(inputs.categories[:, column], known) < 0
        is_missing = np.isnan(np.hstack([inputs.numeric_values, inputs.target_only_values])) & (all_signs[0] != 0)
        rows = np.flatnonzero(is_missing.any(axis=1) | is_unseen.any(axis=1))
        std = np.zeros((len(is_missing), self.n_outputs))
        if len(rows):
            subset, predictions = inputs.take_rows(rows), []
            target_only = subset.target_only_values
            for signs, donor in zip(all_signs, self.perturbations.donor_categories):
                perturbed = subset._replace(
                    categories=np.where(is_unseen[rows], donor, subset.categories),
                    target_only_values=np.where(np.isnan(target_only), signs[n_source_columns:], target_only),
                    perturbation_signs=signs[:n_source_columns],
                )
                predictions += self.evaluate_outputs(perturbed, "mean")
            std[rows] = np.std(predictions, axis=0)
        return std


def build_target_model(
    column_map: ColumnMap,
    features: Expression,
    outputs: Sequence[OutputExpressions],
    perturbations: ImputationPerturbations,
) -> TargetModel:
    """Serialize the expressions of all `outputs` into one model. The standardised `features` serve the range check."""
    lower_bound, upper_bound = np.array([(output.lower_bound, output.upper_bound) for output in outputs]).T
    unclipped_mean = stack_columns(*(output.mean for output in outputs))
    expressions = {
        "features": features,
        "mean": clip_values(unclipped_mean, lower_bound, upper_bound),
        "unclipped_mean": unclipped_mean,
        "quantile_offsets": stack_predictions(*(output.quantile_offsets for output in outputs)),
    }
    if column_map.site_column is not None:
        expressions["source_mean"] = stack_columns(*(output.source_mean for output in outputs))
    for index, output in enumerate(outputs):
        if output.covariance:
            expressions[f"covariance {index}"], expressions[f"noise_variance {index}"] = output.covariance
    residual_counts = np.array([output.n_residuals for output in outputs])
    graph = serialize_graph(expressions)
    return TargetModel(column_map, graph, lower_bound, upper_bound, perturbations, residual_counts)
