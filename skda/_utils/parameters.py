"""Declare a constructor parameter once: its default, its valid values and its documentation."""

import inspect
import math
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, dataclass_transform

import numpy as np

from .serialization import store_as


@dataclass(frozen=True)
class ParameterConstraint:
    """A predicate for valid parameter values, and its description for docstrings and errors. ``a | b`` is the union."""

    description: str
    is_valid: Callable[[Any], bool]

    def __or__(self, other: ParameterConstraint) -> ParameterConstraint:
        return ParameterConstraint(
            f"{self.description} or {other.description}", lambda value: self.is_valid(value) or other.is_valid(value)
        )

    def check(self, name: str, value: Any) -> None:
        """Raise ValueError unless `value`, of the parameter `name`, satisfies this constraint."""
        if not self.is_valid(value):
            raise ValueError(f"{name} must be {self.description}; got {value!r}.")


def require_float(low: float, high: float = math.inf, brackets: str = "[)") -> ParameterConstraint:
    """Return the constraint for a real number from `low` to `high`. `brackets` has the interval's two brackets."""

    def is_valid(value: Any) -> bool:
        included_bounds = [bound for bound, bracket in zip((low, high), brackets) if bracket in "[]"]
        return isinstance(value, Real) and (low < float(value) < high or value in included_bounds)

    return ParameterConstraint(f"float in {brackets[0]}{low}, {high}{brackets[1]}", is_valid)


def require_int(low: int) -> ParameterConstraint:
    """Return the constraint for an integer of at least `low`."""
    return ParameterConstraint(f"int >= {low}", lambda value: isinstance(value, Integral) and int(value) >= low)


def require_one_of(*options: str) -> ParameterConstraint:
    """Return the constraint for a string that is one of `options`."""
    return ParameterConstraint(
        " or ".join(map(repr, options)), lambda value: isinstance(value, str) and value in options
    )


def require_sequence_of(item_constraint: ParameterConstraint) -> ParameterConstraint:
    """Return the constraint for a non-empty list, tuple or array whose items all satisfy `item_constraint`."""

    def is_valid(values: Any) -> bool:
        is_sequence = isinstance(values, list | tuple | np.ndarray)
        return is_sequence and len(values) > 0 and all(map(item_constraint.is_valid, values))

    return ParameterConstraint(f"sequence of {item_constraint.description}", is_valid)


NONE = ParameterConstraint("None", lambda value: value is None)
BOOLEAN = ParameterConstraint("bool", lambda value: isinstance(value, Integral | np.bool_))
POSITIVE = require_float(0, brackets="()")
REGRESSOR = ParameterConstraint(
    "regressor instance", lambda value: hasattr(value, "fit") and not isinstance(value, type)
)
N_JOBS = ParameterConstraint("non-zero int", lambda value: isinstance(value, Integral) and value != 0) | NONE
RANDOM_STATE = (
    require_int(0) | ParameterConstraint("RandomState", lambda value: isinstance(value, np.random.RandomState)) | NONE
)


def make_parameter(constraint: ParameterConstraint, doc: str, *, default: Any, kw_only: bool = True) -> Any:
    """Return the dataclass field of a constructor parameter with this `constraint`, description `doc` and `default`."""
    return field(default=default, kw_only=kw_only, metadata={"constraint": constraint, "doc": inspect.cleandoc(doc)})


def get_parameter_fields(estimator: Any) -> list[Field]:
    """Return the dataclass fields of `estimator`, a class or an instance, that are constructor parameters."""
    return [entry for entry in fields(estimator) if entry.init]


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(make_parameter, field, store_as))
def with_parameters[T](cls: type[T]) -> type[T]:
    """Generate the constructor of `cls`, and its docstring's Parameters section, from its `make_parameter` fields."""
    summary, heading, remainder = inspect.cleandoc(cls.__doc__ or "").partition("\nAttributes\n")
    cls = dataclass(cls, eq=False, repr=False)  # type: ignore[call-overload]
    parameters = sorted(
        get_parameter_fields(cls), key=lambda entry: (bool(entry.kw_only), entry.name == "random_state")
    )
    lines = ["", "Parameters", "----------"]
    for parameter in parameters:
        lines.append(
            f"{parameter.name} : {parameter.metadata['constraint'].description}, default={parameter.default!r}"
        )
        lines += [f"    {line}" for line in parameter.metadata["doc"].splitlines()]
    cls.__doc__ = "\n".join([summary.rstrip(), *lines, heading + remainder])
    return cls


def check_parameters(estimator: Any) -> None:
    """Raise ValueError if any constructor parameter of `estimator` violates its declared constraint."""
    for parameter in get_parameter_fields(estimator):
        parameter.metadata["constraint"].check(parameter.name, getattr(estimator, parameter.name))


def make_rng(random_state: Any) -> np.random.Generator:
    """Return a generator seeded by `random_state`: an int, a RandomState or None. NumPy's global state is not used."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def draw_seed(rng: np.random.Generator) -> int:
    """Return a random non-negative 32-bit integer from `rng`, for use as a ``random_state``."""
    return int(rng.integers(2**31 - 1))
