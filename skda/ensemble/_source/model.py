"""The result of the source stage, and the function that fits it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.frozen import FrozenEstimator

from ..._compose.fitting import fit_weighted_clone, predict_2d
from ..._data.domains import Sample
from ..._data.outliers import find_source_outlier_rows, mask_outliers
from ..._data.scaling import Standardizer
from ..._data.schema import ParsedTable, Schema
from ..._data.sentinels import SentinelDetector
from ..._data.tables import take_rows
from ..._numerics.resampling import assign_folds, draw_stratified_indices
from ..._persistence.graph import SerializedGraph, serialize_graph
from ..._utils.arrays import Array
from ..._utils.serialization import make_stored_record, store_as
from .._graph.expression import Expression, make_input, substitute_inputs
from .._graph.imputer import GaussianImputer
from .._graph.operations import stack_columns, stack_predictions
from .._graph.user_estimators import predict_with_estimator, rebuild_source_table
from .deduplication import find_distinct_rows, merge_replicates, split_chance_duplicates
from .derived_features import DerivedFeatures
from .duplicate_index import DuplicateIndex
from .encoder import SourceEncoder
from .ensemble import SourceEnsemble
from .labels import BoxCox
from .novelty import NoveltyDetector
from .output import SourceOutput
from .preparation import fit_preprocessing, get_subsample_slice, subsample_numeric_values
from .sites import OutOfFoldPredictions, cross_validate_by_site, estimate_site_effects
from .stats import ColumnStats

MAX_VALIDATION_ROWS = 5000
N_DONOR_ROWS = 16
ENCODER_INPUTS = [make_input(name) for name in ("numeric_values", "imputed_values", "categories")]


class SourcePredictions(NamedTuple):
    """The outputs of the source graph. With a user's estimator, the last four are None."""

    encoded: Expression
    predictions: Expression  # of shape (n_rows, n_learners, n_outputs)
    relevance_scaled_features: Expression | None  # standardised, and divided by the Gaussian process's length scales
    leaf_indices: Expression | None  # of shape (n_rows, n_trees)
    tree_predictions: Expression | None  # standardised, of shape (n_rows, n_trees, n_outputs)
    # To add to every learner's prediction, of shape (n_rows, n_outputs); None without a trend.
    trend_extrapolation: Expression | None


class LearnerFit(NamedTuple):
    """The fitted learners as graph outputs, with their weights and their out-of-sample predictions."""

    outputs: dict[str, Expression]
    weights: Array  # of shape (n_learners, n_outputs)
    within_site: OutOfFoldPredictions  # by models that were trained on other rows of the same sites
    across_sites: OutOfFoldPredictions  # by models that were trained on other sites
    estimator: Any = None
    mean_tree_nodes: float = 0.0


