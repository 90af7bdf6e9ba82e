"""Apply to the target arguments of a fit the transformations that its enclosing wrappers applied to X and y.

scikit-learn forwards fit parameters unchanged, and has no public API through which an estimator can access its
wrappers. A fit that receives target rows therefore inspects the call stack once, and matches each call to the next
outer one by object identity. It takes the target arrays as the user passed them to the outermost wrapper, and applies
each wrapper's transformation of ``X`` and ``y`` to them.
"""

from itertools import takewhile
from types import FrameType
from typing import Any

from .._data.tables import count_rows, get_column_names
from .._data.validation import has_labels, reorder_columns
from .._utils.arrays import Table
from .nesting_validation import (
    check_nesting,
    is_slicing_source_arguments,
    make_unsupported_call_error,
    needs_param_transform,
    needs_target_routing,
)
from .splits import hold_out_target_rows, warn_scoring_on_source
from .stack_inspection import CallRole, EnclosingCall, find_enclosing_calls, is_followed_by_refit, is_scored_split
from .wrappers import TARGET_KEYWORDS, TargetArguments, align_target_columns, make_adapter


def route_target_arguments(estimator: Any, frame: FrameType | None, target: TargetArguments) -> TargetArguments:
    """Return `target` transformed as the enclosing wrappers transformed X and y for ``estimator.fit`` in `frame`.

    Inside a scored cross-validation split, the result excludes the target rows on which the split will be scored.
    Raise ValueError if the nesting is unsupported.
    """
    calls = find_enclosing_calls(frame)
    subclass_fit = calls.pop(0) if calls and calls[0].is_fit_method and calls[0].estimator is estimator else None
    check_nesting(calls)
    chain = _find_call_chain(estimator, calls)
    for call in calls[len(chain) :]:
        if call.has_target_rows and (
            call.role is CallRole.UNKNOWN or _is_cross_validation(call) or needs_target_routing(call)
        ):
            raise make_unsupported_call_error(calls[len(chain)])
    if not chain:
        return target
    if subclass_fit and not all(_is_forwarded_by(argument, chain[0]) for argument in target):
        raise ValueError(
            f"{subclass_fit.name}.fit changes X_target or y_target before it calls super().fit. Inside a wrapper they "
            "must be forwarded unchanged, because they are re-read from the wrapper's arguments. "
            "Move the transformation into a Pipeline step."
        )
    target = _get_original_target(chain[-1], target, estimator)
    for call in reversed(chain):
        if call.role is CallRole.TRANSFORM and (adapter := make_adapter(call.estimator)):
            target = adapter.transform_target(target)
        elif is_scored_split(call) and has_labels(target.y):
            target = hold_out_target_rows(call, target)
    if not has_labels(target.y):
        _warn_if_scored_without_labels(chain)
    return target


def route_source_arguments(
    on_target: Any, frame: FrameType | None, X: Table, source_arguments: dict[str, Any]
) -> dict[str, Any]:
    """Return the `source_arguments` of ``on_target.fit`` in `frame`, unsliced if cross-validation sliced them with `X`.

    scikit-learn slices every fit parameter that has one entry per row of X. Raise ValueError if the unsliced values
    cannot be recovered, or if an enclosing wrapper transforms X or y but not X_source and y_source.
    """
    calls = [call for call in find_enclosing_calls(frame) if call.has_param("X_source")]
    for call in calls:
        if needs_param_transform(call, "X_source"):
            raise ValueError(
                f"A {call.name} around {type(on_target).__name__} does not transform X_source and y_source. "
                f"Move it inside: OnTarget({call.name}(..., estimator))."
            )
    chain = _find_call_chain(on_target, calls)

    def is_forwarding_unchanged(call: EnclosingCall) -> bool:
        return call.role is not CallRole.TRANSFORM or source_arguments.keys().isdisjoint(
            call.estimator.transform_input or ()
        )

    resolved_calls = list(takewhile(is_forwarding_unchanged, chain))
    if slicing_calls := list(filter(is_slicing_source_arguments, resolved_calls)):
        source_arguments = {name: slicing_calls[-1].get_fit_param(name) for name in source_arguments}
    unresolved_calls = calls[len(resolved_calls) :]
    has_equal_row_counts = count_rows(source_arguments["X_source"]) == count_rows(X)
    may_be_sliced = has_equal_row_counts and any(call.role is CallRole.UNKNOWN for call in unresolved_calls)
    if may_be_sliced or any(map(is_slicing_source_arguments, unresolved_calls)):
        raise ValueError(
            "X_source or X_unlabeled has as many rows as X, so scikit-learn slices it with X: this fit received "
            f"{count_rows(source_arguments['X_source'])} rows in X_source and {count_rows(X)} in X. "
            "Put OnTarget directly inside the search, or drop one row so that the row counts differ."
        )
    return source_arguments


