"""Compare the adapted model with the unadapted one and with two baselines, out of sample on the target labels."""

from typing import Self

import numpy as np

from ..._data.tables import take_rows
from ..._utils.arrays import Array, Table
from ..._utils.serialization import make_stored_record, store_as
from .._arguments import TargetData
from .._calibration.prior_mean import PriorMean
from .._calibration.transform import TargetTransform
from .._graph.inputs import ColumnMap, GraphInputs
from .._graph.operations import stack_columns
from .._source.model import SourceModel
from .._target.result import OutputFit, TargetFit

MODEL_NAMES = ("adapted", "source only", "source + offset", "target only")
METRIC_NAMES = ("rmse", "mae", "bias")


def predict_unadapted(source: SourceModel, column_map: ColumnMap, inputs: GraphInputs, bounds: Array) -> Array:
    """Return the predictions for `inputs` before any adaptation, of shape (n_rows, n_outputs).

    Those of a user's estimator are its own. Those of the built-in ensemble are clipped to `bounds`.
    """
    transform = TargetTransform.from_column_map(source, column_map)
    if source.estimator is not None:
        return inputs.map_blocks(lambda block: block.to_cache()[transform.source_predictions.predictions][:, 0])
    means = stack_columns(*(PriorMean.from_transform(transform, output).mean for output in range(len(source.outputs))))
    return inputs.map_blocks(lambda block: block.to_cache()[means]).clip(*bounds)


@make_stored_record
class Comparison:
    """The labelled target rows with their predictions before and after adapting, each of shape (n_rows, n_outputs)."""

    column_map: ColumnMap = store_as("column_map")  # matches the target's columns, and corrects none
    bounds: Array = store_as("bounds")  # of the unadapted model, of shape (2, n_outputs)
    y: Array = store_as("y")
    unadapted: Array = store_as("unadapted")
    leave_one_out: Array = store_as("leave_one_out")

    @classmethod
    def from_fit(
        cls, source: SourceModel, target: TargetData, column_map: ColumnMap, bounds: Array, fit: TargetFit
    ) -> Self:
        """Evaluate the unadapted `source` on the labelled rows of `target`."""
        unadapted, rows = target.y, target.labelled_subsample_indices
        if len(rows):
            table = None if source.estimator is None else take_rows(target.subsample, rows)
            inputs = column_map.map_parsed_table(table, target.parsed_subsample[rows], target.subsample_sites[rows])
            unadapted = predict_unadapted(source, column_map, inputs, bounds)
        return cls(column_map, bounds, target.y, unadapted, fit.loo_predictions[target.labelled_indices])

    def predict_unadapted(self, source: SourceModel, X: Table) -> Array:
        """Return `predict_unadapted` for the target table `X`."""
        return predict_unadapted(source, self.column_map, self.column_map(X), self.bounds)

    def replace_in_sample(self, y: Array, unadapted: Array, adapted: Array) -> Array:
        """Return `adapted`, with the leave-one-out prediction for each row that the model was adapted to.

        Such a row is recognised by its label `y` and its `unadapted` prediction, so the order of rows is irrelevant.
        """
        adapted = adapted.copy()
        for output, tolerance in enumerate(1e-5 * np.abs(self.unadapted).max(axis=0, initial=0)):
            for row in np.flatnonzero(np.isin(y[:, output], self.y[:, output])):
                distances = abs(self.unadapted[:, output] - unadapted[row, output])
                if len(matches := np.flatnonzero((self.y[:, output] == y[row, output]) & (distances <= tolerance))):
                    adapted[row, output] = self.leave_one_out[matches[distances[matches].argmin()], output]
        return adapted


def compute_model_residuals(
    comparison: Comparison, target: TargetData, fit: TargetFit, output: int
) -> dict[str, Array]:
    """Return, for each of MODEL_NAMES, the labels of ``fit.outputs[output]`` minus their out-of-sample predictions.

    They are NaN for a model that has too few labels.
    """
    output_fit, bounds = fit.outputs[output], (fit.model.lower_bound[output], fit.model.upper_bound[output])
    y, rows = output_fit.y, np.searchsorted(target.labelled_indices, output_fit.row_indices)
    unadapted = comparison.unadapted[rows, output]
    if len(duplicates := fit.source_duplicate_indices):  # the source model has seen these rows
        unadapted = np.where(np.isin(output_fit.row_indices, duplicates), output_fit.source_predictions, unadapted)
    weights, groups = output_fit.metric_weights, output_fit.groups
    other_sums, other_weights = (
        values.sum() - np.bincount(groups, values)[groups] for values in (weights * (y - unadapted), weights)
    )
    offsets = other_sums / np.where(other_weights > 1e-9 * weights.sum(), other_weights, np.nan)
    target_only = (y - output_fit.target_only_residuals).clip(*bounds)
    predictions = [comparison.leave_one_out[rows, output], unadapted, unadapted + offsets, target_only]
    return {name: y - predicted for name, predicted in zip(MODEL_NAMES, predictions)}


def compute_metrics(
    residuals: dict[int, dict[str, Array]], fits: dict[int, OutputFit], n_outputs: int
) -> dict[str, Array]:
    """Return the field ``metrics`` of the report, from the results of `compute_model_residuals` by output."""
    records = []
    for output, by_model in residuals.items():
        weights = fits[output].metric_weights
        errors = -np.array(list(by_model.values()))
        mse, mae, bias = np.average([errors**2, abs(errors), errors], axis=2, weights=weights)
        records.append([np.sqrt(mse), mae, np.where(abs(bias) < 1e-9 * mae, 0, bias)])
    values = np.reshape(records, (-1, len(METRIC_NAMES), len(MODEL_NAMES))).swapaxes(0, 1)
    keys = {"output": np.repeat(np.array(list(residuals), int), len(MODEL_NAMES))} if n_outputs > 1 else {}
    return keys | {"model": np.tile(MODEL_NAMES, len(residuals))} | dict(zip(METRIC_NAMES, map(np.ravel, values)))
