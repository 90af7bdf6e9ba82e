"""Clone, seed and fit a user's estimator, with sample weights."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.multioutput import MultiOutputRegressor
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from .._data.domains import Sample
from .._data.tables import take_rows
from .._numerics.resampling import resample_indices
from .._utils.arrays import Array, Table, flatten_single_output
from .._utils.parameters import draw_seed
from .wrappers import DelegatingAdapter, WrapperChain


def clone_with_seeds(estimator: Any, rng: np.random.Generator) -> Any:
    """Return a clone of `estimator` in which each nested ``random_state=None`` is a seed drawn from `rng`.

    Each ``copy=False`` and ``copy_X=False`` becomes True, so that no step overwrites its input.
    """
    estimator = clone(estimator)
    overrides: dict[str, Any] = {}
    for name, value in estimator.get_params().items():
        if value is None and name.split("__")[-1] == "random_state":
            overrides[name] = draw_seed(rng)
        elif value is False and name.split("__")[-1] in ("copy", "copy_X"):
            overrides[name] = True
    return estimator.set_params(**overrides) if overrides else estimator


def _find_sample_weight_param(estimator: Any) -> str | None:
    """Return the fit parameter of `estimator` that reaches its final regressor as ``sample_weight``, or None."""
    chain = WrapperChain.from_estimator(estimator, fitted=False)
    if isinstance(chain.final_estimator, MultiOutputRegressor):
        param_name = _find_sample_weight_param(chain.final_estimator.estimator)
    else:
        param_name = "sample_weight" if has_fit_parameter(chain.final_estimator, "sample_weight") else None
    if param_name is None or any(
        adapter.samplers or isinstance(adapter, DelegatingAdapter) for adapter in chain.adapters
    ):
        return None
    for adapter in reversed(chain.adapters):
        param_name = adapter.add_param_prefix(param_name)
    return param_name


def fit_in_place(estimator: Any, X: Table, y: Array, weight: Array, rng: np.random.Generator) -> Any:
    """Fit and return `estimator` itself. If it takes no sample weights, resample the rows in proportion to `weight`."""
    fit_params = {}
    if (weight != 1).any():
        if param_name := _find_sample_weight_param(estimator):
            fit_params[param_name] = weight
        else:
            indices = resample_indices(weight, len(weight), rng.random())
            X, y = take_rows(X, indices), y[indices]
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **fit_params)
    return estimator


def fit_weighted_clone(estimator: Any, sample: Sample, rng: np.random.Generator) -> Any:
    """Return a seeded clone of `estimator` fitted on the weighted `sample`, in a MultiOutputRegressor if necessary."""
    estimator = clone_with_seeds(estimator, rng)
    if sample.y.shape[1] > 1 and not get_tags(estimator).target_tags.multi_output:
        estimator = MultiOutputRegressor(estimator)
    return fit_in_place(estimator, sample.X, flatten_single_output(sample.y), sample.weight, rng)


def predict_2d(estimator: Any, X: Table) -> Array:
    """Return ``estimator.predict(X)`` as a float array of shape (n_rows, n_outputs)."""
    return np.asarray(estimator.predict(X), dtype=float).reshape(X.shape[0], -1)
