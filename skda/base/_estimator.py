"""The base class of every estimator, which validates input and delegates to `_fit` and `_predict`."""

from abc import ABC, abstractmethod
from inspect import currentframe
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._compose.nesting_validation import validate_clone
from .._compose.target_routing import route_target_arguments
from .._compose.wrappers import TargetArguments
from .._data.domains import Domains
from .._data.sentinel_checks import check_no_sentinels, check_rows_for_sentinels
from .._data.sentinels import SentinelDetector
from .._data.tables import get_column_names
from .._data.validation import check_domains, check_features
from .._persistence.state import from_saved_state, to_saved_state
from .._utils.arrays import Array, Table
from .._utils.fit_hooks import FitHooksMixin
from .._utils.parameters import RANDOM_STATE, check_parameters, make_parameter, make_rng, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as


@register_public("skda.base")
@with_parameters
class TransferRegressor(RegressorMixin, BaseEstimator, FitHooksMixin, ABC):
    """A regressor for a target domain, fitted on source rows and target rows."""

    random_state: Any = make_parameter(
        RANDOM_STATE,
        "The seed of all randomness, including that of wrapped estimators. None uses a new seed in each fit.",
        default=0,
    )

    _needs_target_labels: ClassVar[bool] = False
    _requires_numeric_input: ClassVar[bool] = (
        True  # if True, X is converted to finite floats; otherwise it is unchanged
    )
    _max_features: ClassVar[float] = np.inf

    _sentinel_detector: SentinelDetector | None = store_as("sentinel_detector", init=False, default=None)
    _y_is_1d: bool = store_as("y_is_1d", init=False)
    _column_names: list | None = store_as("column_names", init=False)

    __metadata_request__fit = {"sample_weight": True, "X_target": True, "y_target": True, "source_domain": True}
    __metadata_request__score = {"sample_weight": True}

    def fit(
        self,
        X: Table,
        y: Any,
        sample_weight: Any = None,
        *,
        X_target: Table = None,
        y_target: Any = None,
        source_domain: Any = None,
    ) -> Self:
        """Fit a model for the target domain.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_source, n_features)
            The source rows.
        y : array-like of shape (n_source,) or (n_source, n_outputs)
            The source labels.
        sample_weight : array-like of shape (n_source,), default=None
            The weights of the source rows.
        X_target : {array-like, sparse matrix, DataFrame} of shape (n_target, n_features), default=None
            All target rows, labelled or not. If None, an ordinary regressor is fitted on ``X, y``.
        y_target : array-like of shape (n_target,) or (n_target, n_outputs), default=None
            One label per target row, with NaN for unlabelled rows.
        source_domain : array-like of shape (n_source,), default=None
            The name of each source row's domain, if there are several sources.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._reset_fitted_state()
        if X_target is not None:
            X_target, y_target, *_ = route_target_arguments(self, currentframe(), TargetArguments(X_target, y_target))
        domains = check_domains(
            self, X, y, sample_weight, X_target, y_target, source_domain, numeric=self._requires_numeric_input
        )
        self._check_limits(domains)
        self._sentinel_detector = check_no_sentinels(domains, get_column_names(X))
        self._run_fit_task(lambda: self._fit(domains, make_rng(self.random_state)))
        self._y_is_1d = np.asarray(y).ndim == 1
        self.n_outputs_ = domains.source.y.shape[1]
        return self

    def predict(self, X: Table) -> Array:
        """Predict for rows of the target domain.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            New target rows.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
            The predictions, with as many dimensions as ``y`` had in ``fit``.
        """
        return self._restore_output_shape(self._predict(self._check_rows(X)))

    @abstractmethod
    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Set the fitted attributes from the validated `domains`, drawing all randomness from `rng`."""

    @abstractmethod
    def _predict(self, X: Table) -> Array:
        """Return the predictions for the validated rows `X`, of shape (n_rows, n_outputs)."""

    def _check_limits(self, domains: Domains) -> None:
        """Raise ValueError if `domains` lacks required target labels, or has more than `_max_features` features."""
        class_name = type(self).__name__
        if self._needs_target_labels and domains.has_target and not len(domains.target):
            raise self._make_no_labels_error()
        if self.n_features_in_ > self._max_features:
            raise ValueError(
                f"X has {self.n_features_in_:,} features and {class_name} supports at most {self._max_features:,}. "
                "Put TruncatedSVD before it in a Pipeline, or use WANNRegressor."
            )

    def _reset_fitted_state(self) -> None:
        """Validate the constructor parameters, and delete the public attributes of any previous fit."""
        check_parameters(self)
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _make_no_labels_error(self) -> ValueError:
        """Return the error for a fit without target labels, which lists the estimators that need none."""
        return ValueError(
            f"{type(self).__name__} needs labelled target rows, and y_target has none. Pass labels in y_target, or "
            "use an estimator that needs none: importance weighting (such as KMMRegressor), GDMRegressor, feature "
            "alignment (such as CORALRegressor), an aligning network (such as DANNRegressor), or AutoTransferRegressor."
        )

    def _check_rows(self, X: Table, name: str = "X") -> Table:
        """Return `X`, validated against the columns and sentinel fences from ``fit``. Errors report it as `name`."""
        check_is_fitted(self)
        table = check_features(self, X, name, numeric=self._requires_numeric_input)
        if self._sentinel_detector:
            check_rows_for_sentinels(self._sentinel_detector, table, name, self._column_names or [])
        return table

    def _restore_output_shape(self, values: Array) -> Array:
        """Check that `values` of shape (..., n_outputs) are finite, and drop the last axis if ``y`` was 1-D."""
        if not np.isfinite(values).all():
            raise ValueError(
                f"The prediction is not finite: {values[~np.isfinite(values)][0]}. "
                "Check X for values far outside the training range."
            )
        return values[..., 0] if self._y_is_1d else values

    def __sklearn_clone__(self) -> Self:
        return validate_clone(super().__sklearn_clone__(), currentframe())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_outputs_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.target_tags.multi_output = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return to_saved_state(type(self), super().__getstate__())

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(from_saved_state(type(self), state))
