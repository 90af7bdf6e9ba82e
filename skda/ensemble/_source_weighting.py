"""Down-weight the sources in ``source_domain`` that predict the target's labels badly."""

from copy import deepcopy
from dataclasses import replace
from typing import Self

import numpy as np

from .._data.domains import Domains, Sample
from .._data.scaling import ScaledRows, Standardizer
from .._data.schema import ParsedTable
from .._numerics.resampling import draw_stratified_indices
from .._numerics.robust import compute_winsorized_rms
from .._utils.arrays import Array, Table
from .._utils.serialization import make_stored_record, store_as
from ._arguments import TargetData
from ._calibration.calibrate import CalibrationResult
from ._calibration.label_likelihood import fit_label_map
from ._calibration.transform import TargetTransform
from ._source.ensemble import FittedLearner
from ._source.forest import ExtraTreesLearner
from ._source.labels import BoxCox
from ._source.learners import RidgeLearner, TrainingData
from ._source.model import SourceModel
from ._source.output import SourceOutput

MAX_ROWS = 1000  # of each source and of the labelled target, for the comparison


@make_stored_record
class SourceData:
    """The source rows, which a model retains if ``adapt`` may have to fit on them."""

    X: Table = store_as("X")  # the user's table if the user's candidates need it, or else None
    parsed_table: ParsedTable = store_as("parsed_table")
    sites: Array = store_as("sites")
    y: Array = store_as("y")
    sample_weight: Array = store_as("sample_weight")
    domain_codes: Array = store_as("domain_codes")  # from 1
    source_names: list = store_as("source_names")

    @classmethod
    def from_domains(cls, domains: Domains, parsed_table: ParsedTable, sites: Array, retain_table: bool) -> Self:
        """Return a deep copy of the source of `domains`, so that later changes to the user's data have no effect."""
        sample = domains.source
        X = sample.X if retain_table else None
        return deepcopy(cls(X, parsed_table, sites, sample.y, sample.weight, sample.domain, domains.source_names))

    def to_domains(self, source: SourceModel, discounts: Array | None = None) -> Domains:
        """Return the rows without a target, with each source's weight times its discount and 0 for label outliers."""
        weight = self.sample_weight if discounts is None else self.sample_weight * discounts[self.domain_codes - 1]
        weight = np.where(np.isin(np.arange(len(self.y)), source.outlier_indices), 0, weight)
        sample = Sample(
            self.parsed_table.numeric_values if self.X is None else self.X, self.y, weight, self.domain_codes
        )
        return Domains(sample, sample[:0], sample[:0].X, self.source_names)

    def refit_source(self, source: SourceModel, discounts: Array, seed: int, n_jobs: int | None) -> SourceModel:
        """Return `source` fitted again, with the weight of each source multiplied by its entry of `discounts`."""
        sample = self.to_domains(source, discounts).source
        refitted = SourceModel.fit(sample, self.parsed_table, self.sites, source.schema, None, seed, n_jobs)
        return replace(refitted, outlier_indices=source.outlier_indices, outlier_labels=source.outlier_labels)


def estimate_source_discounts(
    source: SourceModel, data: SourceData, target: TargetData, calibration: CalibrationResult, seed: int
) -> Array:
    """Return a factor in [0, 1] for each source of `data`, from the error on `target` of a model of it alone.

    The factor stays 1 unless that error is significantly above the best source's. It needs 3 complete labels.
    """
    rows = np.flatnonzero(~np.isnan(target.y).any(axis=1))
    if len(data.source_names) < 2 or len(rows) < 3:
        return np.ones(len(data.source_names))
    rng, identity = np.random.default_rng(seed), TargetTransform.from_source(source)
    rows = rows[draw_stratified_indices(len(rows), MAX_ROWS, rng)]
    target_inputs = calibration.inputs.take_rows(target.labelled_subsample_indices[rows])
    X_target = target_inputs.to_cache()[calibration.transforms[0].source_predictions.encoded]
    X = identity.column_map.map_parsed_table(None, data.parsed_table).to_cache()[identity.source_predictions.encoded]
    sample, log_mse = (
        replace(data.to_domains(source).source, X=X).to_canonical(),
        np.full(len(data.source_names), np.nan),
    )
    for code in np.unique(sample.domain):
        indices = np.flatnonzero(sample.domain == code)
        subsample = sample[indices[draw_stratified_indices(len(indices), MAX_ROWS, rng)]]
        log_mse[code - 1] = _estimate_log_mse(subsample, X_target, target.y[rows], rng)
    # Half the log-likelihood ratio to the best source, counting at most 30 labels, with a tolerance of 2 nats.
    discounts = np.exp(np.fmin(0, 2 - min(len(rows), 30) / 4 * (log_mse - np.nanmin(log_mse))))
    return np.where(discounts < 0.05, 0, discounts)


def _estimate_log_mse(sample: Sample, X_target: Array, y_target: Array, rng: np.random.Generator) -> float:
    """Return the lowest log MSE on the target rows of ridge, extra trees and their mean, all fitted on `sample`."""
    scaler = Standardizer.fit_kurtosis_adjusted(sample.X, sample.weight)
    data = TrainingData(ScaledRows(sample.X, sample.weight, scaler), sample.y, np.arange(len(sample)))
    identities = [BoxCox()] * y_target.shape[1]
    fits = [
        FittedLearner.fit(learner_class, data, identities, rng) for learner_class in (RidgeLearner, ExtraTreesLearner)
    ]
    ridge, trees = (
        learner.to_label_units(learner.model.build_prediction_graph(X_target, scaler(X_target))[0])
        for learner, _ in fits
    )
    outputs = [
        SourceOutput.fit(y, oof_predictions, np.full(2, 0.5), data.rows.__getitem__)
        for y, oof_predictions in zip(sample.y.T, np.stack([predicted for _, predicted in fits]).T)
    ]
    errors = np.array(
        [
            list(map(_compute_affine_rmse, y_target.T, predicted.T, outputs))
            for predicted in (ridge, trees, (ridge + trees) / 2)
        ]
    )
    return 2 * np.log(errors + 1e-300).mean(axis=1).min()


def _compute_affine_rmse(y: Array, predicted: Array, output: SourceOutput) -> Array:
    """Return the robust RMSE of `predicted` for `y`, after fitting an offset and any change of label units."""
    label_map = fit_label_map(y, predicted, output)
    return compute_winsorized_rms(y - label_map.factor * predicted - label_map.offset)