@make_stored_record
class SourceModel:
    """The source's learners as a graph, and the statistics of its columns and labels that later stages need."""

    schema: Schema = store_as("schema")
    sentinel_detector: SentinelDetector = store_as("sentinel_detector")
    column_stats: ColumnStats = store_as("column_stats")
    imputer: GaussianImputer = store_as("imputer")
    missing_indicator_columns: Array = store_as("missing_indicator_columns")
    known_categories: list[Array] = store_as("known_categories")  # sorted, per categorical column
    donor_categories: Array = store_as("donor_categories")  # the categories of N_DONOR_ROWS rows
    time_span: float = store_as("time_span")  # in seconds
    feature_scaler: Standardizer = store_as("feature_scaler")  # of the encoded rows
    graph: SerializedGraph = store_as("graph")  # see build_predictions
    mean_tree_nodes: float = store_as("mean_tree_nodes")
    estimator: Any = store_as("estimator")  # the user's fitted estimator, or None
    duplicate_index: DuplicateIndex = store_as("duplicate_index")
    novelty_detector: NoveltyDetector = store_as("novelty_detector")
    outputs: list[SourceOutput] = store_as("outputs")
    outlier_indices: Array = store_as("outlier_indices")  # the rows that were dropped for their labels
    outlier_labels: Array = store_as("outlier_labels")
    label_columns: Sequence[int] = store_as("label_columns", default=())  # the numeric columns that equal an output

    @classmethod
    def fit(
        cls,
        sample: Sample,
        table: ParsedTable,
        sites: Array,
        schema: Schema,
        estimator: Any,
        seed: int,
        n_jobs: int | None,
    ) -> Self:
        """Fit the user's `estimator` on ``sample.X``, or for None the built-in ensemble on the parsed `table`."""
        site_names, site_codes = np.unique(sites, return_inverse=True)
        sample = replace(sample, domain=site_codes)
        rows, weight = find_distinct_rows(table, sample)
        detector = SentinelDetector.fit(table[rows].numeric_values, y=sample.y[rows])
        table = replace(table, numeric_values=detector(table.numeric_values))
        outliers = find_source_outlier_rows(table, sample.y, rows)
        if len(outliers) or detector.detected:
            sample = replace(sample, weight=np.where(np.isin(np.arange(len(sample)), outliers), 0, sample.weight))
            rows, weight = find_distinct_rows(table, sample)
        n_distinct = len(rows)
        rows, weight = split_chance_duplicates(table, rows, weight, sample.weight)
        training_table, (learner_rng, rng) = table[rows], np.random.default_rng(seed).spawn(2)

        encoder, label_transforms, X = fit_preprocessing(training_table, schema.date_indices, sample.y[rows], weight)
        encoded = Sample(X, sample.y[rows], weight, site_codes[rows])
        scaler = Standardizer.fit(X, weight, drop_constant=True)
        replicate_groups = np.arange(len(rows))
        if len(rows) == n_distinct and len(site_names) == 1:
            merged, replicate_groups = merge_replicates(encoded, scaler)
            encoded = merged if estimator is None else encoded

        validation_indices = draw_stratified_indices(len(encoded), MAX_VALIDATION_ROWS, rng)
        if estimator is None:
            categories = training_table.categories[np.unique(replicate_groups, return_index=True)[1]]
            fit = _fit_ensemble(
                encoded, categories, encoder, validation_indices, scaler, label_transforms, learner_rng, n_jobs
            )
        else:
            if detector.detected:
                values, nan_columns = encoder.imputer(table.numeric_values), encoder.missing_indicator_columns
                sample = replace(sample, X=rebuild_source_table(sample.X, schema, schema, values, nan_columns))
            fit = _fit_user_estimator(estimator, sample, rows, encoded, replicate_groups, learner_rng)

        oof_predictions = fit.within_site.predictions if estimator is None else fit.within_site.predictions[:0]
        duplicate_index = DuplicateIndex.from_sample(encoded[validation_indices], scaler, oof_predictions, rng)
        values = subsample_numeric_values(training_table, schema.date_indices)
        inliers, subsample_sites = mask_outliers(values), site_codes[rows][get_subsample_slice(training_table)]
        return cls(
            schema=schema,
            sentinel_detector=detector,
            column_stats=ColumnStats.from_array(inliers).exclude_site_descriptors(inliers, subsample_sites),
            imputer=encoder.imputer,
            missing_indicator_columns=encoder.missing_indicator_columns,
            known_categories=[category_encoder.categories for category_encoder in encoder.category_encoders],
            donor_categories=training_table.categories[draw_stratified_indices(len(rows), N_DONOR_ROWS, rng)],
            time_span=encoder.time_span,
            feature_scaler=scaler,
            graph=serialize_graph({"encoded": encoder.encode_values(*ENCODER_INPUTS)} | fit.outputs),
            mean_tree_nodes=fit.mean_tree_nodes,
            estimator=fit.estimator,
            duplicate_index=duplicate_index,
            novelty_detector=NoveltyDetector.fit(values, duplicate_index.sketches),
            outputs=_fit_outputs(fit, scaler, site_names, rng),
            outlier_indices=outliers,
            outlier_labels=sample.y[outliers],
            label_columns=_find_label_columns(values, sample.y[rows][get_subsample_slice(training_table)]),
        )

    @property
    def label_extremes(self) -> Array:
        """The minimum and maximum label of each output, of shape (2, n_outputs)."""
        return np.hstack([[output.label_min, output.label_max] for output in self.outputs])

    @property
    def has_sites(self) -> bool:
        """Whether the source has more than one site."""
        return bool(self.outputs[0].site_models)

    @property
    def site_names(self) -> Array:
        """The sorted names of the source's sites; empty unless it has several."""
        return self.outputs[0].site_models[0].effects.site_names if self.has_sites else np.zeros(0, str)

    def build_predictions(
        self, numeric_values: Expression, imputed_values: Expression, categories: Expression, table: Expression
    ) -> SourcePredictions:
        """Return the graph's outputs for rows in the source's columns and units. A user's estimator reads `table`."""
        inputs = {
            "numeric_values": numeric_values,
            "imputed_values": imputed_values,
            "categories": categories,
            "table": table,
        }
        outputs = substitute_inputs(self.graph, inputs)
        intermediates = map(
            outputs.get, ("relevance_scaled_features", "leaf_indices", "tree_predictions", "trend_extrapolation")
        )
        return SourcePredictions(outputs["encoded"], outputs["predictions"], *intermediates)


