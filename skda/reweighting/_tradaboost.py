"""Two-stage and one-stage TrAdaBoost.R2."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from sklearn.model_selection import check_cv
from sklearn.utils.parallel import Parallel, delayed

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import TARGET, Domains, Sample
from .._numerics.resampling import make_fold_splits
from .._utils.arrays import Array, Table
from .._utils.parameters import BOOLEAN, N_JOBS, ParameterConstraint, make_parameter, require_int, with_parameters
from .._utils.public import register_public
from ..base._meta import MetaRegressor
from ..base._ridge import AutoRidge
from ..base._weights import SourceWeightsMixin

FitFunction = Callable[[Sample], Any]  # returns a new regressor, fitted on the weighted sample
Ensemble = tuple[list[Any], Array]  # fitted regressors and their weights


def compute_relative_errors(model: Any, sample: Sample) -> Array:
    """Return the absolute residual of `model` on each row of `sample`, divided by the largest, in [0, 1].

    Residuals are averaged over outputs, each divided by its range. The largest is over rows of positive weight.
    """
    label_ranges = np.ptp(sample.y, axis=0)
    absolute_residuals = abs(predict_2d(model, sample.X) - sample.y)
    errors = (absolute_residuals / np.where(label_ranges > 0, label_ranges, 1)).mean(axis=1)
    max_error = errors[sample.weight > 0].max()
    return np.minimum(errors / max_error, 1) if max_error > 1e-12 else np.zeros(len(errors))


def predict_weighted_median(ensemble: Ensemble, X: Table) -> Array:
    """Return the weighted median of the predictions of `ensemble` for `X`, of shape (n_rows, n_outputs)."""
    models, model_weights = ensemble
    predictions = np.stack([predict_2d(model, X) for model in models])
    order = predictions.argsort(axis=0)
    median_ranks = (np.cumsum(model_weights[order], axis=0) >= model_weights.sum() / 2).argmax(axis=0)
    return np.take_along_axis(predictions, np.take_along_axis(order, median_ranks[None], 0), 0)[0]


def fit_boosted_ensemble(
    fit_model: FitFunction, sample: Sample, n_rounds: int, source_beta: float | None = None
) -> tuple[Ensemble, Array]:
    """Run up to `n_rounds` of AdaBoost.R2 on `sample`, and return the ensemble and the final row weights.

    If `source_beta` is None, only the target rows are reweighted, at a constant total. Otherwise the loss is computed
    on the target rows only, and each round multiplies a source weight by source_beta ** relative_error.
    """
    is_target, weights = sample.domain == TARGET, sample.weight
    is_in_loss = np.ones(len(sample), bool) if source_beta is None else is_target
    models: list[Any] = []
    model_weights = []
    for _ in range(n_rounds):
        model = fit_model(replace(sample, weight=weights / weights.mean()))
        errors = compute_relative_errors(model, sample)
        loss = np.average(errors[is_in_loss], weights=weights[is_in_loss])
        if loss <= 0 or (loss >= 0.5 and not models and source_beta is None):
            return ([model], np.ones(1)), weights  # an exact fit, or a first model that is too weak to boost
        if loss >= 0.5 and source_beta is None:
            break
        beta = min(loss, 0.499) / (1 - min(loss, 0.499))
        models.append(model)
        model_weights.append(-np.log(beta))
        if source_beta is None:
            target_weights = weights[is_target] * beta ** (1 - errors[is_target])
            weights = weights.copy()
            weights[is_target] = target_weights * weights[is_target].sum() / target_weights.sum()
        else:
            weights = weights * np.where(is_target, beta**-errors, source_beta**errors)
            weights /= weights.mean()
    return (models, np.array(model_weights)), weights


def downweight_source_rows(weights: Array, errors: Array, is_target: Array, target_fraction: float) -> Array:
    """Return `weights` with the source rows multiplied by β ** `errors`, normalised to sum to 1.

    β is solved so that the rows in the mask `is_target` have `target_fraction` of the total weight.
    """
    new_weights = np.where(is_target, target_fraction * weights / weights[is_target].sum(), 0)
    is_active_source = ~is_target & (weights > 0)
    if target_fraction < 1 and is_active_source.any():
        log_weights, source_errors = np.log(weights[is_active_source]), errors[is_active_source]
        log_required_total = np.log(weights[is_target].sum() * (1 - target_fraction) / target_fraction)

        def compute_log_excess(decay_rate: float) -> float:
            """Return log(total source weight / required total) for β = exp(-decay_rate)."""
            return float(logsumexp(log_weights - decay_rate * source_errors) - log_required_total)

        decay_rate: float
        if compute_log_excess(0) <= 0:
            decay_rate = 0
        elif compute_log_excess(1e4) >= 0:
            decay_rate = 1e4  # the rows with error 0 exceed the required total for any β; the softmax rescales them
        else:
            decay_rate = brentq(compute_log_excess, 0, 1e4)
        new_weights[is_active_source] = (1 - target_fraction) * softmax(log_weights - decay_rate * source_errors)
    return new_weights


@register_public("skda")
@with_parameters
class TrAdaBoostR2Regressor(SourceWeightsMixin, MetaRegressor):
    """TrAdaBoost.R2: boosting that down-weights the source rows with large residuals.

    Each stage gives the target a larger fraction of the weight and boosts on it. The stage with the lowest
    cross-validated target error is selected. The default ``estimator`` is `~skda.base.AutoRidge`.

    Attributes
    ----------
    estimators_ : list of regressors
        The regressors of the selected stage, whose weighted median is the prediction.
    estimator_weights_ : ndarray
        The weight of each regressor in that median.
    stage_errors_ : ndarray of shape (n_stages,)
        The cross-validated mean squared error of each stage. Set only with ``two_stage=True`` and at least
        two target labels.
    source_weights_ : ndarray of shape (n_source,)
        The source weights of the selected stage, with mean 1. If that is the last stage, whose source weights are 0,
        they are those of the previous stage.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.

    References
    ----------
    Pardoe and Stone, "Boosting for Regression Transfer", 2010.

    Examples
    --------
    >>> from skda import TrAdaBoostR2Regressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = TrAdaBoostR2Regressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.stage_errors_.shape
    (10,)
    """

    two_stage: bool = make_parameter(
        BOOLEAN,
        "Whether to run the two-stage algorithm. False boosts once, and shrinks the source weights in every round.",
        default=True,
    )
    n_estimators: int = make_parameter(require_int(1), "The maximum number of boosting rounds.", default=5)
    n_stages: int = make_parameter(
        require_int(2),
        "The number of stages, over which the target's fraction of the weight increases from its pooled value to 1.",
        default=10,
    )
    cv: Any = make_parameter(
        require_int(2)
        | ParameterConstraint(
            "splitter", lambda value: not isinstance(value, str) and (hasattr(value, "split") or np.iterable(value))
        ),
        "The number of folds of the labelled target rows used to score a stage, or a splitter of those rows.",
        default=5,
    )
    n_jobs: int | None = make_parameter(N_JOBS, "The number of folds fitted in parallel.", default=None)

    _needs_target_labels = True

    def _make_default_estimator(self) -> Any:
        """Return the regressor to use when `estimator` is None."""
        return AutoRidge()

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit the boosted ensemble on the labelled rows of `domains`, or one regressor without target labels."""
        sample, n_source = domains.pool_labelled(), len(domains.source)
        seed = rng.integers(2**31)
        estimator = self._get_base_estimator()

        def fit_model(sample: Sample) -> Any:
            return fit_weighted_clone(estimator, sample, np.random.default_rng(seed))

        if not len(domains.target):
            ensemble, weights = ([fit_weighted_clone(estimator, sample, rng)], np.ones(1)), sample.weight
        elif self.two_stage:
            ensemble, weights = self._fit_two_stage(fit_model, sample)
        else:
            source_beta = 1 / (1 + np.sqrt(2 * np.log(n_source) / self.n_estimators))
            (models, model_weights), weights = fit_boosted_ensemble(fit_model, sample, self.n_estimators, source_beta)
            ensemble = models[len(models) // 2 :], model_weights[len(models) // 2 :]
        self.estimators_, self.estimator_weights_ = ensemble
        self._set_source_weights(weights[:n_source], np.ones(n_source))

    def _fit_two_stage(self, fit_model: FitFunction, sample: Sample) -> tuple[Ensemble, Array]:
        """Return the ensemble and the row weights of the stage with the lowest cross-validated target error.

        Sets `stage_errors_` if `sample` has at least 2 target rows. The last stage has source weights of 0, so it
        returns the row weights of the previous stage.
        """
        is_target = sample.domain == TARGET
        target_indices = np.flatnonzero(is_target)
        stage_weights = [sample.weight / sample.weight.sum()]
        for target_fraction in np.linspace(stage_weights[0][target_indices].sum(), 1, self.n_stages)[1:]:
            model = fit_model(replace(sample, weight=stage_weights[-1] * len(sample)))
            errors = compute_relative_errors(model, sample)
            stage_weights.append(downweight_source_rows(stage_weights[-1], errors, is_target, target_fraction))
        best_stage = 0
        if len(target_indices) > 1:
            test_folds = [target_indices[test] for _, test in self._make_cv_splits(sample.y[target_indices])]
            fold_errors = Parallel(self.n_jobs)(
                delayed(_compute_held_out_error)(fit_model, replace(sample, weight=weights), fold, self.n_estimators)
                for weights in stage_weights
                for fold in test_folds
            )
            self.stage_errors_ = np.reshape(fold_errors, (self.n_stages, -1)).sum(axis=1) / sum(map(len, test_folds))
            best_stage = int(self.stage_errors_.argmin())
        training_sample = replace(sample, weight=stage_weights[best_stage]).drop_zero_weight_rows()
        ensemble, _ = fit_boosted_ensemble(fit_model, training_sample, self.n_estimators)
        return ensemble, stage_weights[min(best_stage, self.n_stages - 2)]

    def _make_cv_splits(self, y: Array) -> list[tuple[Array, Array]]:
        """Return the (train, test) indices into the target labels `y`. An integer `cv` stratifies the folds by `y`."""
        if isinstance(self.cv, Integral):
            return make_fold_splits(np.lexsort(y.T), int(self.cv))
        return list(check_cv(self.cv).split(y))

    def _predict(self, X: Table) -> Array:
        """Return the weighted median of the predictions of `estimators_` for `X`, of shape (n_rows, n_outputs)."""
        return predict_weighted_median((self.estimators_, self.estimator_weights_), X)


def _compute_held_out_error(fit_model: FitFunction, sample: Sample, test_indices: Array, n_rounds: int) -> float:
    """Boost on `sample` without the target rows `test_indices`, and return the sum of squared errors on those rows.

    The other target rows are rescaled to keep the target's total weight. Errors are averaged over outputs.
    """
    is_target, weights = sample.domain == TARGET, sample.weight.copy()
    weights[test_indices] = 0
    weights[is_target] *= sample.weight[is_target].sum() / weights[is_target].sum()
    ensemble, _ = fit_boosted_ensemble(fit_model, replace(sample, weight=weights).drop_zero_weight_rows(), n_rounds)
    test_sample = sample[test_indices]
    return float(((predict_weighted_median(ensemble, test_sample.X) - test_sample.y) ** 2).mean(axis=1).sum())
