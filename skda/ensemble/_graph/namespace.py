"""The part of the array API that accepts expressions. Code written against that API builds a graph with this module."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy import abs, equal, exp, log, maximum, minimum, sqrt, square, tanh

from .expression import Expression, register_operation

__all__ = ["abs", "equal", "exp", "log", "maximum", "minimum", "sqrt", "square", "tanh"]

vecdot = register_operation("vecdot")(np.vecdot)
matrix_transpose = register_operation("matrix_transpose")(lambda x: x.mT)
_sum = register_operation("sum_axis")(np.add.reduce)
_mean = register_operation("mean_axis")(lambda x, axis: np.add.reduce(x, axis) / x.shape[axis])
_max = register_operation("max_axis")(np.maximum.reduce)
_expand_dims = register_operation("insert_axis")(np.expand_dims)
_stack = register_operation("stack_first_axis")(lambda *arrays: np.array(arrays))
_concat = register_operation("concatenate")(lambda axis, *arrays: np.concatenate(arrays, axis))
_tensordot = register_operation("tensordot")(np.tensordot)


def multiply(a: Any, b: Any) -> Expression:
    """Return a · b as an expression even if both are arrays, so that a graph stores the factors of an outer product."""
    return Expression("multiply", a, b)


def sum(x: Any, *, axis: int) -> Any:
    """Return the sum of `x` along `axis`."""
    return _sum(x, axis)


def mean(x: Any, *, axis: int) -> Any:
    """Return the mean of `x` along `axis`."""
    return _mean(x, axis)


def max(x: Any, *, axis: int) -> Any:
    """Return the maximum of `x` along `axis`."""
    return _max(x, axis)


def expand_dims(x: Any, *, axis: int) -> Any:
    """Return `x` with a new axis of length 1 at index `axis`."""
    return _expand_dims(x, axis)


def stack(arrays: Sequence[Any]) -> Any:
    """Return `arrays` stacked along a new first axis."""
    return _stack(*arrays)


def concat(arrays: Sequence[Any], *, axis: int) -> Any:
    """Return `arrays` joined along the existing `axis`."""
    return _concat(axis, *arrays)  # type: ignore[call-overload]


def tensordot(a: Any, b: Any, *, axes: int) -> Any:
    """Return the sum of products over the last `axes` axes of `a` and the first of `b`."""
    return _tensordot(a, b, axes)
