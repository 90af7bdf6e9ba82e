"""Temporary environment variables, for a library that reads them once during its initialisation."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


@contextmanager
def apply_environment_defaults(defaults: dict[str, str], library_variables: Sequence[str] = ()) -> Iterator[None]:
    """Within the context, set each environment variable in `defaults` that is not already set.

    On exit, unset those whose value is unchanged. Also unset `library_variables`, which the library sets itself,
    unless they were set on entry.
    """
    applied = {name: value for name, value in defaults.items() if name not in os.environ}
    unset_on_entry = [name for name in library_variables if name not in os.environ]
    os.environ.update(applied)
    try:
        yield
    finally:
        unchanged = [name for name, value in applied.items() if os.environ.get(name) == value]
        for name in unchanged + unset_on_entry:
            os.environ.pop(name, None)
