"""Load a model that any release of skda saved."""

import gc
import weakref
from os import PathLike, fspath
from typing import Any

from joblib.numpy_pickle import NumpyUnpickler
from joblib.numpy_pickle_utils import _validate_fileobject_and_memmap

from .._utils.public import LegacyState


class _LegacyTreeUnpickler(NumpyUnpickler):
    """Loads each Tree that the installed scikit-learn cannot construct as a `LegacyState`, added to `legacy_trees`."""

    def __init__(self, path: str, file: Any, legacy_trees: weakref.WeakSet) -> None:
        super().__init__(path, file, ensure_native_byte_order=True)
        self.legacy_trees = legacy_trees

    def find_class(self, module: str, name: str) -> Any:
        """Return the class `name` of `module`, or for scikit-learn's Tree a factory with the `LegacyState` fallback."""
        cls, legacy_trees = super().find_class(module, name), self.legacy_trees

        def construct_tree(*arguments: Any) -> Any:
            try:
                return cls(*arguments)
            except TypeError:
                legacy_trees.add(state := LegacyState())
                return state

        return construct_tree if module.startswith("sklearn.") and name == "Tree" else cls


def load(path: str | PathLike) -> Any:
    """Load a file that ``pickle`` or ``joblib`` saved, with any release of skda and of scikit-learn.

    The default models of skda 0.1 contain scikit-learn trees, on which ``pickle.load`` fails under a newer
    scikit-learn. Like any pickle, the file can execute code: load only files that you created.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed.

    Returns
    -------
    object
        The model, or the list, dict or Pipeline that contains it.

    Examples
    --------
    >>> import joblib, tempfile
    >>> from skda import AutoTransferRegressor
    >>> from skda.export import load
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = joblib.dump(AutoTransferRegressor(), f"{directory}/model.joblib")
    ...     load(f"{directory}/model.joblib")
    AutoTransferRegressor()
    """
    path, legacy_trees = fspath(path), weakref.WeakSet[LegacyState]()
    with open(path, "rb") as raw_file, _validate_fileobject_and_memmap(raw_file, path) as (file, _):
        loaded = _LegacyTreeUnpickler(path, file, legacy_trees).load()
    if legacy_trees:
        gc.collect()  # frees the trees of skda's learners, of which the migration retains only the arrays
    if legacy_trees:
        raise ValueError(
            f"path={path!r} contains a user-supplied estimator with trees of an older scikit-learn, which the "
            "installed version cannot load. Load it with the scikit-learn version that saved it, or refit the model."
        )
    return loaded
