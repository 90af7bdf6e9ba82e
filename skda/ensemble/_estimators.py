"""The public two-stage estimators."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags

from .._compose.transfer import to_named_estimators
from .._compose.wrappers import TargetArguments
from .._data.domains import Domains
from .._data.validation import check_groups, check_weights
from .._utils.parameters import BOOLEAN, NONE, REGRESSOR, ParameterConstraint, make_parameter, with_parameters
from .._utils.public import register_public
from .._utils.serialization import from_dict
from ._arguments import TargetData
from ._base import TwoStageRegressor
from ._source.model import SourceModel
from ._source_weighting import SourceData
from ._target.adaptation import CandidateFitter
from ._target.output_fit import CANDIDATE_NAMES
from ._target.result import TargetFit
from ._target.user_estimators import fit_user_candidates


@register_public("skda")
@with_parameters
class AutoTransferRegressor(TwoStageRegressor):
    """The recommended default: a mixture of candidates, which a trained network weights from the target labels.

    The candidates are the source model with the correction of `ResidualTransferRegressor` ("residual"), the same
    after a per-column affine calibration ("reread"), the uncorrected source model ("source only"), a model of the
    target alone ("target only"), and any estimators in ``candidates``.

    ``X`` may be a raw DataFrame with categories, dates and missing values. Without target labels, this is the source
    model. Fit the source once, and `adapt` it to each target.

    Attributes
    ----------
    contributions_ : dict
        Each candidate's weight in the prediction; they sum to 1.
    candidate_errors_ : dict
        Each candidate's out-of-sample mean squared error on the target labels.
    source_contributions_ : dict
        Each source's fraction of the total source weight, after harmful sources are down-weighted.
    transfer_gain_ : float
        The relative reduction in mean squared error from the target-only candidate. NaN with under three labels.
    transfer_helped_ : bool
        Whether that gain exceeds its standard error, and the source model is better than a constant on the source.
    estimators_ : dict
        The fitted ``candidates``, by name.
    loo_predictions_ : ndarray of shape (n_target,) or (n_target, n_outputs)
        The prediction for each row of ``X_target`` with its label, or its group's, left out. NaN without a label.

    Examples
    --------
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> model = AutoTransferRegressor().fit(X, y, X_target=X_target[:20], y_target=y_target[:20])
    >>> model.transfer_helped_, model.predict_interval(X_target[20:]).shape
    (True, (280, 2))
    """

    candidates: Any = make_parameter(
        ParameterConstraint("list or dict of regressors", lambda value: isinstance(value, list | tuple | dict)) | NONE,
        """More candidates, each cross-validated on five folds of the target labels. They receive ``X`` in its
        original container. A plain regressor is fitted on the pooled rows. They need three labels, and
        the model keeps the source rows for them.""",
        default=None,
        kw_only=False,
    )
    verbose: bool = make_parameter(
        BOOLEAN, "Whether to show a progress bar over the fits of ``candidates``.", default=False
    )

    def _needs_source_rows(self) -> bool:
        """Return whether there are ``candidates``, or raise ValueError if one has a reserved name."""
        if reserved := to_named_estimators(self.candidates or []).keys() & {*CANDIDATE_NAMES.values()}:
            raise ValueError(f"candidates uses the names {sorted(reserved)} of built-in candidates. Rename them.")
        return bool(self.candidates)

    def _make_candidate_fitter(self, source: SourceModel, target: TargetData) -> CandidateFitter:
        """Return the function that fits ``candidates`` on the retained source rows and on `target`."""
        if not self.candidates or not self._source_data:
            return lambda transform, labelled: []
        domains = from_dict(SourceData, self._source_data).to_domains(source)
        return lambda transform, labelled: fit_user_candidates(
            to_named_estimators(self.candidates),
            domains,
            target,
            transform,
            labelled,
            self._seed,
            self.n_jobs,
            self.verbose,
        )

    def _set_public_attributes(self, source: SourceModel, fit: TargetFit | None) -> None:
        """Set the candidates' weights and errors and the transfer gain, each averaged over the labelled outputs."""
        outputs = list(fit.outputs.values()) if fit else []
        self.estimators_ = fit.user_estimators if fit else {}
        self.contributions_: dict[str, float] = {} if outputs else {"source only": 1.0}
        errors: dict[str, list[float]] = {}
        for output in outputs:
            for name, weight in output.candidate_weights.items():
                self.contributions_[name] = self.contributions_.get(name, 0.0) + float(weight / len(outputs))
                errors.setdefault(name, []).append(np.mean(output.candidate_residuals[name] ** 2))
        self.candidate_errors_ = {name: float(np.mean(values)) for name, values in errors.items()}
        gains = [gain for output in outputs if (gain := output.transfer_gain)]
        self.transfer_gain_ = float(np.mean([gain.mean for gain in gains])) if gains else np.nan
        self.transfer_helped_ = 2 * sum(gain.is_significant for gain in gains) > len(gains)


