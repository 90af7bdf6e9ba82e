"""Import TensorFlow and Keras. Other modules import this one inside functions, so that the import is deferred."""

import os
import sys

from ..._utils.environment import apply_environment_defaults

# TensorFlow reads these environment variables once, at startup.
ENVIRONMENT_DEFAULTS = {
    "TF_CPP_MIN_LOG_LEVEL": "3",
    # oneDNN prints a notice at every log level, and barely speeds up the compiled training loop.
    "TF_ENABLE_ONEDNN_OPTS": "0",
    # joblib and Dask limit a worker's threads through OMP_NUM_THREADS, which TensorFlow would ignore.
    "TF_NUM_INTRAOP_THREADS": os.environ.get("OMP_NUM_THREADS", "0"),
}
VARIABLES_SET_BY_TENSORFLOW = [
    "ENABLE_RUNTIME_UPTIME_TELEMETRY",
    "HDF5_PLUGIN_PATH",
    "TF2_BEHAVIOR",
    "TPU_ML_PLATFORM",
    "TPU_ML_PLATFORM_VERSION",
]
if sys.version_info >= (3, 15):
    INSTALL_HINT = "TensorFlow has no build for Python 3.15 or later, so this method needs Python 3.14"
else:
    INSTALL_HINT = "Run: pip install tensorflow. TensorFlow has no build for Intel Macs or Windows on ARM"
IMPORT_ERROR_MESSAGE = (
    f"Training a network, or using your own Keras model, needs TensorFlow and Keras. {INSTALL_HINT}. "
    "Estimators without a network need neither library."
)

with apply_environment_defaults(ENVIRONMENT_DEFAULTS, VARIABLES_SET_BY_TENSORFLOW):
    try:
        import tensorflow as tf  # noqa: I001  (first, since Keras raises an unclear error without it)
        import keras
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(IMPORT_ERROR_MESSAGE, name=error.name) from error

    tf.constant(0)  # starts the runtime while the environment defaults apply

STARTUP_PROCESS_ID = os.getpid()


def check_not_forked() -> None:
    """Raise ValueError in a process that was forked after TensorFlow started, where training would deadlock.

    A forked process has none of TensorFlow's worker threads.
    """
    if os.getpid() != STARTUP_PROCESS_ID:
        raise ValueError(
            f"Process {os.getpid()} was forked after TensorFlow started in process {STARTUP_PROCESS_ID}, so it cannot "
            'train a network. Start workers with multiprocessing.get_context("spawn") or joblib\'s default backend.'
        )


__all__ = ["keras", "tf"]
