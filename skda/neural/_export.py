"""Express a fitted feature scaler as Keras layers."""

from typing import Any

from .._data.scaling import Standardizer
from .._data.whitening import Whitener
from ._engine.dense import apply_affine_layer, apply_dense_layer


def build_standardized_input(n_features: int, scaler: Standardizer) -> tuple[Any, Any]:
    """Return a float64 ``keras.Input`` of `n_features` raw features, and that tensor transformed by `scaler`."""
    from ._engine.backend import keras

    z = x = keras.Input((n_features,), dtype="float64")
    if len(scaler.columns) < n_features:
        z = keras.ops.take(x, scaler.columns.tolist(), axis=1)
    z = apply_affine_layer(z, scaler.inverse_scale, -scaler.mean * scaler.inverse_scale)
    if isinstance(scaler, Whitener):
        z = z - apply_dense_layer(apply_dense_layer(z, scaler.axes * scaler.damping), scaler.axes.T)
    return x, z
