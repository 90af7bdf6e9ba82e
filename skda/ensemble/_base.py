"""The base class of the two-stage estimators, which runs the stages in order and stores their results."""

import warnings
from copy import copy, deepcopy
from dataclasses import replace
from inspect import currentframe
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._compose.target_routing import route_target_arguments
from .._compose.wrappers import TargetArguments
from .._data.domains import Domains
from .._data.schema import Schema
from .._data.tables import get_column_names, take_rows
from .._data.validation import check_domains, record_columns, reorder_columns, warn_if_index_reordered
from .._utils.arrays import Array, Table
from .._utils.fit_hooks import suspend_autologging
from .._utils.parameters import (
    N_JOBS,
    NONE,
    ParameterConstraint,
    draw_seed,
    make_parameter,
    make_rng,
    require_float,
    require_int,
    require_one_of,
    with_parameters,
)
from .._utils.serialization import from_dict, store_as, to_dict
from .._utils.threads import limit_blas_threads
from ..base._estimator import TransferRegressor
from ._active_learning import MAX_SELECTED_ROWS, select_rows_to_label
from ._arguments import TargetData, check_domain_column_name, find_site_column, make_subsample_slice, parse_labels
from ._calibration.calibrate import CalibrationResult, calibrate_columns
from ._calibration.column_calibration import ColumnCalibration
from ._calibration.label_likelihood import score_labels
from ._calibration.transform import TargetTransform
from ._diagnostics.check import Check, check_batch
from ._diagnostics.comparison import Comparison, compute_metrics
from ._diagnostics.error_estimation import estimate_source_errors
from ._diagnostics.input_findings import WARNING_KINDS, describe_source
from ._diagnostics.label_findings import describe_source_error
from ._diagnostics.reference import ReferenceDistribution
from ._diagnostics.report import Finding, Report
from ._diagnostics.site_summary import summarize_sites
from ._diagnostics.summary import ReportFields, summarize_target_fit
from ._graph.model import TargetModel
from ._graph.sites import fit_site_map, split_sites
from ._label_screening import check_zeros_are_labels, drop_sentinel_labels, find_label_columns
from ._source.model import SourceModel
from ._source_weighting import SourceData, estimate_source_discounts
from ._target.adaptation import CandidateFitter, build_unadapted_model, fit_target, resolve_source_bounds
from ._target.result import TargetFit


