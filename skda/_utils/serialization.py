"""Convert fitted objects to builtin containers and arrays, under keys that are independent of Python identifiers.

Each stored field declares its key with `store_as`. A field can then be renamed freely, whereas a changed key needs a
new saved format and a migration in ``skda._persistence``.
"""

from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from typing import Any, dataclass_transform, get_args, get_origin

from .public import create_uninitialized, get_public_path

CLASS_PATH_KEY = "_skda_part"  # marks a dict as a serialized object, and holds the public path of its class
FORMAT_KEY = "_skda_format"  # holds the saved format in the state of an estimator


def store_as(key: str, **field_options: Any) -> Any:
    """Declare a dataclass field that saved models store under `key`. `field_options` go to ``dataclasses.field``."""
    return field(metadata={"key": key}, **field_options)


@cache
def get_stored_keys(cls: Any) -> dict[str, str]:
    """Return the stored key of each field of the dataclass `cls` that declares one, by field name."""
    return {entry.name: entry.metadata["key"] for entry in fields(cls) if "key" in entry.metadata}


@cache
def get_field_names(cls: Any) -> dict[str, str]:
    """Return the inverse of `get_stored_keys`: the field name of each stored key."""
    return {key: name for name, key in get_stored_keys(cls).items()}


def get_stored_values(instance: Any) -> dict[str, Any]:
    """Return the values of the stored fields that are set on `instance`, by stored key. Values are not converted."""
    attributes = vars(instance)
    return {key: attributes[name] for name, key in get_stored_keys(instance.__class__).items() if name in attributes}


def set_stored_values(instance: Any, values: dict[str, Any]) -> None:
    """Set the fields of `instance` from `values`, a result of `get_stored_values`."""
    names = get_field_names(instance.__class__)
    vars(instance).update({names[key]: value for key, value in values.items()})


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(store_as,))
def make_stored_record[T](cls: type[T]) -> type[T]:
    """Turn `cls` into a frozen dataclass that is pickled under the keys which its fields declare with `store_as`."""
    cls.__getstate__, cls.__setstate__ = get_stored_values, set_stored_values  # type: ignore[assignment, attr-defined]
    return dataclass(cls, frozen=True, eq=False)  # type: ignore[call-overload]


@cache
def _find_nested_records(cls: Any) -> dict[str, tuple[Any, bool]]:
    """Return (record class, is_list) by stored key, for each field of `cls` that holds a record or a list of them."""
    nested = {}
    for entry in fields(cls):
        is_list = get_origin(entry.type) is list
        if is_dataclass(record_class := get_args(entry.type)[0] if is_list else entry.type):
            nested[entry.metadata["key"]] = record_class, is_list
    return nested


def to_dict(record: Any) -> dict[str, Any]:
    """Return `record` as a dict by stored key, converting nested records too. Arrays are shared, not copied."""
    data = get_stored_values(record)
    for key, (_, is_list) in _find_nested_records(record.__class__).items():
        data[key] = list(map(to_dict, data[key])) if is_list else to_dict(data[key])
    return data


def from_dict[T](cls: type[T], data: dict[str, Any]) -> T:
    """Return the record of class `cls` that `to_dict` converted to `data`."""
    record_class: Any = cls
    nested = {
        key: [from_dict(field_class, item) for item in data[key]] if is_list else from_dict(field_class, data[key])
        for key, (field_class, is_list) in _find_nested_records(record_class).items()
    }
    record = object.__new__(cls)
    set_stored_values(record, data | nested)
    return record


def serialize(value: Any) -> Any:
    """Replace each registered object in `value` with a dict of its class path and its state.

    Lists and tuples are searched, and dicts are not. A pickle of the result names no class of this package.
    """
    if type(value) in (list, tuple):
        return type(value)(map(serialize, value))
    if (path := get_public_path(type(value))) is None or isinstance(value, tuple):
        return value
    return {CLASS_PATH_KEY: path, "state": {key: serialize(item) for key, item in (value.__getstate__() or {}).items()}}


def deserialize(value: Any) -> Any:
    """Return the inverse of `serialize`.

    Raises ValueError for a class that is not registered: a user who trusts the estimator's class, as skops asks,
    must not thereby trust any other.
    """
    if type(value) in (list, tuple):
        return type(value)(map(deserialize, value))
    if type(value) is not dict or CLASS_PATH_KEY not in value:
        return value
    path = value[CLASS_PATH_KEY]
    if not path.startswith("skda.") or get_public_path(type(instance := create_uninitialized(path))) is None:
        raise ValueError(
            f"The saved model contains an object of class {path!r}, which is not a model component of this skda "
            "version. Load a file that skda wrote, with that version or a later one."
        )
    state = value["state"]
    if FORMAT_KEY not in state:  # an estimator migrates its state first, and then deserializes it
        state = {key: deserialize(item) for key, item in state.items()}
    getattr(instance, "__setstate__", vars(instance).update)(state)
    return instance
