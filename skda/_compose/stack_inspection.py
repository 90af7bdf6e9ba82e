"""Parse the call stack into a list of the scikit-learn fits that are in progress.

This module contains every assumption that the package makes about scikit-learn's internals. A frame that does not match
them gets `CallRole.UNKNOWN`, for which the other modules raise ValueError.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from types import FrameType
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline

from .._utils.arrays import Array, Table
from .wrappers import SearchAdapter, make_adapter


class CallRole(Enum):
    """The function that an enclosing call has in scikit-learn."""

    TRANSFORM = auto()  # Pipeline.fit or TransformedTargetRegressor.fit
    SEARCH = auto()  # the fit of a hyperparameter search
    CROSS_VALIDATION = auto()  # cross_validate, cross_val_predict, learning_curve or validation_curve
    SPLIT = auto()  # the job that fits one train/test split of a SEARCH or a CROSS_VALIDATION
    VOTING = auto()  # VotingRegressor.fit
    VOTING_MEMBER = auto()  # the job that fits one estimator of a VOTING
    THIRD_PARTY = auto()  # a fit method that is defined outside scikit-learn
    UNKNOWN = auto()


ROLE_BY_FUNCTION_NAME = {
    "_fit_and_score": CallRole.SPLIT,
    "_fit_and_predict": CallRole.SPLIT,
    "_fit_single_estimator": CallRole.VOTING_MEMBER,
    **dict.fromkeys(
        ["cross_validate", "cross_val_predict", "learning_curve", "validation_curve"], CallRole.CROSS_VALIDATION
    ),
}
# Frames of these modules and functions forward their arguments unchanged, and are skipped.
PASSTHROUGH_MODULES = ("sklearn.base", "sklearn.utils.")
PASSTHROUGH_FUNCTIONS = {
    "<genexpr>",
    "<listcomp>",
    "_run_search",
    "evaluate_candidates",
    "cross_val_score",
    "from_estimator",
}
# The local variables from which _fit_and_score computes its scores after the fit has returned.
SCORING_VARIABLES = {"scorer", "X_test", "y_test", "score_params_test", "X_train", "y_train", "score_params_train"}
DEFAULT_SCORE_METHOD = inspect.unwrap(RegressorMixin.score)
ITERABLE_SPLITTER_CLASS = type(check_cv([]))  # check_cv wraps a list of (train, test) pairs in this class


@dataclass(frozen=True)
class EnclosingCall:
    """One stack frame above a fit, with its role and the arguments that it received."""

    role: CallRole
    frame: FrameType
    estimator: Any = None  # the estimator that the call fits
    arguments: dict[str, Any] = field(default_factory=dict)  # X, y and options such as cv, as received
    fit_params: dict[str, Any] = field(default_factory=dict)  # as received

    @property
    def is_fit_method(self) -> bool:
        """Whether the call is an estimator's ``fit`` method, and not a function."""
        return self.frame.f_code.co_name == "fit"

    @property
    def name(self) -> str:
        """The estimator's class name for a ``fit`` method, otherwise the function name."""
        return type(self.estimator).__name__ if self.is_fit_method else self.frame.f_code.co_name

    @property
    def X(self) -> Table:
        """The call's ``X`` argument, or None."""
        return self.arguments.get("X")

    @property
    def y(self) -> Any:
        """The call's ``y`` argument, or None."""
        return self.arguments.get("y")

    @property
    def n_jobs(self) -> int:
        """The effective number of workers, from the call's ``n_jobs`` and joblib's configuration."""
        return effective_n_jobs(self.arguments.get("n_jobs"))

    @property
    def scored_splitter(self) -> Any:
        """The ``cv`` argument of a search or a cross-validation, or None if the call does not score its splits."""
        return self.arguments["cv"] if "scoring" in self.arguments else None

    @property
    def scorer(self) -> Any:
        """The single-metric or multi-metric scorer of a search or of a scored split."""
        return self.arguments["scorers" if self.role is CallRole.SEARCH else "scorer"]

    @property
    def test_rows(self) -> Array:
        """The indices, or the boolean mask, of the source rows that a scored split holds out."""
        return np.asarray(self.arguments["test"])

    def get_fit_param(self, name: str) -> Any:
        """Return the first fit parameter called `name` or ``<step>__<name>``, or None."""
        return next((value for key, value in self.fit_params.items() if key.split("__")[-1] == name), None)

    def find_param_values(self, name: str) -> list[Any]:
        """Return every value of the fit parameter `name` in the frame's local dicts: original, sliced or routed."""
        return [value for local in self.frame.f_locals.values() for value in _iter_nested_values(local, name)]

    def has_param(self, name: str) -> bool:
        """Return whether any local dict of the frame has a non-None value for the fit parameter `name`."""
        return bool(self.find_param_values(name))

    @property
    def has_target_rows(self) -> bool:
        """Whether the call has the fit parameter ``X_target`` or ``standards``."""
        return self.has_param("X_target") or self.has_param("standards")


