"""Store a user's Keras model as a configuration and weight arrays, so that training never modifies the original."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._data.scaling import Standardizer
from ..._utils.arrays import Array
from ..._utils.parameters import draw_seed
from ..._utils.public import register_public
from ..._utils.serialization import make_stored_record, store_as
from .dense import ForwardPass
from .keras_inspection import (
    find_normalization_layers,
    find_weighted_layers,
    get_output_activation,
    iter_layers,
    requires_raw_features,
    to_canonical_json,
)

# Matches the dtype policies in a configuration. They are replaced by float32 for training and float64 for prediction.
DTYPE_POLICY_PATTERN = re.compile(r'"(mixed_)?b?float(16|32|64)"')


def _check_model(model: Any, n_features: int, n_outputs: int) -> None:
    """Raise ValueError unless `model` is a single-input Keras model with weights, from `n_features` to `n_outputs`."""
    from .backend import keras

    n_inputs = len(getattr(model, "inputs", None) or [])
    if not isinstance(model, keras.Model) or n_inputs != 1:
        raise ValueError(
            "model must be a Sequential or functional keras.Model that starts with one keras.Input; got "
            f"{type(model).__name__} with {n_inputs} input(s). Build the model from a single keras.Input."
        )
    if not model.weights:
        raise ValueError(f"model {model.name!r} has no weights to train. Add a layer with weights, such as Dense.")
    input_shape, output_shapes = model.inputs[0].shape[1:], [output.shape[1:] for output in model.outputs]
    if None in input_shape or np.prod(input_shape) != n_features or output_shapes != [(n_outputs,)]:
        raise ValueError(
            f"model maps shape {input_shape} to {output_shapes}, but must map {n_features} features to {n_outputs} "
            "output(s). Change its first or last layer, or pass a function of (n_features, n_outputs) that builds it."
        )


@register_public("skda.neural")
@make_stored_record
class KerasNetwork:
    """An immutable copy of a Keras model, with the interface of `DenseNetwork`.

    It stores the JSON configuration, the custom layer classes by name, and the weights.
    """

    config: str = store_as("config")
    custom_classes: dict[str, type] = store_as("classes")
    weights: list[Array] = store_as("weights")
    n_frozen_layers: int = store_as("n_frozen", default=0)
    dropout: tuple[float, ...] = store_as("dropout", default=())  # empty: the rates are part of `config`

    @classmethod
    def from_model(cls, model: Any, n_features: int, n_outputs: int, rng: np.random.Generator | None) -> Self:
        """Validate and copy `model`, a Keras model or a function of (n_features, n_outputs) that builds one.

        Trainable weights are reinitialised with seeds from `rng`, or are copied if `rng` is None.
        """
        from .backend import keras

        if keras.backend.backend() != "tensorflow":
            raise ValueError(
                f"model requires the TensorFlow backend of Keras, but the backend is {keras.backend.backend()!r}. "
                "Set KERAS_BACKEND=tensorflow before importing Keras, or use hidden_layer_sizes."
            )
        if not isinstance(model, keras.Model):
            model = model(n_features, n_outputs)
        _check_model(model, n_features, n_outputs)
        layer_classes = {type(layer).__name__: type(layer) for layer in iter_layers(model)}
        custom_classes = {
            name: layer_class
            for name, layer_class in layer_classes.items()
            if not layer_class.__module__.startswith("keras.")
        }
        config = to_canonical_json(keras.saving.serialize_keras_object(model))
        network = cls(config, custom_classes, model.get_weights())
        try:
            rebuilt = network._build_model("float32", rng or np.random.default_rng(0))
            rebuilt(np.zeros((1, *model.inputs[0].shape[1:]), "float32"))
        except Exception as error:
            raise ValueError(
                f"model {model.name!r} cannot be rebuilt from its configuration. Specify activations by name, replace "
                "any Lambda layer that uses a global name with a layer class, and define get_config on custom layers. "
                f"Keras reported: {error}"
            ) from error
        # Non-trainable weights, such as those of a frozen layer or a Normalization, keep their values.
        weights = [
            reinitialized if rng and variable.trainable else original
            for reinitialized, original, variable in zip(rebuilt.get_weights(), network.weights, model.weights)
        ]
        return replace(network, weights=weights)

    def _build_model(self, dtype: str, rng: np.random.Generator) -> Any:
        """Return a newly initialised Keras model of `dtype` from `config`, with every seed drawn from `rng`."""
        from .backend import keras

        def replace_seed(entry: dict[str, Any]) -> dict[str, Any]:
            return {**entry, "seed": draw_seed(rng)} if "seed" in entry else entry

        config = DTYPE_POLICY_PATTERN.sub(f'"{dtype}"', self.config)
        # The configuration comes from the user's model, so its Lambda layers are trusted.
        return keras.saving.deserialize_keras_object(
            json.loads(config, object_hook=replace_seed), self.custom_classes, safe_mode=False
        )

    def _restore_model(self, dtype: str = "float64") -> Any:
        """Return a new Keras model of `dtype` that has the stored `weights`."""
        model = self._build_model(dtype, np.random.default_rng(0))
        model.set_weights([weight.astype(variable.dtype) for weight, variable in zip(self.weights, model.weights)])
        for layer in find_normalization_layers(model):
            layer.finalize_state()
        return model

    @cached_property
    def _inference_model(self) -> Any:
        """The float64 Keras model that `predict` and `compute_jacobian_factors` evaluate."""
        return self._restore_model()

    @cached_property
    def _training_model(self) -> Any:
        """The float32 Keras model that `call` traces, with its first `n_frozen_layers` weighted layers frozen."""
        model = self._restore_model("float32")
        for layer in find_weighted_layers(model)[: self.n_frozen_layers]:
            layer.trainable = False
        return model

    @property
    def input_width(self) -> int:
        """The number of columns in a training batch: the flattened size of the model's input."""
        return int(np.prod(self._training_model.inputs[0].shape[1:]))

    @property
    def n_hidden_units(self) -> int:
        """The flattened size of the last hidden layer. Raises ValueError if the model has no hidden layer."""
        n_weighted_layers = sum(bool(layer.weights) for layer in self._training_model.layers)
        if n_weighted_layers < 2:
            raise ValueError(
                f"model has no hidden layer: it has {n_weighted_layers} top-level layer(s) with weights, and this "
                "method requires at least 2. Add a hidden layer before the output layer."
            )
        return int(np.prod(self._hidden_tensor.shape[1:]))

    @property
    def _hidden_tensor(self) -> Any:
        """The symbolic input of the last top-level layer that has weights."""
        return [layer for layer in self._training_model.layers if layer.weights][-1].input

    @property
    def n_layers(self) -> int:
        """The number of leaf layers that have weights."""
        return len(find_weighted_layers(self._training_model))

    @property
    def signature(self) -> Any:
        """A hashable key of the compiled program. It includes normalisation statistics, which compile to constants."""
        layers = find_normalization_layers(self._training_model)
        constants = [weight.tobytes() for layer in layers for weight in layer.get_weights()]
        return self.config, tuple(self.custom_classes.values()), self.n_frozen_layers, tuple(constants)

    @property
    def trainable_mask(self) -> list[bool]:
        """For each array in `weights`, whether training updates it."""
        return [variable.trainable for variable in self._training_model.weights]

    @property
    def norm_axes(self) -> list[list[int] | None]:
        """For each array in `weights`, the axes of the max-norm constraint, or None unless it is a kernel or a bias."""
        return [
            {"kernel": list(range(-variable.ndim, -1)), "bias": [-1]}.get(variable.name)
            for variable in self._training_model.weights
        ]

    @property
    def constraints(self) -> list[Any]:
        """For each array in `weights`, the Keras constraint to apply after each step, or None."""
        return [variable.constraint if variable.trainable else None for variable in self._training_model.weights]

    def adapt_scalers(
        self, feature_scaler: Standardizer, label_scaler: Standardizer
    ) -> tuple[Standardizer, Standardizer]:
        """Return the two scalers, restricted to what the model's input and output layers allow.

        Features stay raw if the model preprocesses them. Labels are scaled but not centred for a non-negative output
        activation, and stay raw for any other non-linear one.
        """
        if requires_raw_features(self._training_model):
            feature_scaler = Standardizer.make_identity(len(feature_scaler.columns))
        activation = get_output_activation(self._training_model)
        if activation in ("relu", "softplus", "exponential"):
            root_mean_square = np.hypot(label_scaler.mean, label_scaler.scale)
            label_scaler = Standardizer(0 * label_scaler.mean, root_mean_square, label_scaler.columns)
        elif activation != "linear":
            label_scaler = Standardizer.make_identity(len(label_scaler.columns))
        return feature_scaler, label_scaler

    def freeze_layers(self, n_layers: int) -> Self:
        """Return a copy whose first `n_layers` layers with weights are not trained."""
        return replace(self, n_frozen_layers=n_layers)

    @property
    def has_linear_output(self) -> bool:
        """Whether the last layer is a trainable Dense without activation, so that `scale_outputs` is exact."""
        *_, layer = iter_layers(self._training_model)
        return type(layer).__name__ == "Dense" and layer.trainable and get_output_activation(layer) == "linear"

    def scale_outputs(self, factor: Any) -> Self:
        """Return a copy whose last layer's weights are multiplied by `factor`, a scalar or one value per output."""
        last_layer_ids = {id(variable) for variable in find_weighted_layers(self._training_model)[-1].trainable_weights}
        weights = [
            factor * weight if id(variable) in last_layer_ids else weight
            for variable, weight in zip(self._training_model.weights, self.weights)
        ]
        return replace(self, weights=weights)

    def call(self, weights: Sequence[Any], x: Any, dropout_rates: Any, seed: Any) -> ForwardPass:
        """Run the batch `x` through the model in training mode, with `weights` that have a leading axis of size 1.

        `seed` sets the state of the layers' seed generators. `dropout_rates` is ignored.
        """
        from .backend import keras, tf

        model = self._training_model
        with tf.init_scope():
            two_output_model = keras.Model(model.inputs[0], [model.outputs[0], self._hidden_tensor])
        values = {id(variable): tf.cast(weight[0], variable.dtype) for variable, weight in zip(model.weights, weights)}
        seed_variables = [variable for variable in two_output_model.variables if id(variable) not in values]
        values |= {
            id(variable): tf.cast(tf.stack([seed, tf.constant(index, seed.dtype)]), variable.dtype)
            for index, variable in enumerate(seed_variables)
        }
        (output, hidden), new_state, regularization_losses = two_output_model.stateless_call(
            [values[id(variable)] for variable in two_output_model.trainable_variables],
            [values[id(variable)] for variable in two_output_model.non_trainable_variables],
            tf.reshape(x, (-1, *model.inputs[0].shape[1:])),
            training=True,
            return_losses=True,
        )
        new_values = dict(zip(map(id, two_output_model.non_trainable_variables), new_state))
        state_updates = {
            index: tf.cast(new_values[id(variable)], tf.float32)[None]
            for index, variable in enumerate(model.weights)
            if id(variable) in new_values
        }
        hidden = tf.reshape(hidden, (1, x.shape[0], -1))
        return ForwardPass([output], hidden, state_updates, sum(regularization_losses, 0.0))

    def _reshape_rows(self, Z: Array) -> Array:
        """Return the flat rows `Z` in the model's input shape."""
        return Z.reshape(-1, *self._inference_model.inputs[0].shape[1:])

    def predict(self, Z: Array) -> Array:
        """Return the outputs, of shape (n_rows, n_outputs), for the standardised rows `Z`."""
        return np.asarray(self._inference_model(self._reshape_rows(Z), training=False))

    @cached_property
    def _jacobian_function(self) -> Any:
        """A ``tf.function`` from (rows, output index) to that output's Jacobian, (n_rows, n_trainable_parameters)."""
        from .backend import tf

        model = self._inference_model

        def compute_gradient(row: Any, output_index: Any) -> Any:
            with tf.GradientTape() as tape:
                output = model(row[None], training=False)[0, output_index]
            gradients = tape.gradient(output, model.trainable_weights)
            return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

        def compute_jacobian(rows: Any, output_index: Any) -> Any:
            return tf.map_fn(lambda row: compute_gradient(row, output_index), rows)

        signature = [tf.TensorSpec((None, *model.inputs[0].shape[1:]), tf.float64), tf.TensorSpec((), tf.int32)]
        return tf.function(compute_jacobian, signature, autograph=False)

    def compute_jacobian_factors(self, Z: Array, output_index: int) -> list[tuple[Array, Array]]:
        """Return the Jacobian of output `output_index` at `Z` as one pair of factors: [(Jacobian, ones)]."""
        return [(self._jacobian_function(self._reshape_rows(Z), output_index).numpy(), np.ones((len(Z), 1)))]

    def to_keras(self, x: Any) -> Any:
        """Apply a float64 copy of the model to the symbolic tensor `x` of flat rows, and return the output tensor."""
        from .backend import keras

        model = self._restore_model()
        return model(keras.layers.Reshape(model.inputs[0].shape[1:], dtype="float64")(x))