def _is_cross_validation(call: EnclosingCall) -> bool:
    """Return whether `call` creates train/test splits: a search or a cross-validation function."""
    return call.role in (CallRole.SEARCH, CallRole.CROSS_VALIDATION)


def _find_call_chain(estimator: Any, calls: list[EnclosingCall]) -> list[EnclosingCall]:
    """Return the longest prefix of `calls` in which each directly encloses the previous, and the first `estimator`."""
    chain: list[EnclosingCall] = []
    for call in calls:
        if not _is_direct_parent(call, chain[-1] if chain else None, chain[-1].estimator if chain else estimator):
            break
        chain.append(call)
    return chain


def _is_direct_parent(call: EnclosingCall, inner_call: EnclosingCall | None, inner_estimator: Any) -> bool:
    """Return whether `call` fits `inner_estimator` itself, or dispatched `inner_call` as one of its jobs."""
    inner_role = inner_call and inner_call.role
    if call.role in (CallRole.SPLIT, CallRole.VOTING_MEMBER):
        return call.estimator is inner_estimator
    if call.role is CallRole.VOTING:
        return inner_role is CallRole.VOTING_MEMBER
    if _is_cross_validation(call) and inner_role is CallRole.SPLIT:
        return True
    if call.role in (CallRole.TRANSFORM, CallRole.SEARCH) and inner_estimator is not None:
        return getattr(make_adapter(call.estimator), "fitted_inner", None) is inner_estimator
    return False


def _is_forwarded_by(argument: Any, call: EnclosingCall) -> bool:
    """Return whether `argument` is None or the identical object to one of the target fit parameters of `call`."""
    return argument is None or any(
        argument is value for name in TARGET_KEYWORDS for value in call.find_param_values(name)
    )


def _get_original_target(outermost_call: EnclosingCall, received: TargetArguments, estimator: Any) -> TargetArguments:
    """Return the target arguments that the user passed to `outermost_call`, in the column order of its X and y.

    Raise ValueError if `estimator` `received` an argument that `outermost_call` has only under an alias.
    """
    original = TargetArguments(*map(outermost_call.get_fit_param, TARGET_KEYWORDS))
    if aliased_names := received.fit_params.keys() - original.fit_params.keys():
        raise ValueError(
            f"Inside a scikit-learn wrapper, pass {' and '.join(sorted(aliased_names))} under those names, not aliases."
        )
    X = align_target_columns(original.X, get_column_names(outermost_call.X), estimator)
    return original._replace(X=X, y=reorder_columns(original.y, get_column_names(outermost_call.y), "y_target"))


def _warn_if_scored_without_labels(chain: list[EnclosingCall]) -> None:
    """Warn that scores are computed on source rows, if `chain` contains a scored split or a search.

    A search that refits warns during the refit, which runs in the user's process. Otherwise the splits warn.
    """
    search = next((call for call in chain if call.role is CallRole.SEARCH), None)
    split = next(filter(is_scored_split, chain), None)
    if split and not is_followed_by_refit(split, search):
        warn_scoring_on_source(split.scorer)
    elif search and not split:
        warn_scoring_on_source(search.scorer)