def _iter_nested_values(container: Any, name: str, max_depth: int = 3) -> Iterator[Any]:
    """Yield the non-None values under the key `name` or ``<step>__<name>`` in up to `max_depth` nested dicts."""
    if isinstance(container, dict) and max_depth:
        for key, value in container.items():
            if str(key).split("__")[-1] == name and value is not None:
                yield value
            yield from _iter_nested_values(value, name, max_depth - 1)


def find_enclosing_calls(start_frame: FrameType | None) -> list[EnclosingCall]:
    """Return the fit-related calls above `start_frame`, innermost first, stopping at the first frame of skda itself."""
    calls: list[EnclosingCall] = []
    frame = start_frame and start_frame.f_back
    while frame and not _get_module_name(frame).startswith("skda."):
        call = _parse_frame(frame)
        # A subclass's fit and the super().fit that it calls count as one call.
        if call and not (
            call.is_fit_method and calls and calls[-1].is_fit_method and calls[-1].estimator is call.estimator
        ):
            calls.append(call)
        frame = frame.f_back
    return calls


def _get_module_name(frame: FrameType) -> str:
    """Return the name of the module that defines the code running in `frame`."""
    return str(frame.f_globals.get("__name__"))


def _parse_frame(frame: FrameType) -> EnclosingCall | None:
    """Return the call running in `frame`, with the role UNKNOWN if it lacks an expected name.

    Return None for a passthrough frame, and for one that is neither an estimator's ``fit`` nor scikit-learn's code.
    """
    module_name, function_name = _get_module_name(frame), frame.f_code.co_name
    if module_name.startswith(PASSTHROUGH_MODULES) or function_name in PASSTHROUGH_FUNCTIONS:
        return None
    estimator = frame.f_locals.get("self") if function_name == "fit" else None
    try:
        if isinstance(estimator, BaseEstimator):
            return _parse_fit_frame(frame, estimator)
        if module_name.startswith("sklearn."):
            return _parse_function_frame(frame, ROLE_BY_FUNCTION_NAME[function_name])
    except KeyError:
        return EnclosingCall(CallRole.UNKNOWN, frame, estimator)
    return None


def _parse_fit_frame(frame: FrameType, estimator: Any) -> EnclosingCall:
    """Return the call for a `frame` that runs ``estimator.fit``. Raise KeyError if an expected variable is absent."""
    variables, kwargs_name = dict(frame.f_locals), inspect.getargvalues(frame).keywords
    fit_params = variables.get(kwargs_name, {}) if kwargs_name else {}
    if isinstance(estimator, Pipeline):
        return EnclosingCall(CallRole.TRANSFORM, frame, estimator, variables, fit_params)
    if not _get_module_name(frame).startswith("sklearn."):
        return EnclosingCall(CallRole.THIRD_PARTY, frame, estimator, variables, fit_params)
    if isinstance(estimator, TransformedTargetRegressor):
        arguments = _get_original_arguments(frame, skip_count=1)
        return EnclosingCall(CallRole.TRANSFORM, frame, estimator, arguments, fit_params)
    if isinstance(estimator, VotingRegressor):
        return EnclosingCall(CallRole.VOTING, frame, estimator, variables | {"n_jobs": estimator.n_jobs}, fit_params)
    if isinstance(make_adapter(estimator), SearchAdapter):
        options = {"n_jobs": estimator.n_jobs, "cv": estimator.cv, "scoring": estimator.scoring}
        arguments = _require_keys(variables, "scorers") | options
        return EnclosingCall(CallRole.SEARCH, frame, estimator, arguments, fit_params)
    return EnclosingCall(CallRole.UNKNOWN, frame, estimator)


