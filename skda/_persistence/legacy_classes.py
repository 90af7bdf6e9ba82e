"""Classes that pickles of format 1 import by name, and that have since been removed or moved."""

from collections.abc import Callable
from pkgutil import resolve_name

LEGACY_STATE = "skda._utils.public:LegacyState"
REPLACEMENTS = {
    "skda.base.TableEncoder": LEGACY_STATE,
    "skda.ensemble.Committee": LEGACY_STATE,
    "skda.ensemble.Correction": LEGACY_STATE,
    "skda.ensemble.CorrectionKernel": LEGACY_STATE,
    "skda.ensemble.Forest": LEGACY_STATE,
    "skda.gaussian_process.DomainBasis": "skda.dino:DomainBasis",
}
ENSEMBLE_CLASS_PATHS = ("skda.AutoTransferRegressor", "skda.ResidualTransferRegressor")


def make_legacy_getattr(module_name: str) -> Callable[[str], type]:
    """Return a module-level ``__getattr__`` that resolves the legacy class names of the module `module_name`."""

    def resolve_legacy_class(name: str) -> type:
        if replacement := REPLACEMENTS.get(f"{module_name}.{name}"):
            return resolve_name(replacement)
        raise AttributeError(f"module {module_name!r} has no attribute {name!r}")

    return resolve_legacy_class
