"""The default architecture: a fully connected ReLU network that trains in TensorFlow and predicts in NumPy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ..._utils.arrays import Array
from ..._utils.public import register_public
from ..._utils.serialization import make_stored_record, store_as


class ForwardPass(NamedTuple):
    """The result of a forward pass in training mode, for networks whose weights are stacked along the first axis."""

    outputs: Sequence[Any]  # (n_rows, n_outputs) per network
    hidden: Any  # (n_networks, n_rows, n_hidden_units): the input of the last layer
    state_updates: dict[int, Any]  # new values of non-trainable weights, such as moving averages, by weight index
    regularization_loss: Any  # the sum of the Keras layers' regularisers


def round_up_width(n_features: int) -> int:
    """Round `n_features` up to one of a few input widths, so that similar tables share a compiled program."""
    multiple = max(8, 2 ** (n_features.bit_length() - 5))
    return math.ceil(n_features / multiple) * multiple


@register_public("skda.neural")
@make_stored_record
class DenseNetwork:
    """An immutable multilayer perceptron with ReLU hidden layers and a linear output layer.

    `weights` alternates kernels of shape (n_units, n_inputs) and biases. The first kernel is padded with zeros from
    `n_features` to `input_width` columns.
    """

    weights: list[Array] = store_as("weights")
    n_features: int = store_as("n_features")
    dropout: tuple[float, ...] = store_as("dropout", default=())
    n_frozen_layers: int = store_as("n_frozen", default=0)

    has_linear_output = True

    @classmethod
    def create_glorot_uniform(
        cls, layer_sizes: Sequence[int], rng: np.random.Generator, dropout: Sequence[float] = (), input_width: int = 0
    ) -> Self:
        """Return a network with Glorot uniform kernels and zero biases.

        `layer_sizes` runs from the input to the output, and `dropout` has one rate per hidden layer. An `input_width`
        of 0 means ``round_up_width(layer_sizes[0])``.
        """
        weights, n_features = [], layer_sizes[0]
        for fan_in, fan_out in pairwise(layer_sizes):
            limit = np.sqrt(6 / (fan_in + fan_out))
            weights += [rng.uniform(-limit, limit, (fan_out, fan_in)), np.zeros(fan_out)]
        weights[0] = np.pad(weights[0], [(0, 0), (0, (input_width or round_up_width(n_features)) - n_features)])
        return cls(weights, n_features, tuple(dropout) if any(dropout) else ())

    @property
    def input_width(self) -> int:
        """The number of columns in a training batch, including padding."""
        return self.weights[0].shape[1]

    @property
    def n_hidden_units(self) -> int:
        """The number of inputs of the last layer."""
        return self.weights[-2].shape[1]

    @property
    def n_layers(self) -> int:
        """The number of layers that have weights, including the output layer."""
        return len(self.weights) // 2

    @property
    def signature(self) -> Any:
        """A hashable key of the architecture. Networks with equal signatures share a compiled program."""
        return tuple(weight.shape for weight in self.weights), len(self.dropout)

    @property
    def trainable_mask(self) -> list[bool]:
        """For each array in `weights`, whether training updates it."""
        return [index >= 2 * self.n_frozen_layers for index in range(len(self.weights))]

    @property
    def norm_axes(self) -> list[list[int] | None]:
        """For each array in `weights`, the axes over which the max-norm constraint computes the norm."""
        return [[-1]] * len(self.weights)

    @property
    def constraints(self) -> list[Any]:
        """For each array in `weights`, its Keras constraint. This architecture has none."""
        return [None] * len(self.weights)

    def freeze_layers(self, n_layers: int) -> Self:
        """Return a copy whose first `n_layers` layers are not trained."""
        return replace(self, n_frozen_layers=n_layers)

    def scale_outputs(self, factor: Any) -> Self:
        """Return a copy whose outputs are multiplied by `factor`, a scalar or one value per output."""
        kernel, bias = self.weights[-2:]
        return replace(self, weights=[*self.weights[:-2], np.reshape(factor, (-1, 1)) * kernel, factor * bias])

    def call(self, weights: Sequence[Any], x: Any, dropout_rates: Any, seed: Any) -> ForwardPass:
        """Run the batch `x` in training mode through networks of this architecture, given their stacked `weights`."""
        from .backend import tf

        # Activations have shape (n_networks, n_units, n_rows). XLA is slow on products whose left factor is
        # transposed, and this layout avoids one in the gradient of the first kernel.
        n_networks, n_units, input_width = weights[0].shape
        x = tf.matmul(tf.reshape(weights[0], (-1, input_width)), x, transpose_b=True)
        x = hidden = tf.reshape(x, (n_networks, n_units, -1)) + tf.expand_dims(weights[1], 2)
        for layer_index in range(1, self.n_layers):
            hidden = tf.nn.relu(x)
            if self.dropout:
                rate = dropout_rates[layer_index - 1]
                hidden *= tf.where(_draw_uniform(x.shape, seed + layer_index) >= rate, 1 / (1 - rate), 0.0)
            x = tf.matmul(weights[2 * layer_index], hidden) + tf.expand_dims(weights[2 * layer_index + 1], 2)
        return ForwardPass(tf.unstack(tf.transpose(x, (0, 2, 1))), tf.transpose(hidden, (0, 2, 1)), {}, 0.0)

    def _get_layer_weights(self) -> list[tuple[Array, Array]]:
        """Return each layer's (kernel, bias) without padding, with kernels in Keras's shape (n_inputs, n_units)."""
        kernels = [self.weights[0][:, : self.n_features], *self.weights[2::2]]
        return [(kernel.T, bias) for kernel, bias in zip(kernels, self.weights[1::2])]

    def _compute_activations(self, Z: Array) -> list[Array]:
        """Return `Z` followed by the output of each layer, without dropout."""
        activations = [Z]
        for depth, (kernel, bias) in enumerate(self._get_layer_weights(), 1):
            activations.append(activations[-1] @ kernel)
            activations[-1] += bias
            if depth < self.n_layers:
                np.maximum(activations[-1], 0, out=activations[-1])
        return activations

    def predict(self, Z: Array) -> Array:
        """Return the outputs, of shape (n_rows, n_outputs), for the standardised rows `Z`."""
        return self._compute_activations(Z)[-1]

    def compute_jacobian_factors(self, Z: Array, output_index: int) -> list[tuple[Array, Array]]:
        """Return the Jacobian of output `output_index` in factored form: a pair (a, b) per layer, last layer first.

        At row i of `Z`, the gradient with respect to that layer's kernel and bias is the outer product a[i] ⊗ b[i].
        """
        layer_inputs = self._compute_activations(Z)[:-1]
        gradient = np.tile(np.eye(len(self.weights[-1]))[output_index], (len(Z), 1))
        factors: list[tuple[Array, Array]] = []
        for (kernel, _), layer_input in zip(self._get_layer_weights()[::-1], layer_inputs[::-1]):
            if factors:
                gradient = gradient * (factors[-1][0][:, :-1] > 0)
            factors.append((np.column_stack([layer_input, np.ones(len(Z))]), gradient))
            gradient = gradient @ kernel.T if layer_input is not Z else gradient
        return factors

    def to_keras(self, x: Any) -> Any:
        """Apply the network, as float64 Keras layers, to the symbolic tensor `x`, and return the output tensor."""
        from .backend import keras

        for layer_index, (kernel, bias) in enumerate(self._get_layer_weights()):
            is_hidden = layer_index < self.n_layers - 1
            x = apply_dense_layer(x, kernel, bias, "relu" if is_hidden else None)
            if is_hidden and self.dropout:
                x = keras.layers.Dropout(self.dropout[layer_index], seed=layer_index, dtype="float64")(x)
        return x


def apply_affine_layer(x: Any, scale: Array, offset: Array) -> Any:
    """Return ``x * scale + offset`` for the symbolic tensor `x`, through a float64 Keras layer."""
    from .backend import keras

    return keras.layers.Rescaling(scale, offset, dtype="float64")(x)


def apply_dense_layer(x: Any, kernel: Array, bias: Array | None = None, activation: str | None = None) -> Any:
    """Return ``activation(x @ kernel + bias)`` for the symbolic tensor `x`, through a float64 Keras layer."""
    from .backend import keras

    initializer = keras.initializers.GlorotUniform(seed=0)  # without a seed, it advances Python's global random state
    layer = keras.layers.Dense(kernel.shape[1], activation, bias is not None, initializer, dtype="float64")
    x = layer(x)
    layer.set_weights([kernel] if bias is None else [kernel, bias])
    return x


def _draw_uniform(shape: Any, seed: Any) -> Any:
    """Return a float32 tensor of `shape`, uniform on [0, 1), from a multiply-shift hash of the uint32 `seed`.

    The hash compiles and runs far faster than TensorFlow's Philox generator.
    """
    from .backend import tf

    state = tf.constant(np.random.default_rng(0).integers(2**32, size=shape, dtype=np.uint32)) + seed * 0x9E3779B9
    for multiplier in 0x7FEB352D, 0x846CA68B:
        state = tf.bitwise.bitwise_xor(state, tf.bitwise.right_shift(state, 16)) * multiplier
    return tf.cast(tf.cast(tf.bitwise.right_shift(state, 8), tf.int32), tf.float32) * 2.0**-24