def _is_range(value: Any) -> bool:
    """Return whether `value` is a pair (low, high) with low < high, where None is unbounded."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        return False
    low, high = (default if end is None else end for end, default in zip(value, (-np.inf, np.inf)))
    return isinstance(low, Real) and isinstance(high, Real) and low < high


@with_parameters
class TwoStageRegressor(TransferRegressor):
    """A source model that is fitted once on a raw table, and corrected for each target by `adapt`."""

    label_range: Any = make_parameter(
        require_one_of("auto") | ParameterConstraint("(low, high)", _is_range) | NONE,
        """The bounds of every prediction and interval; either may be None. "auto" uses 0 as the lower bound,
        and 1 or 100 as the upper bound, where the source's labels are concentrated at such a value.""",
        default="auto",
    )
    domain_column: Any = make_parameter(
        ParameterConstraint("str or int", lambda value: isinstance(value, str | Integral)) | NONE,
        """The name or the index of the column that identifies the site of each row. It may be in ``X``, in
        ``X_target`` or in both. One model then serves all the sites.""",
        default=None,
    )
    n_jobs: int | None = make_parameter(
        N_JOBS, "The number of trees or candidate fits to run in parallel.", default=None
    )

    _requires_numeric_input = False
    _max_features = 10_000

    # Each dict is a record converted by `to_dict`, so that a saved model holds only builtin containers and arrays.
    _source_model: dict | None = store_as("source_model", init=False)  # None in a model from saved format 1
    _source_data: dict | None = store_as("source_data", init=False)  # None unless adapt needs the source rows
    _target_model: dict = store_as("target_model", init=False)
    _calibration: dict = store_as("calibration", init=False)
    _reference: dict | None = store_as("reference", init=False)  # None in a model from saved format 1 or 2
    _comparison: dict | None = store_as("comparison", init=False, default=None)  # set by adapt since format 4
    _report: dict = store_as("report", init=False)
    _seed: int = store_as("seed", init=False)
    _site_column: int | None = store_as("site_column", init=False)  # of the source table
    _output_names: list = store_as("output_names", init=False)
    _has_target: bool = store_as("has_target", init=False)
    _is_calibrated: bool = store_as("is_calibrated", init=False)  # on target labels or on standards

    __metadata_request__fit = {"target_groups": True, "standards": True, "target_sample_weight": True}

    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        *,
        X_target: Table = None,
        y_target: Any = None,
        source_domain: Any = None,
        target_groups: Any = None,
        standards: Any = None,
        target_sample_weight: Any = None,
    ) -> Self:
        """Fit the source stage and then, if there is a target, `adapt` to it in place.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_source, n_features)
            The source rows.
        y : array-like of shape (n_source,) or (n_source, n_outputs)
            Their labels.
        sample_weight : array-like of shape (n_source,), default=None
            Their weights.
        X_target, y_target, target_groups, standards, target_sample_weight : default=None
            As in `adapt`. Without them this is a plain regressor on ``X, y``.
        source_domain : array-like of shape (n_source,), default=None
            The name of each row's source, when there are several. The model then keeps the source rows.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._reset_fitted_state()
        arguments = TargetArguments(X_target, y_target, target_groups, standards, target_sample_weight)
        if arguments.has_rows:
            arguments = route_target_arguments(self, currentframe(), arguments)
        domains = check_domains(self, X, y, sample_weight, None, None, source_domain, numeric=False)
        self._check_limits(domains)
        n_outputs = domains.source.y.shape[1]
        self._y_is_1d, self._output_names = np.asarray(y).ndim == 1, get_column_names(y)
        arguments = self._resolve_target_arguments(domains, arguments)
        self._site_column = self._find_source_site_column(domains.source.X, arguments)
        X, sites = split_sites(domains.source.X, self._site_column, fit_site_map(domains.source.X, self._site_column))
        target = (
            None
            if arguments.is_empty
            else self._parse_target(arguments, Schema.from_table(X), n_outputs, np.unique(sites))
        )

        def fit_stages() -> None:
            self._fit(domains, make_rng(self.random_state))
            if target:
                self._fit_target(self._load_source_model(), target)

        self._run_fit_task(fit_stages)
        _warn_of_findings(self._report["findings"])
        self.n_outputs_ = n_outputs
        return self

    def adapt(
        self,
        X_target: Table = None,
        y_target: Any = None,
        *,
        target_groups: Any = None,
        standards: Any = None,
        target_sample_weight: Any = None,
    ) -> Self:
        """Return a new fitted estimator for this target, which shares the source stage with this one.

        It is what ``fit`` gives with the same arguments, and replaces any earlier target: for more labels,
        call it again with all of them.

        Parameters
        ----------
        X_target : {array-like, sparse matrix, DataFrame} of shape (n_target, n_target_features), default=None
            Every target row, labelled or not: unlabelled rows show changed units and sensors. A frame may
            have columns that the source lacks, and lack some. If the column names of both are positions on
            an axis, such as wavelengths, the grids may differ. None takes the rows of ``standards``.
        y_target : array-like of shape (n_target,) or (n_target, n_outputs), default=None
            The labels, with NaN where there is none.
        target_groups : array-like of shape (n_target,), default=None
            Each row's sample, session or batch. Rows of one group are not independent observations.
        standards : (table, table), default=None
            Transfer standards: the same samples, row for row, measured on the source's instrument and on the target's.
        target_sample_weight : array-like of shape (n_target,), default=None
            Proportional to the inverse of each label's noise variance. Weight 0 ignores the label. Intervals are
            for a new label of the mean weight.

        Returns
        -------
        estimator
            The model for this target.
        """
        check_is_fitted(self)
        source, adapted = self._load_source_model(), copy(self)
        arguments = TargetArguments(X_target, y_target, target_groups, standards, target_sample_weight)
        with suspend_autologging():
            adapted._fit_target(
                source, self._parse_target(arguments, source.schema, self.n_outputs_, source.site_names)
            )
        _warn_of_findings(adapted._report["findings"][len(list(describe_source(source))) :])
        return adapted

    def rows_to_label(self, X_pool: Table, n_rows: int) -> Array:
        """Return the rows whose labels would most reduce the posterior variance over the pool.

        Parameters
        ----------
        X_pool : {array-like, sparse matrix, DataFrame} of shape (n_pool, n_features)
            Unlabelled target rows. Of a large pool, 1,500 or twice ``n_rows`` are considered.
        n_rows : int
            How many to choose, at most 2,000.

        Returns
        -------
        ndarray of shape (n_rows,)
            Indices into ``X_pool``, the most useful first.
        """
        check_is_fitted(self)
        source = self._load_source_model()
        require_int(1).check("n_rows", n_rows)
        rng = np.random.default_rng(self._seed)
        if self._is_calibrated:
            (model, transform), X_pool = self._load_target_model(source), self._check_rows(X_pool, "X_pool")
        else:
            pool = TargetData.from_arguments(
                source.schema,
                self.n_outputs_,
                X_pool,
                None,
                domain_column=self.domain_column,
                source_sites=source.site_names,
            )
            calibration = calibrate_columns(source, pool, score_labels)
            model = fit_target(source, pool, calibration, None, self._make_candidate_fitter(source, pool), rng).model
            transform, X_pool = calibration.transforms[0], pool.X
        if n_rows > (max_rows := min(X_pool.shape[0], MAX_SELECTED_ROWS)):
            raise ValueError(
                f"n_rows={n_rows} is too large: X_pool has {X_pool.shape[0]} rows and the limit is "
                f"{MAX_SELECTED_ROWS}. Set n_rows <= {max_rows}."
            )
        return select_rows_to_label(model, transform, X_pool, n_rows, rng)

    def report(self) -> Report:
        """Return the differences between the domains, the changes made to the input, and the expected RMSE.

        Returns
        -------
        skda.ensemble.Report
            A ``str`` with one line per finding and a table of errors, and with fields for a program.
            Row indices start at 0.
        """
        check_is_fitted(self)
        findings, errors, sites = deepcopy([self._report[key] for key in ("findings", "errors", "sites")])
        if self._y_is_1d:
            errors, sites = errors[:, 0], {name: values.reshape(len(values)) for name, values in sites.items()}
        findings = [Finding(**fields) for fields in findings]
        metrics = deepcopy(self._report.get("metrics")) or compute_metrics({}, {}, self.n_outputs_)
        return Report.from_findings(
            findings, metrics, expected_error=errors[0], expected_error_range=errors[1:], sites=sites
        )

    def check(self, X_new: Table, y_new: Any = None) -> Check:
        """Test new rows for feature drift and outliers, and any labels of theirs against the prediction intervals.

        Without drift, the false-positive rate of ``holds`` is at most 10%, for any number of rows and columns.

        Parameters
        ----------
        X_new : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            New target rows, as for ``predict``.
        y_new : array-like of shape (n_rows,) or (n_rows, n_outputs), default=None
            Their labels, with NaN where there is none.

        Returns
        -------
        skda.ensemble.Check
            The verdict, the columns that have drifted, and the rows that are outliers.
        """
        X, source = self._check_rows(X_new, "X_new"), self._load_source_model()
        if not self._reference:
            raise ValueError(
                "check needs a reference distribution, which a model of saved format 2 lacks. Call adapt with its "
                "target again."
            )
        warn_if_index_reordered(X_new, y_new, "X_new", "y_new")
        y = parse_labels(self._reorder_outputs(y_new, "y_new"), "y_new", X.shape[0], self.n_outputs_)
        return check_batch(*self._load_target_model(source), from_dict(ReferenceDistribution, self._reference), X, y)

    def predict(self, X: Table, return_std: bool = False) -> Any:
        """Predict for rows of the target domain.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            New target rows.
        return_std : bool, default=False
            Whether to also return the predictive standard deviation of a new label, noise included.

        Returns
        -------
        mean : ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The predictions, with as many dimensions as ``y`` had in ``fit``.
        std : ndarray of the same shape
            Only if ``return_std`` is true.
        """
        if not return_std:
            return super().predict(X)
        X, model = self._check_rows(X), self._load_distribution()
        return np.unstack(self._restore_output_shape(model.map_table(model.compute_mean_and_std, X)), axis=1)

    def predict_interval(self, X: Table, coverage: float = 0.9) -> Array:
        """Return prediction intervals that contain a new label with probability ``coverage``.

        They are calibrated on the target labels, or without any on held-out source rows and on standards.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            New target rows.
        coverage : float, default=0.9
            The probability, between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, 2) or (n_rows, 2, n_outputs)
            Lower and upper ends: the two central quantiles, which need not be symmetric about the mean.
        """
        require_float(0, 1, "()").check("coverage", coverage)
        X = self._check_rows(X)
        return self._restore_output_shape(self._load_distribution().predict_interval(X, coverage))

    def predict_quantiles(self, X: Table, quantiles: Any) -> Array:
        """Return quantiles of the predictive distribution of a new label. They never cross.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            New target rows.
        quantiles : array-like of shape (n_quantiles,)
            Probabilities, each between 0 and 1, in any order.

        Returns
        -------
        ndarray of shape (n_rows, n_quantiles) or (n_rows, n_quantiles, n_outputs)
            The values that a new label is at or below with those probabilities.
        """
        if np.ndim(quantiles) != 1 or not len(quantiles):
            raise ValueError(f"quantiles must be a non-empty list, such as [0.1, 0.5, 0.9]; got {quantiles!r}.")
        for index, level in enumerate(quantiles):
            require_float(0, 1, "()").check(f"quantiles[{index}]", level)
        X = self._check_rows(X)
        return self._restore_output_shape(self._load_distribution().predict_quantiles(X, np.asarray(quantiles, float)))

    def _load_distribution(self) -> TargetModel:
        """Return the stored target model, and warn if its quantiles have no evidence from the target."""
        is_uncalibrated = self._has_target and not self._is_calibrated
        if is_uncalibrated and not (self._source_model and self._source_model["outputs"][0]["site_models"]):
            warnings.warn(
                "y_target had no label, so the intervals are calibrated on the source and may undercover on the "
                "target. Pass target labels to adapt.",
                stacklevel=3,
            )
        return from_dict(TargetModel, self._target_model)

    def _check_rows(self, X: Table, name: str = "X") -> Table:
        """Validate the argument `name`. Before `adapt`, an error for a frame also suggests calling it."""
        try:
            return super()._check_rows(X, name)
        except ValueError as error:
            if not get_column_names(X) or not self.__sklearn_is_fitted__() or self._has_target:
                raise
            raise ValueError(f"{error} If these are the columns of a new target, call adapt first.") from None

    def _predict(self, X: Table) -> Array:
        """Return the target model's predictions for the validated `X`, of shape (n_rows, n_outputs)."""
        return from_dict(TargetModel, self._target_model).predict(X)

    def _predict_before_and_after(self, X: Table, y: Array | None = None) -> tuple[Array, Array]:
        """Return the unadapted and the adapted predictions for the validated `X`, out of sample if `y` is set."""
        if self._comparison is None:
            raise ValueError(
                "estimator has not been adapted, or was saved in format 3 or earlier, so there is nothing to compare "
                "with the source model. Call adapt with its target."
            )
        comparison, adapted = from_dict(Comparison, self._comparison), self._predict(X)
        unadapted = comparison.predict_unadapted(self._load_source_model(), X)
        return unadapted, adapted if y is None else comparison.replace_in_sample(y, unadapted, adapted)

    def _resolve_target_arguments(self, domains: Domains, arguments: TargetArguments) -> TargetArguments:
        """Return the target that ``fit`` adapts to, given its source `domains` and its target `arguments`."""
        return arguments

    def _get_source_estimator(self) -> Any:
        """Return the user's estimator of the source, or None for the built-in ensemble."""
        return None

    def _needs_source_rows(self) -> bool:
        """Return whether `adapt` fits user estimators on the source table, which the model must then retain."""
        return False

    def _make_candidate_fitter(self, source: SourceModel, target: TargetData) -> CandidateFitter:
        """Return the function that fits the candidates other than the corrections."""
        return lambda transform, labelled: None

    def _set_public_attributes(self, source: SourceModel, fit: TargetFit | None) -> None:
        """Set the fitted attributes that the subclass documents. `fit` is None before `adapt`."""

    def _reorder_outputs(self, y: Any, name: str) -> Any:
        """Return the labels `y` with their columns in the order of ``y`` in ``fit``, if both are frames."""
        return reorder_columns(y, self._output_names, name) if self._output_names else y

    def _find_source_site_column(self, X: Table, arguments: TargetArguments) -> int | None:
        """Return the index of ``domain_column`` in the source `X`; None if it is absent or only in the target."""
        if self.domain_column is None:
            return None
        check_domain_column_name(self.domain_column, X)
        is_narrower = np.ndim(arguments.X) == 2 and np.shape(arguments.X)[1] > X.shape[1]
        return find_site_column(self.domain_column, X, X.shape[1] if is_narrower else None)

    def _parse_target(
        self, arguments: TargetArguments, source_schema: Schema, n_outputs: int, source_sites: Array
    ) -> TargetData:
        """Return the validated target `arguments`, or raise ValueError."""
        X, y, groups, standards, weight = arguments
        y = self._reorder_outputs(y, "y_target")
        target = TargetData.from_arguments(
            source_schema, n_outputs, X, y, groups, standards, weight, self.domain_column, source_sites
        )
        if self.domain_column is not None and self._site_column is None and target.site_column is None:
            raise ValueError(
                f"domain_column={self.domain_column!r} is a column of neither X nor X_target. Set it to the name or "
                "the index of a column of either."
            )
        return self._require_labels(target)

    def _screen_labels(self, source: SourceModel, target: TargetData) -> TargetData:
        """Return `target` without sentinel labels, or raise ValueError if its labels are unusable."""
        target = replace(target, label_columns=find_label_columns(source, target))
        target = drop_sentinel_labels(source, target)
        if isinstance(self.label_range, str):
            check_zeros_are_labels(source, target)
        return self._require_labels(target)

    def _require_labels(self, target: TargetData) -> TargetData:
        """Return `target`, or raise ValueError if this estimator needs labels or standards and it has neither."""
        if self._needs_target_labels and not len(target.y) and not target.standards:
            raise self._make_no_labels_error()
        return target

    def _load_target_model(self, source: SourceModel) -> tuple[TargetModel, TargetTransform]:
        """Return the stored target model, and the transform of its most probable calibration."""
        model, calibration = from_dict(TargetModel, self._target_model), from_dict(ColumnCalibration, self._calibration)
        return model, TargetTransform.from_calibration(source, model.column_map, calibration)

    def _load_source_model(self) -> SourceModel:
        """Return the stored result of the source stage, or raise ValueError if the model has none."""
        if self._source_model is None:
            raise ValueError(
                "adapt, rows_to_label and check need the source statistics, which a model of saved format 1 lacks. "
                "Fit it again."
            )
        return from_dict(SourceModel, self._source_model)

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit the source stage on ``domains.source``, and store the model for new source rows."""
        table, estimator, self._seed = domains.source.X, self._get_source_estimator(), draw_seed(rng)
        X, sites = split_sites(table, self._site_column, fit_site_map(table, self._site_column))
        has_several_sources = len(domains.source_names) > 1 and estimator is None
        if has_several_sources and self._site_column is None:
            sites = domains.source.domain.astype(str)
        domains = replace(domains, source=replace(domains.source, X=X))
        needs_rows, schema = self._needs_source_rows(), Schema.from_table(X)
        parsed_table = schema.parse_table(X)
        source = SourceModel.fit(domains.source, parsed_table, sites, schema, estimator, self._seed, self.n_jobs)
        self._source_model, self._source_data = to_dict(source), None
        if has_several_sources or needs_rows:
            self._source_data = to_dict(SourceData.from_domains(domains, parsed_table, sites, needs_rows))

        identity, rows = TargetTransform.from_source(source, self._site_column), np.flatnonzero(domains.source.weight)
        model = build_unadapted_model(identity, self.label_range)
        inputs = identity.column_map(take_rows(table, rows[make_subsample_slice(len(rows), table.shape[1])]))
        site_summary = {} if self._site_column is None else summarize_sites(model, table, sites, rows)
        findings = [describe_source_error(source)]
        if self.domain_column is not None and self._site_column is None:
            findings.append(Finding("no sites", f"X has no column {self.domain_column!r}, so the source is one site."))
        report = ReportFields(findings, estimate_source_errors(source), site_summary, {})
        self._store_results(model, identity, ReferenceDistribution.from_inputs(inputs, identity), report)
        self._comparison = None
        self._has_target = self._is_calibrated = False
        if estimator is None:
            self.source_contributions_ = domains.compute_source_fractions()
        self._set_public_attributes(source, None)

    def _fit_target(self, source: SourceModel, target: TargetData) -> None:
        """Run the stages after the source's on `target`, and replace the stored target model with the result."""
        target, unadapted = self._screen_labels(source, target), source
        source, calibration = self._calibrate_target(source, target)
        rng, fit_candidates = np.random.default_rng([self._seed, 1]), self._make_candidate_fitter(source, target)
        bounds, transform = resolve_source_bounds(unadapted, self.label_range), calibration.transforms[0]
        with limit_blas_threads():
            fit = fit_target(source, target, calibration, self.label_range, fit_candidates, rng)
            comparison = Comparison.from_fit(unadapted, target, calibration.uncorrected_map, bounds, fit)
            reference = ReferenceDistribution.from_inputs(calibration.inputs, transform, calibration.held_out_standards)
            report = summarize_target_fit(source, target, calibration, fit, comparison)
        self._store_results(fit.model, transform, reference, report)
        self._comparison = to_dict(comparison)
        self._has_target, self._is_calibrated = True, bool(fit.outputs or target.standards)
        record_columns(self, get_column_names(target.X) if target.schema.has_names else [], target.X.shape[1])
        self.loo_predictions_ = fit.loo_predictions[:, 0] if self._y_is_1d else fit.loo_predictions
        self._set_public_attributes(source, fit)

    def _calibrate_target(self, source: SourceModel, target: TargetData) -> tuple[SourceModel, CalibrationResult]:
        """Return the source model and the result of `calibrate_columns` for `target`.

        With stored source data and no user estimator, also set ``source_contributions_``, and refit the source model
        if any source domain is down-weighted.
        """
        if source.estimator is None and not self._needs_source_rows():  # only user estimators read the table itself
            target = replace(target, subsample=None)
        calibrate = limit_blas_threads()(calibrate_columns)
        calibration = calibrate(source, target, score_labels)
        if not self._source_data or source.estimator is not None:
            return source, calibration
        data = from_dict(SourceData, self._source_data)
        discounts = estimate_source_discounts(source, data, target, calibration, self._seed)
        self.source_contributions_ = data.to_domains(source, discounts).compute_source_fractions()
        if (discounts == 1).all():
            return source, calibration
        source = data.refit_source(source, discounts, self._seed, self.n_jobs)
        return source, calibrate(source, target, score_labels)  # the refitted source has other column statistics

    def _store_results(
        self, model: TargetModel, transform: TargetTransform, reference: ReferenceDistribution, report: ReportFields
    ) -> None:
        """Store `model` and its calibration, the `reference` for `check`, and the fields of the `report`."""
        self._target_model, self._calibration = to_dict(model), to_dict(transform.calibration)
        self._reference, findings = to_dict(reference), [*describe_source(transform.source), *report.findings]
        self._report = {
            "findings": list(map(vars, findings)),
            "errors": report.errors,
            "sites": report.sites,
            "metrics": report.metrics,
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _warn_of_findings(findings: list[dict[str, Any]]) -> None:
    """Issue one warning with the texts of the `findings` whose kind is in WARNING_KINDS."""
    if texts := [finding["text"] for finding in findings if finding["kind"] in WARNING_KINDS]:
        warnings.warn(" ".join([*texts, "See report()."]), stacklevel=3)
