"""Graph operations on columns: selection, concatenation, reduction, scaling and lookup."""

from typing import Any

import numpy as np
from scipy.special import boxcox, inv_boxcox

from ..._data.scaling import Standardizer
from ..._data.whitening import Whitener
from ..._utils.arrays import Array
from .expression import Expression, register_operation


@register_operation("take_columns")
def select_columns(X: Array, index: Any) -> Array:
    """Return ``X[..., index]``. An integer `index` drops the last axis."""
    return X[..., index]


@register_operation("expand_dims")
def expand_dims(values: Array) -> Array:
    """Return `values` with a new last axis of length 1."""
    return values[..., None]


@register_operation("column_stack")
def stack_columns(*blocks: Array) -> Array:
    """Concatenate `blocks` along the second axis. A 1-D block is one column."""
    return np.column_stack(blocks)


@register_operation("ones")
def make_ones(X: Array) -> Array:
    """Return ones of shape (n_rows,), one per row of `X`."""
    return np.ones(len(X))


@register_operation("sum_rows")
def sum_rows(X: Array) -> Array:
    """Return the sum of each row of `X`, of shape (n_rows,)."""
    return np.einsum("ij->i", X)


@register_operation("average_trees")
def average_trees(tree_predictions: Array) -> Array:
    """Return the mean over the second axis of `tree_predictions`, of shape (n_rows, n_trees, ...)."""
    return np.einsum("ij...->i...", tree_predictions) / tree_predictions.shape[1]


@register_operation("stack")
def stack_predictions(*predictions: Array) -> Array:
    """Stack `predictions`, each of shape (n_rows, n_outputs), to shape (n_rows, n_learners, n_outputs)."""
    return np.stack(predictions, axis=1)


@register_operation("sum_row_squares")
def sum_row_squares(X: Array) -> Array:
    """Return the squared Euclidean norm of each row of `X`, of shape (n_rows,)."""
    return np.einsum("ij,ij->i", X, X)


@register_operation("clip")
def clip_values(X: Array, low: Any, high: Any) -> Array:
    """Return `X` limited to [low, high]."""
    return np.minimum(np.maximum(X, low), high)


@register_operation("quantize")
def quantize_values(X: Array) -> Array:
    """Return `X` rounded to multiples of 1/256, in float32. Sums of few such values are exact on every processor."""
    return (np.rint(X * 256) / 256).astype(np.float32)


@register_operation("interpolate")
def interpolate_values(x: Array, knots: Array, values: Array) -> Array:
    """Return at `x` the piecewise linear function with `values` at the sorted `knots`, and constant outside them."""
    return np.interp(x, knots, values)


@register_operation("fill_nan")
def fill_nan(X: Array, value: Any) -> Array:
    """Return `X` with NaN replaced by `value`."""
    return np.where(np.isnan(X), value, X)


@register_operation("where")
def select_where(condition: Array, if_true: Array, if_false: Array) -> Array:
    """Return `if_true` where `condition` holds, and `if_false` elsewhere."""
    return np.where(condition, if_true, if_false)


@register_operation("asinh_transform")
def apply_asinh(X: Array, columns: Array, centre: Array, width: Array) -> Array:
    """Return a copy of `X` with asinh((x - centre) / width) in `columns`: linear near `centre`, logarithmic far out."""
    X = X.copy()
    X[:, columns] = np.arcsinh((X[:, columns] - centre) / width)
    return X


@register_operation("soft_clip")
def apply_soft_clip(X: Array, low: Array, high: Array, width: Array, linearity: float) -> Array:
    """Replace the excess e of `X` over [low, high] with linearity · e + (1 - linearity) · width · asinh(e / width)."""
    excess = X - np.minimum(np.maximum(X, low), high)
    return X - (1 - linearity) * (excess - width * np.arcsinh(excess / width)) if excess.any() else X


@register_operation("inverse_box_cox")
def invert_box_cox(values: Array, power: float, shift: float, max_label: float) -> Array:
    """Return y such that ((y + shift)^power - 1) / power = values, extrapolated linearly above y = `max_label`."""
    max_value = boxcox(max_label + shift, power)
    clipped = np.minimum(np.maximum(values, -1 / power if power else -np.inf), max_value)
    return inv_boxcox(clipped, power) - shift + np.maximum(values - max_value, 0) * (max_label + shift) ** (1 - power)


@register_operation("take_rows")
def look_up_rows(table: Array, indices: Array) -> Array:
    """Return ``table[indices]`` as float64. Index -1 selects the last row."""
    return table.take(indices, axis=0).astype(float, copy=False)


@register_operation("encode_categories")
def encode_categories(values: Array, categories: Array) -> Array:
    """Return the index of each of `values` in the sorted array `categories`, or -1 if it is absent."""
    if not len(categories):
        return np.full(len(values), -1)
    indices = categories.searchsorted(values)
    return np.where(categories.take(indices, mode="clip") == values, indices, -1)


@register_operation("rescale")
def rescale_columns(X: Array, columns: Array, mean: Array, inverse_scale: Array) -> Array:
    """Return ``(X[:, columns] - mean) * inverse_scale``. `columns` must be sorted."""
    return ((X if len(columns) == X.shape[1] else X[:, columns]) - mean) * inverse_scale


def apply_standardizer[T: (Expression, Array)](X: T, scaler: Standardizer) -> T:
    """Return ``scaler(X)``, built from graph operations so that `X` may be an expression."""
    Z = rescale_columns(X, scaler.columns, scaler.mean, scaler.inverse_scale)
    if isinstance(scaler, Whitener):
        return Z - (Z @ scaler.axes * scaler.damping) @ scaler.axes.T
    return Z
