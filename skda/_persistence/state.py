"""The pickled state of an estimator, in the current saved format and from any earlier one."""

from typing import Any

from .._utils.public import get_public_path
from .._utils.serialization import FORMAT_KEY, deserialize, get_field_names, get_stored_keys, serialize
from . import format_1, format_2, format_3

SAVED_FORMAT = 4
STORED_FIELDS_KEY = "_skda_fields"  # holds the private attributes, by the keys that they declare with store_as


def to_saved_state(cls: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return the state to pickle for an estimator of class `cls` that has these `attributes`.

    Parameters, public attributes and the attributes of a user's subclass are stored under their names.
    """
    state = {name: serialize(value) for name, value in attributes.items()}
    stored_fields = {key: state.pop(name) for name, key in get_stored_keys(cls).items() if name in state}
    return state | {STORED_FIELDS_KEY: stored_fields, FORMAT_KEY: SAVED_FORMAT}


def from_saved_state(cls: Any, state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of an estimator of class `cls` from its pickled `state`, of any supported format."""
    state, field_names = dict(state), get_field_names(cls)
    saved_format = state.pop(FORMAT_KEY)
    if saved_format > SAVED_FORMAT:
        raise ValueError(
            f"Cannot load saved format {saved_format}: this version of skda supports formats up to {SAVED_FORMAT}. "
            "Upgrade skda."
        )
    if saved_format < SAVED_FORMAT:
        class_path = next(filter(None, map(get_public_path, cls.__mro__)))  # a user's subclass has none of its own
        if saved_format <= 1:
            state = format_1.migrate_state(state, class_path)
        if saved_format <= 2:
            state = format_2.migrate_state(state, class_path)
        state, stored_fields = format_3.migrate_state(state, class_path, field_names.keys())
    else:
        stored_fields = state.pop(STORED_FIELDS_KEY)
    attributes = state | {field_names[key]: value for key, value in stored_fields.items()}
    return {name: deserialize(value) for name, value in attributes.items()}
