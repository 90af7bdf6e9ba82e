"""scikit-learn estimators for domain adaptation in regression."""

import lazy_loader

__version__ = "0.3.0"

# The public names are in __init__.pyi, and each is imported on first use.
__getattr__, __dir__, _public_names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _public_names if name.endswith("Regressor")]
