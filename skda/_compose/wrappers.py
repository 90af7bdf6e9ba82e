"""Adapters that give the supported wrappers (meta-estimators) one interface, and the traversal of nested wrappers."""

from abc import ABC, abstractmethod
from copy import copy, deepcopy
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._data.tables import get_column_names
from .._data.validation import check_labels, reorder_columns
from .._utils.arrays import Array, Table, flatten_single_output

TARGET_KEYWORDS = ("X_target", "y_target", "target_groups", "standards", "target_sample_weight")


class DelegatingRegressor(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Base class of this package's wrappers that predict with ``estimator_``, a fitted clone of ``estimator``."""


class TargetArguments(NamedTuple):
    """The fit arguments that describe the target domain, in the order of TARGET_KEYWORDS."""

    X: Table
    y: Any = None
    groups: Any = None
    standards: Any = None
    sample_weight: Any = None

    @property
    def has_rows(self) -> bool:
        """Whether ``X`` or ``standards`` is set."""
        return self.X is not None or self.standards is not None

    @property
    def is_empty(self) -> bool:
        """Whether every argument is None."""
        return all(argument is None for argument in self)

    @property
    def fit_params(self) -> dict[str, Any]:
        """The arguments that are not None, by their keyword in ``fit``."""
        return {name: argument for name, argument in zip(TARGET_KEYWORDS, self) if argument is not None}


class _RecordingRegressor(DummyRegressor):
    """A stub for a wrapper's inner estimator, which stores the X and y that the wrapper passes to ``fit``."""

    def fit(self, X: Table, y: Any, sample_weight: None = None) -> Self:
        self.arguments_ = X, y
        return self


def align_target_columns(X_target: Table, source_names: list, estimator: Any) -> Table:
    """Return `X_target` with its columns in the order of `source_names`.

    If the sets of names differ, return it unchanged for an `estimator` with ``adapt``, and otherwise raise ValueError.
    """
    keeps_columns = hasattr(estimator, "adapt") and set(source_names) != set(get_column_names(X_target))
    return X_target if keeps_columns else reorder_columns(X_target, source_names, "X_target")


def make_unsupported_wrapper_error(estimator: Any) -> ValueError:
    """Return the error for a wrapper `estimator` that this package cannot fit with target arguments."""
    return ValueError(
        f"X_target cannot be passed through {type(estimator).__name__} here. "
        "Pass the transfer estimator itself, or a Pipeline or TransformedTargetRegressor around it."
    )


@dataclass(frozen=True)
class WrapperAdapter(ABC):
    """Access to the inner estimator of `wrapper`, and to the transformations that `wrapper` applies to X and y."""

    wrapper: Any

    @property
    @abstractmethod
    def unfitted_inner(self) -> Any:
        """The inner estimator as it was passed to the wrapper's constructor."""

    @property
    @abstractmethod
    def fitted_inner(self) -> Any:
        """The inner estimator that the wrapper fits and predicts with."""

    @abstractmethod
    def replace_inner(self, inner: Any) -> Any:
        """Return a shallow copy of the fitted wrapper with `inner` as its fitted inner estimator."""

    @property
    def samplers(self) -> list[Any]:
        """The steps that add or drop rows in ``fit``, and are skipped in ``predict``."""
        return []

    def add_param_prefix(self, name: str) -> str:
        """Return the fit parameter that the wrapper forwards to its inner estimator as `name`, without routing."""
        return name

    def needs_param_transform(self, name: str) -> bool:
        """Return whether the wrapper transforms X or y but forwards the fit parameter `name` untransformed."""
        return False

    def transform_features(self, X: Table) -> Table:
        """Return `X` as the inner estimator receives it."""
        return X

    def transform_labels(self, y: Any) -> Any:
        """Return the target labels `y`, which may be None, as the inner estimator receives them."""
        return y

    def inverse_transform_labels(self, y: Array) -> Array:
        """Return the inner estimator's labels `y`, of shape (n_rows, n_outputs), in the wrapper's units."""
        return y

    def transform_target(self, target: TargetArguments) -> TargetArguments:
        """Return `target` with its features, labels and transfer standards transformed for the inner estimator."""
        X = None if target.X is None else self.transform_features(target.X)
        standards = target.standards
        if isinstance(standards, tuple | list):
            standards = tuple(map(self.transform_features, standards))
        return target._replace(X=X, y=self.transform_labels(target.y), standards=standards)

    def fit_transformers(self, X: Table, y: Any) -> tuple[Table, Any]:
        """Fit the wrapper in place, except for its inner estimator. Return the X and y to fit that estimator on."""
        raise make_unsupported_wrapper_error(self.wrapper)

    def _copy_wrapper(self, **attributes: Any) -> Any:
        """Return a shallow copy of the wrapper with `attributes` set."""
        result = copy(self.wrapper)
        vars(result).update(attributes)
        return result


class PipelineAdapter(WrapperAdapter):
    """The adapter for a Pipeline of scikit-learn or of imbalanced-learn."""

    @property
    def unfitted_inner(self) -> Any:
        """The last step, which a Pipeline fits in place."""
        return self.wrapper.steps[-1][1]

    fitted_inner = unfitted_inner

    def replace_inner(self, inner: Any) -> Any:
        """Return a shallow copy of the Pipeline with `inner` as its last step."""
        *preprocessing_steps, (name, _) = self.wrapper.steps
        return self._copy_wrapper(steps=[*preprocessing_steps, (name, inner)])

    @property
    def _preprocessors(self) -> list[Any]:
        """The steps before the last, excluding None and "passthrough"."""
        return [step for _, step in self.wrapper.steps[:-1] if step not in (None, "passthrough")]

    @property
    def samplers(self) -> list[Any]:
        """The preprocessing steps that have ``fit_resample``."""
        return [step for step in self._preprocessors if hasattr(step, "fit_resample")]

    @property
    def _transformers(self) -> list[Any]:
        """The preprocessing steps that are not samplers."""
        return [step for step in self._preprocessors if not hasattr(step, "fit_resample")]

    def add_param_prefix(self, name: str) -> str:
        """Return ``<last step>__<name>``."""
        return f"{self.wrapper.steps[-1][0]}__{name}"

    def needs_param_transform(self, name: str) -> bool:
        """Return whether the Pipeline has a transformer and does not list `name` in ``transform_input``."""
        return bool(self._transformers) and name not in (self.wrapper.transform_input or [])

    def transform_features(self, X: Table) -> Table:
        """Return `X` transformed by each fitted transformer, after aligning its columns with those seen in ``fit``."""
        if self._transformers:
            X = deepcopy(X)  # a step may modify its input in place, and every fold receives the same object
            source_names = list(getattr(self._transformers[0], "feature_names_in_", []))
            final_estimator = WrapperChain.from_estimator(self.wrapper, fitted=False).final_estimator
            X = align_target_columns(X, source_names, final_estimator)
        for step in self._transformers:
            try:
                X = step.transform(X)
            except ValueError as error:
                raise ValueError(
                    f"{type(step).__name__} cannot transform X_target, which must have the same format as X: {error}"
                ) from error
        return X

    def fit_transformers(self, X: Table, y: Any) -> tuple[Table, Any]:
        """Fit every step but the last in place. Return the X and y that the last step would receive."""
        fitted = self.replace_inner(_RecordingRegressor()).fit(deepcopy(X) if self._preprocessors else X, y)
        self.wrapper.steps = [*fitted.steps[:-1], self.wrapper.steps[-1]]  # with memory set, the steps are new objects
        return fitted.steps[-1][1].arguments_


class TransformedTargetAdapter(WrapperAdapter):
    """The adapter for a TransformedTargetRegressor."""

    @property
    def unfitted_inner(self) -> Any:
        """The ``regressor`` parameter, or its default LinearRegression."""
        return LinearRegression() if self.wrapper.regressor is None else self.wrapper.regressor

    @property
    def fitted_inner(self) -> Any:
        """The wrapper's ``regressor_``."""
        return self.wrapper.regressor_

    def replace_inner(self, inner: Any) -> Any:
        """Return a shallow copy of the wrapper with `inner` as its ``regressor_``."""
        return self._copy_wrapper(regressor_=inner)

    def needs_param_transform(self, name: str) -> bool:
        """Return True for every `name`: the wrapper transforms y, and no fit parameter."""
        return True

    def transform_labels(self, y: Any) -> Any:
        """Return `y` transformed by the fitted ``transformer_``, preserving NaN entries. Return None for None."""
        if y is None:
            return None
        y = check_labels(y, "y_target", len(y), allow_missing=True)
        y_2d = y.reshape(len(y), -1)
        labelled = np.flatnonzero(~np.isnan(y_2d).all(axis=1))
        if not len(labelled):
            return y
        transformer, is_missing = self.wrapper.transformer_, np.isnan(y_2d[labelled])
        # The missing outputs of a partly labelled row are filled with values in the transformer's domain.
        fill_values = transformer.inverse_transform(np.zeros((1, y_2d.shape[1]))) if is_missing.any() else 0
        filled = np.where(is_missing, fill_values, y_2d[labelled])
        transformed = np.asarray(transformer.transform(filled)).reshape(len(labelled), -1)
        if not np.isfinite(transformed).all():
            invalid_rows = labelled[~np.isfinite(transformed).all(axis=1)]
            raise ValueError(
                f"y_target has {len(invalid_rows)} label(s) outside the domain of the label transform, such as "
                f"y_target[{invalid_rows[0]}]={y[invalid_rows[0]]}: the transformed labels must be finite. "
                "Correct them, or set them to NaN."
            )
        result = np.full((len(y), transformed.shape[1]), np.nan)
        result[labelled] = np.where(is_missing, np.nan, transformed) if is_missing.any() else transformed
        return flatten_single_output(result) if y.ndim == 1 else result

    def inverse_transform_labels(self, y: Array) -> Array:
        """Return ``transformer_.inverse_transform(y)`` as an array."""
        return np.asarray(self.wrapper.transformer_.inverse_transform(y))

    def fit_transformers(self, X: Table, y: Any) -> tuple[Table, Any]:
        """Fit ``transformer_`` and set ``regressor_`` to an unfitted clone. Return `X` and the transformed `y`."""
        fitted = self._copy_wrapper(regressor=_RecordingRegressor()).fit(X, y)
        vars(self.wrapper).update(vars(fitted), regressor=self.wrapper.regressor, regressor_=clone(self.unfitted_inner))
        return fitted.regressor_.arguments_


class SearchAdapter(WrapperAdapter):
    """The adapter for a hyperparameter search, such as GridSearchCV."""

    @property
    def unfitted_inner(self) -> Any:
        """The search's ``estimator`` parameter."""
        return self.wrapper.estimator

    @property
    def fitted_inner(self) -> Any:
        """The search's ``best_estimator_``."""
        return self.wrapper.best_estimator_

    def replace_inner(self, inner: Any) -> Any:
        """Return a shallow copy of the search with `inner` as its ``best_estimator_``."""
        return self._copy_wrapper(best_estimator_=inner)


class DelegatingAdapter(WrapperAdapter):
    """The adapter for a `DelegatingRegressor`."""

    @property
    def unfitted_inner(self) -> Any:
        """The wrapper's ``estimator`` parameter."""
        return self.wrapper.estimator

    @property
    def fitted_inner(self) -> Any:
        """The wrapper's ``estimator_``."""
        return self.wrapper.estimator_

    def replace_inner(self, inner: Any) -> Any:
        """Return a shallow copy of the wrapper with `inner` as its ``estimator_``."""
        return self._copy_wrapper(estimator_=inner)


def make_adapter(estimator: Any) -> WrapperAdapter | None:
    """Return the adapter for `estimator`, or None if it is not a supported wrapper."""
    if isinstance(estimator, Pipeline):
        return PipelineAdapter(estimator)
    if isinstance(estimator, TransformedTargetRegressor):
        return TransformedTargetAdapter(estimator)
    if isinstance(estimator, DelegatingRegressor):
        return DelegatingAdapter(estimator)
    # Searches have no public base class, so they are detected by their parameters.
    if {"estimator", "refit", "scoring"} <= getattr(estimator, "__dict__", {}).keys():
        return SearchAdapter(estimator)
    return None


@dataclass(frozen=True)
class WrapperChain:
    """The adapters of zero or more nested wrappers, outermost first, and the innermost estimator."""

    adapters: list[WrapperAdapter]
    final_estimator: Any

    @classmethod
    def from_estimator(cls, estimator: Any, *, fitted: bool = True) -> Self:
        """Unwrap `estimator` through its fitted inner estimators, or its constructor parameters if not `fitted`."""
        adapters = []
        while adapter := make_adapter(estimator):
            if fitted:
                check_is_fitted(estimator)
            adapters.append(adapter)
            estimator = adapter.fitted_inner if fitted else adapter.unfitted_inner
        return cls(adapters, estimator)

    def transform_features(self, X: Table) -> Table:
        """Return `X` as the final estimator receives it."""
        for adapter in self.adapters:
            X = adapter.transform_features(X)
        return X

    def transform_target(self, target: TargetArguments) -> TargetArguments:
        """Return `target` as the final estimator receives it."""
        for adapter in self.adapters:
            target = adapter.transform_target(target)
        return target

    def inverse_transform_labels(self, y: Array) -> Array:
        """Return the final estimator's labels `y`, of shape (n_rows, n_outputs), in the user's units."""
        for adapter in reversed(self.adapters):
            y = adapter.inverse_transform_labels(y)
        return y

    def replace_final_estimator(self, estimator: Any) -> Any:
        """Return shallow copies of the fitted wrappers, nested around the fitted `estimator`."""
        for adapter in reversed(self.adapters):
            estimator = adapter.replace_inner(estimator)
        return estimator


def unwrap_estimator(estimator: Any, method_name: str) -> WrapperChain:
    """Return the chain of the fitted `estimator`. Raise ValueError if its final estimator lacks `method_name`."""
    chain = WrapperChain.from_estimator(estimator)
    if not hasattr(chain.final_estimator, method_name):
        raise ValueError(
            f"{type(chain.final_estimator).__name__} has no {method_name} method. "
            "Pass an AutoTransferRegressor, or a wrapper around one, as estimator."
        )
    return chain
