"""Make each split of a search or a cross-validation score on held-out target labels instead of source rows."""

import warnings
from functools import partial
from typing import Any
from weakref import WeakSet

import numpy as np

from .._data.cv_groups import find_cv_groups
from .._data.tables import count_rows, is_frame, take_rows
from .._data.validation import as_table, check_groups, check_labels, check_weights
from .._utils.arrays import Array, Table, flatten_single_output
from .nesting_validation import make_unsupported_call_error
from .stack_inspection import (
    EnclosingCall,
    has_custom_score,
    has_scoring_variables,
    is_default_scorer,
    is_r2_scorer,
    list_scorers,
    map_scorers,
    replace_scoring_variables,
)
from .wrappers import SearchAdapter, TargetArguments, WrapperChain

_warned_scorers: WeakSet[Any] = WeakSet()


def hold_out_target_rows(split: EnclosingCall, target: TargetArguments) -> TargetArguments:
    """Return `target` without the groups of labelled rows that `split` holds out, and make `split` score on those.

    Unlabelled rows are retained, unless ``target.groups`` assigns them to a held-out group.
    """
    if not has_scoring_variables(split):
        raise make_unsupported_call_error(split)
    X = target.X
    X = np.asarray(X, object) if not is_frame(X) and np.ndim(X) == 1 else as_table(X, "X_target", numeric=False)
    y = check_labels(target.y, "y_target", X.shape[0], allow_missing=True)
    y = y.reshape(len(y), -1) if np.ndim(split.y) > 1 else flatten_single_output(y.reshape(len(y), -1))
    weight = check_weights(target.sample_weight, len(y), "target_sample_weight")
    labelled = np.flatnonzero(~np.isnan(y.reshape(len(y), -1)).any(axis=1) & (weight > 0))
    user_groups = None if target.groups is None else check_groups(target.groups, "target_groups", len(y))
    groups = find_cv_groups(take_rows(X, labelled), y[labelled], None if user_groups is None else user_groups[labelled])
    group_ids = np.unique(groups)
    if len(group_ids) < 2:
        raise ValueError(
            f"Cross-validation requires labels from at least 2 groups; y_target has {len(labelled)} label(s) in "
            f"{len(group_ids)} group(s). Add labels, or call fit directly."
        )
    test_groups = group_ids[_select_test_groups(len(group_ids), split.test_rows, count_rows(split.X))]
    test, train = labelled[np.isin(groups, test_groups)], labelled[~np.isin(groups, test_groups)]
    excluded = test if user_groups is None else np.flatnonzero(np.isin(user_groups, user_groups[test]))
    retained = np.setdiff1d(np.arange(len(y)), excluded)
    make_scorer = partial(
        _make_target_scorer, estimator=split.estimator, variance=y[labelled].var(axis=0), n_test=len(test)
    )
    scorer = map_scorers(make_scorer, split.scorer)
    replace_scoring_variables(split, scorer, (take_rows(X, test), y[test]), (take_rows(X, train), y[train]))
    retained_groups = None if user_groups is None else user_groups[retained]
    retained_weight = None if target.sample_weight is None else weight[retained]
    return target._replace(
        X=take_rows(X, retained), y=y[retained], groups=retained_groups, sample_weight=retained_weight
    )


def _select_test_groups(n_groups: int, source_test_rows: Array, n_source: int) -> Array:
    """Return the indices of the target groups to hold out, given a split's `source_test_rows` (indices or a mask).

    Group k is paired with source row floor((k + 1/2) * n_source / n_groups), and is held out when that row is, up to
    n_groups - 1 groups. If no paired row is held out, return the group nearest to the first test row. The folds thus
    follow the user's splitter, which a GroupKFold of the target rows would ignore.
    """
    paired_rows = (2 * np.arange(n_groups) + 1) * n_source // (2 * n_groups)
    test_indices = np.flatnonzero(source_test_rows) if source_test_rows.dtype == bool else source_test_rows
    test_groups = np.flatnonzero(np.isin(paired_rows, test_indices))[: n_groups - 1]
    return test_groups if len(test_groups) else abs(paired_rows - test_indices[0]).argmin(keepdims=True)


def _make_target_scorer(scorer: Any, estimator: Any, variance: Array, n_test: int) -> Any:
    """Return the equivalent of `scorer` for `n_test` held-out target rows.

    An importance-weighted scorer becomes its unweighted form. The default R² of `estimator`, and ``scoring="r2"`` on a
    single row, where it is undefined, become R² relative to `variance`. Any other scorer is returned unchanged.
    """
    scorer = getattr(scorer, "unweighted", scorer)
    is_default_r2 = is_default_scorer(scorer) and _uses_r2_score(estimator)
    is_undefined_r2 = n_test == 1 and is_r2_scorer(scorer)
    return partial(_compute_pooled_r2, variance=variance) if is_default_r2 or is_undefined_r2 else scorer


def _uses_r2_score(estimator: Any) -> bool:
    """Return whether ``estimator.score`` is R²: no custom ``score`` method, and no nested search with ``scoring``."""
    chain = WrapperChain.from_estimator(estimator, fitted=False)
    searches = [adapter.wrapper for adapter in chain.adapters if isinstance(adapter, SearchAdapter)]
    return not has_custom_score(chain.final_estimator) and all(search.scoring is None for search in searches)


def _compute_pooled_r2(estimator: Any, X: Table, y: Array, variance: Array) -> float:
    """Return 1 - mean((estimator.predict(X) - y)² / variance), for the per-output `variance` of all target labels."""
    squared_errors = (np.reshape(estimator.predict(X), y.shape) - y) ** 2
    return float(1 - np.mean(squared_errors / np.where(variance > 0, variance, 1)))


def warn_scoring_on_source(scorer: Any) -> None:
    """Warn, once per `scorer`, that it is evaluated on source rows, unless all its metrics are importance-weighted."""
    if scorer in _warned_scorers or all(hasattr(metric_scorer, "unweighted") for metric_scorer in list_scorers(scorer)):
        return
    _warned_scorers.add(scorer)
    warnings.warn(
        "y_target has no labels, so the scorer is evaluated on held-out source rows, not target rows. "
        "Pass labels in y_target, or use scoring=skda.metrics.ImportanceWeightedScorer(X, X_target).",
        stacklevel=2,
    )