def _parse_function_frame(frame: FrameType, role: CallRole) -> EnclosingCall:
    """Return the call for a `frame` of a scikit-learn function. Raise KeyError if an expected variable is absent."""
    if role is CallRole.CROSS_VALIDATION:
        variables = _require_keys(dict(frame.f_locals), "cv", "n_jobs")
        return EnclosingCall(role, frame, None, variables, variables["params"] or variables.get("fit_params") or {})
    arguments = _require_keys(_get_original_arguments(frame), "X", "y")
    if frame.f_code.co_name == "_fit_and_score":
        _require_keys(arguments, "test", "scorer")
    return EnclosingCall(role, frame, frame.f_locals["estimator"], arguments, arguments["fit_params"] or {})


def _require_keys(variables: dict[str, Any], *names: str) -> dict[str, Any]:
    """Return `variables` unchanged. Raise KeyError if any of `names` is not among its keys."""
    if missing := set(names) - variables.keys():
        raise KeyError(missing)
    return variables


def _get_original_arguments(frame: FrameType, skip_count: int = 0) -> dict[str, Any]:
    """Return, by name, the arguments of the function in `frame` as they were before it sliced or converted them.

    They are read from ``args`` and ``kwargs`` of the calling decorator. `skip_count` is the number of leading
    parameters, such as ``self``, that ``args`` omits.
    """
    caller_locals = frame.f_back.f_locals if frame.f_back else {}
    return dict(zip(frame.f_code.co_varnames[skip_count:], caller_locals["args"])) | caller_locals["kwargs"]


def is_scored_split(call: EnclosingCall) -> bool:
    """Return whether `call` fits one split and then scores it, unlike a split of ``cross_val_predict``."""
    return call.role is CallRole.SPLIT and call.name == "_fit_and_score"


def can_suppress_dispatch_errors(call: EnclosingCall) -> bool:
    """Return whether `call` has workers and ``pre_dispatch="all"``: joblib then discards errors from creating a job."""
    return call.arguments.get("pre_dispatch") == "all" and call.n_jobs > 1


def is_followed_by_refit(split: EnclosingCall, search: EnclosingCall | None) -> bool:
    """Return whether `split` belongs to a search that ends with a refit.

    In a worker, `search` is None, and the search is available at most as the split's ``caller`` argument.
    """
    search_estimator = search.estimator if search else split.arguments.get("caller")
    return bool(split.arguments.get("candidate_progress") and getattr(search_estimator, "refit", True))


def has_scoring_variables(split: EnclosingCall) -> bool:
    """Return whether the frame of `split` has all the local variables that `replace_scoring_variables` overwrites."""
    return SCORING_VARIABLES.issubset(split.frame.f_locals)


def replace_scoring_variables(
    split: EnclosingCall, scorer: Any, test_data: tuple[Table, Array], train_data: tuple[Table, Array]
) -> None:
    """Overwrite the locals of `split`, so that it applies `scorer` to these (X, y) pairs, without sample weights."""
    values = {"scorer": scorer, "score_params_test": {}, "score_params_train": {}}
    values |= dict(zip(["X_test", "y_test", "X_train", "y_train"], [*test_data, *train_data]))
    split.frame.f_locals.update(values)


def is_default_scorer(scorer: Any) -> bool:
    """Return whether `scorer` is the one for ``scoring=None``, which calls the estimator's ``score`` method."""
    return type(scorer).__name__ == "_PassthroughScorer"


def is_r2_scorer(scorer: Any) -> bool:
    """Return whether `scorer` is the one for ``scoring="r2"``."""
    return repr(scorer) == repr(get_scorer("r2"))


def has_custom_score(estimator: Any) -> bool:
    """Return whether `estimator` has a ``score`` method other than the R² of ``RegressorMixin``."""
    return hasattr(estimator, "score") and inspect.unwrap(type(estimator).score) is not DEFAULT_SCORE_METHOD


def list_scorers(scorer: Any) -> list[Any]:
    """Return the single-metric scorers of a multi-metric `scorer`, or ``[scorer]`` if it has one metric."""
    return list(getattr(scorer, "_scorers", {"": scorer}).values())


def map_scorers(function: Callable[[Any], Any], scorer: Any) -> Any:
    """Return ``function(scorer)``, or for a multi-metric `scorer` a new one with `function` applied to each metric."""
    if not hasattr(scorer, "_scorers"):
        return function(scorer)
    scoring = {name: function(metric_scorer) for name, metric_scorer in scorer._scorers.items()}
    return check_scoring(scoring=scoring, raise_exc=scorer._raise_exc)
