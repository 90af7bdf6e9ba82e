"""Import POT, the optimal transport library. This module is imported when a transport problem is first solved."""

import sys

from .._utils.environment import apply_environment_defaults

if sys.version_info >= (3, 15):
    INSTALL_HINT = (
        "POT has no wheel for Python 3.15 or later, so this method needs Python 3.14, or POT built from source"
    )
else:
    INSTALL_HINT = "Run: pip install pot. On Windows for ARM that requires a C++ compiler"

UNUSED_BACKENDS = ("TENSORFLOW", "JAX", "PYTORCH", "CUPY")

# POT's other backends are unused, and importing them takes seconds and prints log messages.
with apply_environment_defaults({f"POT_BACKEND_DISABLE_{name}": "1" for name in UNUSED_BACKENDS}):
    try:
        import ot
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"JDOT and entropic transport need POT. {INSTALL_HINT}.", name=error.name) from error

__all__ = ["ot"]
