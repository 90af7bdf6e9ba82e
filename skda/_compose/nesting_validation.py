"""Reject nestings of wrappers through which target arguments cannot be routed. Each error names a supported one."""

from types import FrameType
from typing import Any

from sklearn import model_selection
from sklearn.base import BaseEstimator

from .._data.tables import count_rows
from .._data.validation import has_labels
from .stack_inspection import (
    ITERABLE_SPLITTER_CLASS,
    CallRole,
    EnclosingCall,
    can_suppress_dispatch_errors,
    find_enclosing_calls,
)
from .wrappers import make_adapter

ON_TARGET_HINT = (
    "Pass the labelled target rows as X and y, through skda.model_selection.OnTarget: "
    "GridSearchCV(OnTarget(estimator), grid).fit(X_labelled, y_labelled, X_source=X, y_source=y)."
)
# These splitters guarantee nothing about row order or groups, so their splits can be mapped to the target rows.
SUPPORTED_SPLITTERS = {
    model_selection.KFold,
    model_selection.RepeatedKFold,
    model_selection.ShuffleSplit,
    model_selection.LeaveOneOut,
    model_selection.LeavePOut,
    model_selection.PredefinedSplit,
    ITERABLE_SPLITTER_CLASS,
}


class _DeferredErrorEstimator(BaseEstimator):
    """A placeholder estimator that raises ValueError(`message`) when a job first uses it."""

    def __init__(self, message: str) -> None:
        self.message = message

    def fit(self, *_: Any, **__: Any) -> Any:
        raise ValueError(self.message)

    get_params = set_params = get_metadata_routing = fit


def validate_clone(clone: Any, frame: FrameType | None) -> Any:
    """Return `clone` after `check_nesting` has accepted the calls above `frame`.

    A worker's stack ends at its job, but every wrapper first clones its estimator in the calling thread, where the
    whole stack is available. If joblib would discard the error, return an estimator that raises it in the job.
    """
    calls = find_enclosing_calls(frame)
    try:
        check_nesting(calls)
    except ValueError as error:
        if any(map(can_suppress_dispatch_errors, calls)):
            return _DeferredErrorEstimator(str(error))
        raise
    return clone


def check_nesting(calls: list[EnclosingCall]) -> None:
    """Raise ValueError unless arguments can be routed through `calls` (innermost first), also from their workers."""
    target_calls = [call for call in calls if call.has_target_rows]
    for index, call in enumerate(target_calls):
        routing_call = next(filter(needs_target_routing, target_calls[index + 1 :]), None)
        if call.role is CallRole.UNKNOWN and call.is_fit_method:
            raise make_unsupported_call_error(call)
        if call.role is CallRole.THIRD_PARTY and routing_call:
            raise make_unsupported_call_error(call)
        if call.role in (CallRole.SEARCH, CallRole.CROSS_VALIDATION):
            _check_splitter(call)
        if call.role is CallRole.SEARCH:
            _check_no_transform_around_search(target_calls[index + 1 :])
        if routing_call and uses_workers(call):
            raise _make_nested_workers_error(call, routing_call)
    for index, call in enumerate(calls):
        slicing_call = next(filter(is_slicing_source_arguments, calls[index + 1 :]), None)
        if slicing_call and uses_workers(call):
            raise _make_nested_workers_error(call, slicing_call)


def make_unsupported_call_error(call: EnclosingCall) -> ValueError:
    """Return the error for a `call` whose effect on the target arguments is unknown."""
    return ValueError(
        f"Cannot route X_target and y_target through {call.name}. Routing supports the known implementations of "
        f"Pipeline, TransformedTargetRegressor, VotingRegressor, searches and cross-validation. {ON_TARGET_HINT}"
    )


def needs_param_transform(call: EnclosingCall, name: str) -> bool:
    """Return whether `call` transforms X or y but forwards the fit parameter `name` untransformed."""
    adapter = make_adapter(call.estimator) if call.role is CallRole.TRANSFORM else None
    return adapter is not None and adapter.needs_param_transform(name)


def needs_target_routing(call: EnclosingCall) -> bool:
    """Return whether the target arrays that `call` forwards must be split or transformed before the inner fit."""
    return call.role is CallRole.SPLIT or needs_param_transform(call, "X_target")


def is_slicing_source_arguments(call: EnclosingCall) -> bool:
    """Return whether `call` is a split that slices X_source or X_unlabeled, because it has as many rows as X."""
    if call.role is not CallRole.SPLIT:
        return False
    tables = [call.get_fit_param(name) for name in ("X_source", "X_unlabeled")]
    return any(table is not None and count_rows(table) == count_rows(call.X) for table in tables)


def uses_workers(call: EnclosingCall) -> bool:
    """Return whether `call` runs its fits on more than one joblib worker."""
    return call.role in (CallRole.SEARCH, CallRole.CROSS_VALIDATION, CallRole.VOTING) and call.n_jobs > 1


def _check_splitter(call: EnclosingCall) -> None:
    """Raise ValueError if `call` has target labels and scores with a splitter outside SUPPORTED_SPLITTERS."""
    cv = call.scored_splitter
    is_supported = not hasattr(cv, "split") or type(cv) in SUPPORTED_SPLITTERS
    if not is_supported and has_labels(call.get_fit_param("y_target")):
        raise ValueError(
            f"cv={type(cv).__name__} splits the source rows, so its ordering or grouping would not apply to X_target "
            f"and y_target. {ON_TARGET_HINT}"
        )


def _check_no_transform_around_search(outer_calls: list[EnclosingCall]) -> None:
    """Raise ValueError if any of the `outer_calls` of a search transforms X or y but not X_target."""
    for call in outer_calls:
        if needs_param_transform(call, "X_target"):
            raise ValueError(
                f"A search inside a {call.name} cannot transform X_target and y_target. Put the search outside: "
                f"GridSearchCV({call.name}(..., estimator), grid)."
            )


def _make_nested_workers_error(call: EnclosingCall, outer_call: EnclosingCall) -> ValueError:
    """Return the error for a parallel `call` whose workers would need the stack frame of `outer_call`."""
    if outer_call.role is CallRole.SPLIT:
        return ValueError(
            f"{call.name} with an effective n_jobs={call.n_jobs} is not supported inside cross-validation: its workers "
            f"cannot access the outer split. Set n_jobs on the outer call, and n_jobs=1 on the {call.name}."
        )
    return ValueError(
        f"With an effective n_jobs={call.n_jobs}, the workers of {call.name} cannot access the {outer_call.name} that "
        f"encloses it, which must also transform X_target and y_target. Move the {outer_call.name} inside, around each "
        f"estimator, or set n_jobs=1 on the {call.name}."
    )