def _find_label_columns(values: Array, y: Array) -> list[int]:
    """Return the indices of the columns of `values` that equal a non-constant output of `y`, to float32 precision."""
    is_equal = [
        np.isclose(values, labels[:, None], rtol=2e-7, atol=0).all(axis=0) & (np.ptp(labels) > 0) for labels in y.T
    ]
    return np.flatnonzero(np.any(is_equal, axis=0)).tolist()


def _fit_ensemble(
    sample: Sample,
    categories: Array,
    encoder: SourceEncoder,
    validation_indices: Array,
    scaler: Standardizer,
    label_transforms: list[BoxCox],
    rng: np.random.Generator,
    n_jobs: int | None,
) -> LearnerFit:
    """Fit the ensemble on the encoded `sample` minus its site effects, and on the features derived from its labels."""
    across_sites, effects = None, np.zeros(sample.y.shape)
    if np.ptp(sample.domain):
        across_sites, removed_fraction = cross_validate_by_site(sample, scaler, label_transforms, rng)
        effects = removed_fraction * estimate_site_effects(sample, scaler, label_transforms, rng)
    training = replace(sample, y=sample.y - effects)
    derived, oof_columns = DerivedFeatures.fit(training, categories, encoder, label_transforms, rng)
    features = encoded = encoder.encode_values(*ENCODER_INPUTS)
    if oof_columns:
        training = replace(training, X=np.column_stack([sample.X, *oof_columns]))
        features = stack_columns(encoded, *derived.build_columns(encoded, *ENCODER_INPUTS[1:]))
    ensemble, oof_predictions = SourceEnsemble.fit(training, label_transforms, validation_indices, rng, n_jobs)
    within_site = OutOfFoldPredictions(sample[validation_indices], oof_predictions, effects[validation_indices])
    outputs = {"encoded": encoded} | ensemble.build_prediction_graph(features)
    if derived.trends:
        extrapolation = derived.build_extrapolation(ENCODER_INPUTS[1], outputs["predictions"], ensemble.weights)
        outputs["trend_extrapolation"] = extrapolation
    return LearnerFit(
        outputs, ensemble.weights, within_site, across_sites or within_site, mean_tree_nodes=ensemble.mean_tree_nodes
    )


def _fit_user_estimator(
    template: Any, sample: Sample, rows: Array, encoded: Sample, replicate_groups: Array, rng: np.random.Generator
) -> LearnerFit:
    """Fit a clone of `template` on `sample`, and validate a second clone on a held-out fifth of the distinct `rows`.

    A ``FrozenEstimator`` is not fitted, and is validated on all `rows`.
    """
    if isinstance(template, FrozenEstimator):
        estimator, test = template, np.arange(len(rows))
        predicted = predict_2d(estimator, take_rows(sample.X, rows))
        predicted = predicted + np.median(encoded.y - predicted, axis=0)  # `sample` may be from the target
    else:
        is_test = assign_folds(replicate_groups.max() + 1, 5)[replicate_groups] == 0
        test, train = np.flatnonzero(is_test), replace(sample[rows[~is_test]], weight=np.ones(np.sum(~is_test)))
        estimator = fit_weighted_clone(template, sample.drop_zero_weight_rows(), rng)
        validation_model = fit_weighted_clone(template, train, rng) if len(train) > 3 else estimator
        predicted = predict_2d(validation_model, take_rows(sample.X, rows[test]))
    oof = OutOfFoldPredictions(encoded[test], predicted[:, None], np.zeros(predicted.shape))
    outputs = {"predictions": stack_predictions(predict_with_estimator(estimator, make_input("table")))}
    return LearnerFit(outputs, np.ones((1, predicted.shape[1])), oof, oof, estimator)


def _fit_outputs(
    fit: LearnerFit, scaler: Standardizer, site_names: Array, rng: np.random.Generator
) -> list[SourceOutput]:
    """Return the noise model and the site model of each output, fitted on the out-of-sample predictions of `fit`."""
    sample, outputs = fit.within_site.sample, []
    for index, weights in enumerate(fit.weights.T):
        oof_predictions = fit.within_site.predictions[:, :, index] + fit.within_site.site_effects[:, [index]]
        output = SourceOutput.fit(sample.y[:, index], oof_predictions, weights, lambda rows: scaler(sample.X[rows]))
        if np.ptp(sample.domain):
            within_site, across_sites = (
                oof.select_output(index, weights, output.label_model, scaler, site_names)
                for oof in (fit.within_site, fit.across_sites)
            )
            output = output.add_site_model(within_site, across_sites, rng)
        outputs.append(output)
    return outputs
