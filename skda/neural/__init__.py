"""The network classes that fitted estimators store. TensorFlow is imported when a network is first trained."""

from ._engine.dense import DenseNetwork
from ._engine.keras_network import KerasNetwork

__all__ = ["DenseNetwork", "KerasNetwork"]
