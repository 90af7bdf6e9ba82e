"""Pickle instances under the public import path of their class, so that private modules can move."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

_public_paths: dict[type, str] = {}


class LegacyState:
    """The attributes that an older release saved for a class that no longer exists. Migrations read them."""

    kind = ""  # the name of that class

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"The saved {self.kind or 'object'} has no attribute {name!r}.")


def create_uninitialized(path: str) -> Any:
    """Return an instance without state of the class at the public `path`, or a `LegacyState` if there is none."""
    module_name, _, class_name = path.rpartition(".")
    cls = getattr(import_module(module_name), class_name, LegacyState)
    instance = cls.__new__(cls)
    if cls is LegacyState:
        instance.kind = class_name
    return instance


# Pickles of every format since 2 call it as skda.base.blank. With one name for all formats, an older release gets as
# far as the format number of a newer pickle, and can tell the user to upgrade.
create_uninitialized.__module__, create_uninitialized.__qualname__ = "skda.base", "blank"


def get_public_path(cls: type) -> str | None:
    """Return the import path registered for `cls`, or None if it is not a registered class of this package."""
    return _public_paths.get(cls)


def _reduce_to_public_path(self: Any, protocol: int) -> Any:
    """Implement ``__reduce_ex__`` with a call of `create_uninitialized` as the constructor."""
    reduced = object.__reduce_ex__(self, max(protocol, 2))
    if type(self) not in _public_paths:  # a user's subclass
        return reduced
    return create_uninitialized, (_public_paths[type(self)],), *reduced[2:]


def register_public[T: type](module_name: str) -> Callable[[T], T]:
    """Return a class decorator that makes instances pickle as ``<module_name>.<class name>``."""

    def register_class(cls: T) -> T:
        _public_paths[cls] = f"{module_name}.{cls.__name__}"
        cls.__reduce_ex__ = _reduce_to_public_path  # type: ignore[assignment]
        return cls

    return register_class
