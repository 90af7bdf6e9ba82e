"""Fit a user's transfer estimator, passing the target arguments through its wrappers."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from .._data.domains import Domains
from .._utils.arrays import Array, Table, flatten_single_output
from .._utils.parameters import REGRESSOR
from .fitting import clone_with_seeds, fit_weighted_clone, predict_2d
from .wrappers import TargetArguments, WrapperChain, make_adapter, make_unsupported_wrapper_error


def to_named_estimators(estimators: Any) -> dict[str, Any]:
    """Return `estimators` (one estimator, a mapping, or a list of estimators or (name, estimator) pairs) by name.

    The default name is the class name, of the last step for a Pipeline. A repeated name gets a numeric suffix.
    """
    if hasattr(estimators, "fit"):
        estimators = [estimators]
    by_name: dict[str, Any] = {}
    for entry in estimators.items() if isinstance(estimators, Mapping) else estimators:
        if not isinstance(entry, tuple):
            REGRESSOR.check("Each estimator", entry)
            entry = type(entry[-1] if isinstance(entry, Pipeline) else entry).__name__, entry
        name, estimator = str(entry[0]), entry[1]
        REGRESSOR.check(f"The estimator {name!r}", estimator)
        by_name[f"{name} {len(by_name) + 1}" if name in by_name else name] = estimator
    return by_name


def is_transfer_estimator(estimator: Any) -> bool:
    """Return whether `estimator`, or one nested in it, has the fit parameter X_target. False for a FrozenEstimator."""
    if isinstance(estimator, FrozenEstimator):
        return False
    components = [estimator, *estimator.get_params().values()]
    return any(hasattr(component, "fit") and has_fit_parameter(component, "X_target") for component in components)


def fit_transfer_estimator(estimator: Any, X: Table, y: Any, target: TargetArguments, **source_row_params: Any) -> Any:
    """Fit and return `estimator` itself, transforming `target` by each Pipeline and TransformedTargetRegressor in it.

    `source_row_params` are fit parameters with one value per row of `X`. Those that are None are omitted.
    """
    fit_params = {name: values for name, values in source_row_params.items() if values is not None}
    inner = estimator
    while adapter := make_adapter(inner):
        if adapter.samplers and fit_params:
            raise ValueError(
                f"{type(adapter.samplers[0]).__name__} resamples the source rows, so {' and '.join(fit_params)} would "
                "no longer have one value per row. Resample before calling fit."
            )
        X, y = adapter.fit_transformers(X, y)
        target, inner = adapter.transform_target(target), adapter.fitted_inner
    if not has_fit_parameter(inner, "X_target"):
        raise make_unsupported_wrapper_error(inner)
    inner.fit(X, y, **target.fit_params, **fit_params)
    return estimator


def adapt_final_estimator(estimator: Any, target: TargetArguments) -> Any:
    """Return a copy of the fitted wrappers of `estimator` around its final estimator adapted to `target`."""
    chain = WrapperChain.from_estimator(estimator)
    return chain.replace_final_estimator(chain.final_estimator.adapt(**chain.transform_target(target).fit_params))


@dataclass(frozen=True)
class SourceStage:
    """An estimator with an ``adapt`` method that is fitted on the source only, and the duration of that fit."""

    estimator: Any
    fit_seconds: float


def fit_source_stage(estimator: Any, domains: Domains, seed: int) -> Any:
    """Return a `SourceStage` fitted on the source of `domains`, or `estimator` unchanged if it has no ``adapt``.

    `compute_held_out_residuals` accepts either, and reuses a `SourceStage` across splits.
    """
    if not is_transfer_estimator(estimator):
        return estimator
    if not hasattr(WrapperChain.from_estimator(estimator, fitted=False).final_estimator, "adapt"):
        return estimator
    start_time = perf_counter()
    fitted = fit_clone_on_domains(estimator, domains.drop_target(), np.random.default_rng(seed))
    return SourceStage(fitted, perf_counter() - start_time)


def _make_target_arguments(domains: Domains) -> TargetArguments:
    """Return X_target and y_target of `domains` as fit arguments, which are all None if it has no target rows."""
    if not domains.has_target:
        return TargetArguments(None)
    return TargetArguments(domains.X_target, flatten_single_output(domains.y_target))


def fit_clone_on_domains(estimator: Any, domains: Domains, rng: np.random.Generator) -> Any:
    """Return a seeded clone of `estimator` fitted on `domains`; on the pooled labelled rows if it takes no X_target."""
    if not is_transfer_estimator(estimator):
        return fit_weighted_clone(estimator, domains.pool_labelled(), rng)
    source = domains.source
    return fit_transfer_estimator(
        clone_with_seeds(estimator, rng),
        source.X,
        flatten_single_output(source.y),
        _make_target_arguments(domains),
        sample_weight=source.weight if (source.weight != 1).any() else None,
        source_domain=np.array(domains.source_names)[source.domain - 1] if len(domains.source_names) > 1 else None,
    )


def compute_held_out_residuals(
    estimator: Any, domains: Domains, train: Array, test: Array, seed: int
) -> tuple[Array, float]:
    """Fit with the labelled target rows `train`. Return the residuals of the rows `test` and the fit time in seconds.

    The residuals have shape (len(test), n_outputs). A `SourceStage` is adapted, and its ``fit_seconds`` are included.
    """
    start_time, test_sample = perf_counter(), domains.target[test]
    domains = replace(domains, target=domains.target[train])
    if isinstance(estimator, SourceStage):
        model = adapt_final_estimator(estimator.estimator, _make_target_arguments(domains))
        start_time -= estimator.fit_seconds
    else:
        model = fit_clone_on_domains(estimator, domains, np.random.default_rng(seed))
    fit_seconds = perf_counter() - start_time
    return test_sample.y - predict_2d(model, test_sample.X), fit_seconds
