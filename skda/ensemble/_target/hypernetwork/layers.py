"""Network layers, the functions that bound their inputs and outputs, and the backend that runs them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .records import Tensor

PASS_NAMES = ("pass_1", "pass_2", "pass_3")  # the prefixes of the layers that follow each conditioning but the last


@dataclass(frozen=True)
class Network:
    """The weights by layer name, and an array namespace. Training overrides the first three methods with JAX's."""

    weights: Mapping[str, Tensor]
    xp: Any = np

    def stop_gradient[T](self, value: T) -> T:
        """Return `value`, which training does not differentiate."""
        return value

    def invert_covariances(self, covariances: Tensor) -> tuple[Tensor, Tensor]:
        """Return the inverse and the log-determinant of each of the matrices `covariances`."""
        return np.linalg.inv(covariances), np.linalg.slogdet(covariances).logabsdet

    def run_passes[T](self, run_pass: Callable[[Network, str, T], T], state: T) -> T:
        """Return `state` after ``run_pass(self, name, state)`` for each of PASS_NAMES."""
        for name in PASS_NAMES:
            state = run_pass(self, name, state)
        return state

    def apply_dense(self, name: str, x: Tensor, n_outputs: int) -> Tensor:
        """Return the affine layer `name` applied to the last axis of `x`. Only initialisation reads `n_outputs`."""
        return x @ self.weights[f"{name}.kernel"] + self.weights[f"{name}.bias"]

    def apply_hidden(self, name: str, inputs: list[Tensor], width: int, conditioning: Tensor = 0.0) -> Tensor:
        """Return the activations of a layer on the concatenated `inputs`, with `conditioning` added before them."""
        return self.xp.maximum(self.apply_dense(name, self.xp.concat(inputs, axis=-1), width) + conditioning, 0.0)

    def normalize(self, x: Tensor) -> Tensor:
        """Return `x` with a root mean square of 1 along its last axis."""
        return x / self.xp.sqrt(self.xp.vecdot(x, x)[..., None] / x.shape[-1] + 1e-2)


def soft_clip(xp: Any, x: Tensor, limit: float) -> Tensor:
    """Return `x`, saturating smoothly at ±`limit`."""
    return limit * xp.tanh(x / limit)


def compute_sigmoid(xp: Any, x: Tensor) -> Tensor:
    """Return 1 / (1 + exp(-x)), without overflow."""
    return (1 + xp.tanh(x / 2)) / 2


def compute_softmax(xp: Any, logits: Tensor) -> Tensor:
    """Return the softmax of `logits` along the first axis."""
    odds = xp.exp(logits - xp.max(logits, axis=0))
    return odds / xp.sum(odds, axis=0)


def compute_weighted_mean(xp: Any, values: Tensor, weights: Tensor) -> Tensor:
    """Return the mean of `values` along the last axis."""
    return xp.vecdot(values, weights) / xp.sum(weights, axis=-1)
