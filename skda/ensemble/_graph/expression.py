"""Symbolic expressions over the rows of a table, which can be evaluated or serialized.

Fitting code writes ``(x - mean) / scale`` as usual. If x is an `Expression`, the result is one too.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Never, Protocol, cast, overload

import numpy as np

from ..._persistence.graph import INPUT_OPERATION, Node, SerializedGraph
from ..._utils.arrays import Array

# Every operation, by the name that saved models store. `register_operation` adds those that are not ufuncs.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "absolute": np.absolute,
    "add": np.add,
    "arcsinh": np.arcsinh,
    "cos": np.cos,
    "divide": np.divide,
    "equal": np.equal,
    "exp": np.exp,
    "greater": np.greater,
    "hypot": np.hypot,
    "isnan": np.isnan,
    "less": np.less,
    "log": np.log,
    "matmul": np.matmul,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "multiply": np.multiply,
    "negative": np.negative,
    "power": np.power,
    "remainder": np.remainder,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "square": np.square,
    "subtract": np.subtract,
    "tanh": np.tanh,
}
UFUNC_NAMES = {ufunc: name for name, ufunc in OPERATIONS.items()}

type Operand = Expression | Array | float


def _make_operator(ufunc: np.ufunc, *, reflected: bool = False) -> Callable[[Expression, Operand], Expression]:
    """Return the binary operator method that records `ufunc`, with its operands swapped if `reflected`."""
    return lambda self, other: self.__array_ufunc__(ufunc, "__call__", *((other, self) if reflected else (self, other)))


class Expression(Node):
    """A function of the rows of a table, whose value has one entry per row along its first axis.

    It supports arithmetic, ``<``, ``>``, and direct calls of the ufuncs in `OPERATIONS`. Any other use needs its
    value, and raises TypeError. It hashes by identity, so it can be a dict key.
    """

    __slots__ = ()
    __hash__ = object.__hash__

    __add__ = _make_operator(np.add)
    __radd__ = _make_operator(np.add, reflected=True)
    __sub__ = _make_operator(np.subtract)
    __rsub__ = _make_operator(np.subtract, reflected=True)
    __mul__ = _make_operator(np.multiply)
    __rmul__ = _make_operator(np.multiply, reflected=True)
    __truediv__ = _make_operator(np.divide)
    __rtruediv__ = _make_operator(np.divide, reflected=True)
    __mod__ = _make_operator(np.remainder)
    __pow__ = _make_operator(np.power)
    __matmul__ = _make_operator(np.matmul)
    __lt__ = _make_operator(np.less)
    __gt__ = _make_operator(np.greater)

    def __neg__(self) -> Expression:
        return np.negative(self)

    def __abs__(self) -> Expression:
        return np.absolute(self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in UFUNC_NAMES:
            raise TypeError(
                f"An Expression cannot record numpy.{ufunc.__name__}.{method} with the options {sorted(options)}. "
                f"Call one of {sorted(UFUNC_NAMES.values())} directly and without options, or register an operation."
            )
        if ufunc is np.matmul and self.operation == "matmul" and arguments[0] is self:
            rows, first_matrix = self.arguments
            if isinstance(first_matrix, np.ndarray) and isinstance(arguments[1], np.ndarray):
                return Expression("matmul", rows, first_matrix @ arguments[1])  # (x A) B = x (A B): one product per row
        return Expression(UFUNC_NAMES[ufunc], *arguments)

    def _raise_no_value(self, *_: object, **__: object) -> Never:
        raise TypeError(
            f"The Expression {self.operation!r} has no value, so it cannot be tested for truth or equality, or passed "
            "to a NumPy function. Evaluate it with an EvaluationCache, or use a registered operation."
        )

    __bool__ = __eq__ = __ne__ = _raise_no_value
    if not TYPE_CHECKING:  # or mypy would accept an Expression as array-like
        __array__ = __array_function__ = _raise_no_value


class Operation(Protocol):
    """A function of arrays that returns an `Expression` instead if any of its arguments is one."""

    @overload
    def __call__(self, first: Expression, /, *others: object) -> Expression: ...
    @overload
    def __call__(self, first: Array, second: Expression, /, *others: object) -> Expression: ...
    @overload
    def __call__(self, first: Array, /, *others: Array | float | list[int] | Mapping[str, object] | None) -> Array: ...


# NumPy's type stubs do not accept an `Expression` in a binary ufunc.
take_maximum = cast(Operation, np.maximum)
compare_equal = cast(Operation, np.equal)
add_in_quadrature = cast(Operation, np.hypot)


def register_operation(stored_name: str) -> Callable[[Callable[..., Any]], Operation]:
    """Return a decorator that adds a function of arrays to `OPERATIONS`. Saved models store it as `stored_name`."""

    def register_function(function: Callable[..., Any]) -> Operation:
        OPERATIONS[stored_name] = function

        @wraps(function)
        def apply_operation(*arguments: Any) -> Any:
            return Expression(stored_name, *arguments) if Expression in map(type, arguments) else function(*arguments)

        return cast(Operation, apply_operation)

    return register_function


def make_input(stored_name: str) -> Expression:
    """Return a graph input, whose value is supplied at evaluation. Saved models store it as `stored_name`."""
    return Expression(INPUT_OPERATION, stored_name)


class EvaluationCache(dict[Expression, Array]):
    """The values of expressions on fixed rows. It starts with the inputs, and computes other keys on first access."""

    def __missing__(self, expression: Expression) -> Array:
        arguments = [self[argument] if type(argument) is Expression else argument for argument in expression.arguments]
        value = self[expression] = OPERATIONS[expression.operation](*arguments)
        return value


def evaluate_graph(graph: SerializedGraph, inputs: Mapping[str, Any], output_names: Sequence[str]) -> list[Array]:
    """Return the outputs `output_names` of `graph` for the arrays `inputs`. Steps after the last one are skipped."""
    values, output_slots = _initialize_slots(graph, inputs), [graph["outputs"][name] for name in output_names]
    for operation, slots in graph["steps"][: max(max(output_slots) + 1 - len(values), 0)]:
        values.append(OPERATIONS[operation](*[values[slot] for slot in slots]))
    return [values[slot] for slot in output_slots]


def substitute_inputs(graph: SerializedGraph, inputs: Mapping[str, Expression]) -> dict[str, Expression]:
    """Return the outputs of `graph`, by name, as expressions of `inputs`."""
    values = _initialize_slots(graph, inputs)
    for operation, slots in graph["steps"]:
        values.append(Expression(operation, *[values[slot] for slot in slots]))
    return {name: values[slot] for name, slot in graph["outputs"].items()}


def _initialize_slots(graph: SerializedGraph, inputs: Mapping[str, Any]) -> list[Any]:
    """Return the values of the slots that precede the steps: the inputs, then the constants."""
    return [inputs[name] for name in graph["inputs"]] + graph["constants"]
