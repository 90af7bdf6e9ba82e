"""Describe how networks are trained, and group those of one architecture into a batched pass that compiles faster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..._utils.arrays import Array
from .dense import DenseNetwork, ForwardPass
from .keras_network import KerasNetwork

type Network = DenseNetwork | KerasNetwork

UNBOUNDED_NORM = 1e30  # a max_norm that has no effect


class NetworkSpec(NamedTuple):
    """A network and the optimiser settings that apply to it."""

    network: Network
    max_norm: float | None = None  # C: bounds the norm of each unit's incoming weights, and of each bias vector
    weight_decay: float = 0.0
    maximize: bool = False  # True for an adversary, which is trained by gradient ascent on the loss
    learning_rate_multiplier: float = 1.0
    shares_input: bool = False  # whether the loss calls it on the same tensor as the preceding network


@dataclass(frozen=True)
class NetworkGroup:
    """Networks of one architecture, whose weights are stacked along the first axis for a batched forward pass."""

    specs: list[NetworkSpec]

    @property
    def architecture(self) -> Network:
        """The first network, which represents the architecture of all."""
        return self.specs[0].network

    @property
    def weights(self) -> list[Array]:
        """Each weight array as float32, stacked over the networks."""
        return [np.array(arrays, np.float32) for arrays in zip(*(spec.network.weights for spec in self.specs))]

    @property
    def step_multipliers(self) -> list[Array]:
        """Per weight array and network, `learning_rate_multiplier`: negated with `maximize`, and 0 if frozen."""
        multipliers = [
            -spec.learning_rate_multiplier if spec.maximize else spec.learning_rate_multiplier for spec in self.specs
        ]
        return self._expand_per_weight(multipliers, frozen_value=0)

    @property
    def max_norms(self) -> list[Array]:
        """Per weight array and network, `max_norm`, or UNBOUNDED_NORM if that is None or the array is frozen."""
        max_norms = [spec.max_norm or UNBOUNDED_NORM for spec in self.specs]
        return self._expand_per_weight(max_norms, frozen_value=UNBOUNDED_NORM)

    @property
    def weight_decays(self) -> list[Array]:
        """Per weight array and network, `weight_decay`, or 0 if the array is frozen."""
        return self._expand_per_weight([spec.weight_decay for spec in self.specs], frozen_value=0)

    def _expand_per_weight(self, values: list[float], frozen_value: float) -> list[Array]:
        """Return `values`, one per network, shaped to broadcast against each array in `weights`.

        Where a network's array is not trainable, `frozen_value` replaces its value.
        """
        table = np.where(np.transpose([spec.network.trainable_mask for spec in self.specs]), values, frozen_value)
        return [
            row.astype(np.float32).reshape(-1, *[1] * np.ndim(weight))
            for row, weight in zip(table, self.architecture.weights)
        ]

    def to_networks(self, stacked_weights: Sequence[Array]) -> list[Network]:
        """Return a copy of each network that has its slice of `stacked_weights`."""
        return [
            replace(spec.network, weights=list(weights)) for spec, weights in zip(self.specs, zip(*stacked_weights))
        ]


def group_networks(specs: Sequence[NetworkSpec]) -> list[NetworkGroup]:
    """Return `specs` as groups, in order.

    A DenseNetwork with `shares_input` joins the preceding group if their signatures are equal.
    """
    groups: list[NetworkGroup] = []
    for spec in specs:
        is_dense = isinstance(spec.network, DenseNetwork)
        if spec.shares_input and is_dense and spec.network.signature == groups[-1].architecture.signature:
            groups[-1].specs.append(spec)
        else:
            groups.append(NetworkGroup([spec]))
    return groups


@dataclass
class BoundGroup:
    """A NetworkGroup bound to the weight tensors, dropout rates and seed of one training step."""

    group: NetworkGroup
    weights: list[Any]
    dropout_rates: Any
    seed: Any
    last_input: Any = None
    last_pass: ForwardPass = ForwardPass([], None, {}, 0.0)

    def run_forward_pass(self, x: Any) -> ForwardPass:
        """Return the forward pass of all networks on `x`, reusing the last one if `x` is the same tensor."""
        if x is not self.last_input:
            self.last_pass = self.group.architecture.call(self.weights, x, self.dropout_rates, self.seed)
            self.last_input = x
        return self.last_pass


class BoundNetwork(NamedTuple):
    """One network of a BoundGroup, as a loss function receives it: a callable from a batch of rows to outputs."""

    bound_group: BoundGroup
    network_index: int

    def __call__(self, x: Any) -> Any:
        return self.bound_group.run_forward_pass(x).outputs[self.network_index]

    def call_frozen(self, x: Any) -> Any:
        """Return the output on `x`, with a gradient that flows to `x` but not to the weights."""
        from .backend import tf

        weights = [tf.stop_gradient(weight) for weight in self.bound_group.weights]
        frozen_group = replace(self.bound_group, weights=weights, last_input=None)
        return frozen_group.run_forward_pass(x).outputs[self.network_index]

    @property
    def hidden(self) -> Any:
        """The activations of the last hidden layer in the most recent call, of shape (n_rows, n_hidden_units)."""
        return self.bound_group.last_pass.hidden[self.network_index]

    @property
    def input_width(self) -> int:
        """The number of input columns, including padding."""
        return self.bound_group.group.architecture.input_width