@register_public("skda")
@with_parameters
class ResidualTransferRegressor(TwoStageRegressor):
    """A source model, plus a Gaussian process that is fitted to its residuals on the target.

    The correction may be an offset, a rescaling, a slope or a smooth function. A small trained network
    sets the amplitudes of these terms from the labels.

    Attributes
    ----------
    estimator_ : regressor
        The source model. Only when ``estimator`` is given.
    source_contributions_ : dict
        Each source's fraction of the total source weight. Only when ``estimator`` is None.
    loo_predictions_ : ndarray of shape (n_target,) or (n_target, n_outputs)
        The prediction for each row of ``X_target`` with its label, or its group's, left out. NaN without a label.

    Examples
    --------
    With a fitted model, the source rows are not needed:

    >>> from sklearn.frozen import FrozenEstimator
    >>> from sklearn.svm import SVR
    >>> from skda import ResidualTransferRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift()
    >>> old_model = SVR().fit(X, y)
    >>> model = ResidualTransferRegressor(FrozenEstimator(old_model)).fit(X_target[:20], y_target[:20])
    >>> model.score(X_target[20:], y_target[20:]) > old_model.score(X_target[20:], y_target[20:])
    True
    """

    estimator: Any = make_parameter(
        REGRESSOR | NONE,
        """The source model; None is an ensemble of ridge, a Gaussian process and trees. A ``FrozenEstimator`` is
        not fitted again, and is corrected on ``X, y`` when there is no ``X_target``.""",
        default=None,
        kw_only=False,
    )

    _needs_target_labels = True

    def _get_source_estimator(self) -> Any:
        """Return the parameter ``estimator``."""
        return self.estimator

    def _resolve_target_arguments(self, domains: Domains, arguments: TargetArguments) -> TargetArguments:
        """Return `arguments`; or for a ``FrozenEstimator`` without a target, ``X`` and ``y`` as the target."""
        if isinstance(self.estimator, FrozenEstimator) and not arguments.has_rows and arguments.y is None:
            rows, groups = np.flatnonzero(domains.source.weight), arguments.groups
            groups = None if groups is None else check_groups(groups, "target_groups", len(domains.source))[rows]
            weight = check_weights(arguments.sample_weight, len(domains.source), "target_sample_weight")[rows]
            return TargetArguments(
                domains.source.drop_zero_weight_rows().X, domains.source.y[rows], groups, None, weight
            )
        return arguments

    def _set_public_attributes(self, source: SourceModel, fit: TargetFit | None) -> None:
        """Set ``estimator_`` if the parameter ``estimator`` is given."""
        if self.estimator is not None:
            self.estimator_ = source.estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.estimator is not None:
            inner = get_tags(self.estimator).input_tags
            tags.input_tags.sparse, tags.input_tags.allow_nan = inner.sparse, inner.allow_nan
            tags.input_tags.string, tags.input_tags.categorical = inner.string, inner.categorical
        return tags
