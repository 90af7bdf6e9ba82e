"""The expressions that carry target rows through one column calibration and into the source's learners."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..._data.scaling import Standardizer
from ..._utils.arrays import Array, Table
from ..._utils.serialization import to_dict
from .._graph.expression import EvaluationCache, Expression
from .._graph.inputs import INPUTS, ColumnMap, GraphInputs
from .._graph.operations import apply_standardizer, fill_nan
from .._graph.sites import build_site_map
from .._graph.user_estimators import to_source_table
from .._source.model import SourceModel, SourcePredictions
from .column_calibration import ColumnCalibration


@dataclass(frozen=True, eq=False)
class TargetTransform:
    """One calibration of the target's columns, with the expressions of `INPUTS` that follow from it."""

    source: SourceModel
    column_map: ColumnMap
    calibration: ColumnCalibration
    imputed_values: Expression  # the calibrated numeric values
    table: Expression  # the calibrated rows, in the container that a user's estimator takes
    source_predictions: SourcePredictions
    feature_scaler: Standardizer  # of the encoded rows
    last_time: float = 0.0  # replaces a missing date

    @classmethod
    def from_calibration(cls, source: SourceModel, column_map: ColumnMap, calibration: ColumnCalibration) -> Self:
        """Build the expressions, with imputation around the target's mean and with the source's feature scaler."""
        imputer, indicator_columns = calibration.adapt_imputer(source.imputer), source.missing_indicator_columns
        calibrated = calibration(INPUTS.numeric_values)
        imputed = imputer(calibrated, INPUTS.perturbation_signs)
        # A user's source estimator gets every NaN. Candidates, and perturbed rows, get them only where the source had.
        nan_columns = indicator_columns if source.estimator is None else np.arange(len(imputer.mean))
        schemas = [to_dict(column_map.schema), to_dict(source.schema)]
        table = to_source_table(
            INPUTS.table, INPUTS.raw_values, imputed, INPUTS.perturbation_signs, schemas, nan_columns, indicator_columns
        )
        predictions = source.build_predictions(calibrated, imputed, INPUTS.categories, table)
        return cls(source, column_map, calibration, imputed, table, predictions, source.feature_scaler)

    @classmethod
    def from_source(cls, source: SourceModel, site_column: int | None = None) -> Self:
        """Return the identity transform, for tables that have the columns and the units of `source`."""
        column_map = ColumnMap.from_source(source.schema, source.sentinel_detector, site_column)
        column_map = replace(column_map, site_map=build_site_map(source.site_names))
        return cls.from_column_map(source, column_map)

    @classmethod
    def from_column_map(cls, source: SourceModel, column_map: ColumnMap) -> Self:
        """Return the transform that calibrates no column, and imputes around the source's mean."""
        return cls.from_calibration(source, column_map, ColumnCalibration.make_identity(source.imputer.mean))

    def fit_scaling(self, inputs: GraphInputs) -> Self:
        """Return a copy that centres features on the target rows `inputs`, and scales them by both domains' std."""
        encoded = inputs.to_cache()[self.source_predictions.encoded]
        target, source = Standardizer.fit(encoded), self.source.feature_scaler
        scale = target.scale.copy()
        scale[source.columns] = np.hypot(scale[source.columns], source.scale)
        columns = np.flatnonzero(scale) if scale.any() else source.columns
        scaler = Standardizer(target.mean[columns], scale[columns], columns)
        return replace(
            self,
            feature_scaler=scaler,
            last_time=np.nan_to_num(np.fmax.reduce(inputs.timestamps.ravel(), initial=np.nan)),
        )

    def transform_table(self, X: Table) -> Table:
        """Return the target table `X`, calibrated, in the container that a user's estimator takes."""
        return self.column_map(X).to_cache()[self.table]

    @cached_property
    def features(self) -> Expression:
        """The encoded rows, standardised by `feature_scaler`."""
        return apply_standardizer(self.source_predictions.encoded, self.feature_scaler)

    @cached_property
    def source_scaled_features(self) -> Expression:
        """The encoded rows, standardised by the source's scaler."""
        return apply_standardizer(self.source_predictions.encoded, self.source.feature_scaler)

    @cached_property
    def timestamps(self) -> Expression:
        """The time of each row in seconds, with `last_time` for a missing one."""
        return fill_nan(INPUTS.timestamps, self.last_time)

    @cached_property
    def target_only_values(self) -> Expression:
        """The standardised target-only columns, with 0 for a missing value."""
        return fill_nan(INPUTS.target_only_values, 0.0)

    def find_new_missing_columns(self, cache: EvaluationCache) -> Array:
        """Return the columns that are partly missing in `cache` and complete in the source. Target-only ones count."""
        is_missing = np.isnan(np.hstack([cache[INPUTS.numeric_values], cache[INPUTS.target_only_values]]))
        columns = np.flatnonzero(is_missing.any(axis=0) & ~is_missing.all(axis=0))
        return np.setdiff1d(columns, self.source.missing_indicator_columns)
