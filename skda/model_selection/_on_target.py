"""A meta-estimator that takes the labelled target rows as X and y, and the source rows as fit parameters."""

from inspect import currentframe
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from .._compose.target_routing import route_source_arguments
from .._compose.transfer import fit_transfer_estimator, is_transfer_estimator
from .._compose.wrappers import TARGET_KEYWORDS, DelegatingRegressor, TargetArguments
from .._data.tables import count_rows, get_column_names, stack_rows
from .._data.validation import (
    as_table,
    check_groups,
    check_labels,
    check_weights,
    reorder_columns,
    warn_if_index_reordered,
)
from .._utils.arrays import Array, Table
from .._utils.fit_hooks import FitHooksMixin
from .._utils.public import register_public


@register_public("skda.model_selection")
class OnTarget(DelegatingRegressor, FitHooksMixin):
    """Take target rows as ``X, y``, so that scikit-learn's splitters, scorers, searches and curves work on them.

    Parameters
    ----------
    estimator : regressor
        A transfer estimator, or a Pipeline or TransformedTargetRegressor around one. In a search, its
        parameters are ``estimator__<name>``.

    Attributes
    ----------
    estimator_ : regressor
        The fitted clone.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from skda import ATGPRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.model_selection import OnTarget
    >>> X, y, X_target, y_target = make_shift(n_target=20)
    >>> source = {"X_source": X, "y_source": y}
    >>> cross_val_score(OnTarget(ATGPRegressor()), X_target, y_target, params=source, cv=2).shape
    (2,)
    """

    __metadata_request__fit = dict.fromkeys(
        ["X_source", "y_source", "X_unlabeled", "source_weight", "source_domain", *TARGET_KEYWORDS[2:]], True
    )

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(
        self,
        X: Table,
        y: Any,
        *,
        X_source: Table = None,
        y_source: Any = None,
        X_unlabeled: Table = None,
        source_weight: Any = None,
        source_domain: Any = None,
        target_groups: Any = None,
        standards: Any = None,
        target_sample_weight: Any = None,
    ) -> Self:
        """Fit a clone of ``estimator`` with ``X, y`` as its labelled target rows.

        Parameters
        ----------
        X, y : array-like
            The labelled target rows.
        X_source, y_source : array-like, default=None
            The source rows. Without them this is a plain regressor on ``X, y``.
        X_unlabeled : array-like, default=None
            Target rows without a label.
        source_weight, source_domain : array-like of shape (n_source,), default=None
            The estimator's ``sample_weight`` and ``source_domain``.
        target_groups, standards, target_sample_weight : default=None
            For the estimators that take them. The groups and the weights are those of the rows of ``X``.

        Returns
        -------
        self
            The fitted estimator.
        """
        if not is_transfer_estimator(self.estimator):
            raise ValueError(
                f"estimator must take X_target in fit; got {type(self.estimator).__name__}. "
                "Wrap a plain regressor in skda.PooledRegressor."
            )
        target = TargetArguments(X, y, target_groups, standards, target_sample_weight)
        optional_arguments = X_source, y_source, X_unlabeled, source_weight, source_domain, *target[2:]
        if all(argument is None for argument in optional_arguments):
            self._run_fit_task(lambda: setattr(self, "estimator_", clone(self.estimator).fit(X, y)))
            return self
        if X_source is None or y_source is None:
            raise ValueError(
                f"{'X_source' if X_source is None else 'y_source'} is None. Pass X_source and y_source together; "
                "the other keyword arguments of fit require both."
            )
        source_arguments = {
            "X_source": X_source,
            "y_source": y_source,
            "X_unlabeled": X_unlabeled,
            "source_weight": source_weight,
            "source_domain": source_domain,
        }
        source_arguments = route_source_arguments(self, currentframe(), X, source_arguments)
        self._run_fit_task(lambda: self._fit_with_source(target, **source_arguments))
        return self

    def _fit_with_source(
        self,
        target: TargetArguments,
        X_source: Table,
        y_source: Any,
        X_unlabeled: Table,
        source_weight: Any,
        source_domain: Any,
    ) -> None:
        """Validate the arguments, append `X_unlabeled` to `target` with NaN labels, and fit ``estimator_``."""
        X, y, groups, standards, weight = target
        y = reorder_columns(y, get_column_names(y_source), "y")
        warn_if_index_reordered(X, y, "X", "y")
        X = as_table(X, "X", numeric=False)
        y = check_labels(y, "y", X.shape[0], allow_missing=True)
        if np.isnan(y).any():
            raise ValueError(
                f"y contains {np.isnan(y).sum()} NaN value(s), but scorers require finite labels. "
                "Pass the unlabelled rows as X_unlabeled."
            )
        check_labels(y_source, "y_source", count_rows(X_source))
        if X_unlabeled is not None:
            X_unlabeled = reorder_columns(X_unlabeled, get_column_names(X), "X_unlabeled")
            X = stack_rows(X, as_table(X_unlabeled, "X_unlabeled", numeric=False))
            if groups is not None:
                groups = np.pad(check_groups(groups, "target_groups", len(y)), (0, X.shape[0] - len(y)))
            if weight is not None:
                weight = np.pad(check_weights(weight, len(y), "target_sample_weight"), (0, X.shape[0] - len(y)))
            y = np.concatenate([y, np.full((X.shape[0] - len(y), *y.shape[1:]), np.nan)])
        self.estimator_ = fit_transfer_estimator(
            clone(self.estimator),
            X_source,
            y_source,
            TargetArguments(X, y, groups, standards, weight),
            sample_weight=source_weight,
            source_domain=source_domain,
        )

    def predict(self, X: Table, **params: Any) -> Any:
        """Predict for rows of the target domain.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            New target rows.
        **params
            Forwarded to ``estimator_.predict``, such as ``return_std``.

        Returns
        -------
        ndarray
            The predictions of ``estimator_``.
        """
        check_is_fitted(self)
        return self.estimator_.predict(X, **params)

    @property
    def n_features_in_(self) -> int:
        """The number of features seen in ``fit``."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        """The feature names seen in ``fit``, if the input had column names."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags, inner_tags = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = inner_tags.input_tags, inner_tags.target_tags
        return tags
