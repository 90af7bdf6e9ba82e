"""The hypernetwork on JAX, and its initial weights."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from skda.ensemble._target.hypernetwork.layers import PASS_NAMES, Network
from skda.ensemble._target.hypernetwork.mixture import fit_mixture, mix_components, predict_components

from .episodes import Episode

jax.config.update("jax_enable_x64", True)


@jax.custom_jvp
def invert_covariances(covariances: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Return the inverse and the log-determinant of each of `covariances`."""
    factor = jnp.linalg.cholesky(covariances)
    inverse = solve_triangular(factor, jnp.broadcast_to(jnp.eye(factor.shape[-1]), factor.shape), lower=True)
    return inverse.mT @ inverse, 2 * jnp.log(jnp.linalg.diagonal(factor)).sum(axis=-1)


@invert_covariances.defjvp
def _differentiate_inverse(primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    precision, log_determinant = invert_covariances(*primals)
    return (precision, log_determinant), (-precision @ tangents[0] @ precision, (precision * tangents[0]).sum((-2, -1)))


@dataclass(frozen=True)
class JaxNetwork(Network):
    """A network that JAX can differentiate and compile."""

    xp: Any = jnp

    def stop_gradient[T](self, value: T) -> T:
        return jax.lax.stop_gradient(value)

    def invert_covariances(self, covariances: jax.Array) -> tuple[jax.Array, jax.Array]:
        return invert_covariances(covariances)

    def run_passes[T](self, run_pass: Callable[[Network, str, T], T], state: T) -> T:
        """Run the passes as one loop, so that they are compiled once."""
        suffixes = [name.removeprefix(PASS_NAMES[0]) for name in self.weights if name.startswith(PASS_NAMES[0])]
        stacked = {
            f"pass{suffix}": jnp.stack([self.weights[name + suffix] for name in PASS_NAMES]) for suffix in suffixes
        }
        return jax.lax.scan(
            lambda state, weights: (run_pass(JaxNetwork(weights), "pass", state), None), state, stacked
        )[0]


@dataclass(frozen=True)
class _InitializingNetwork(Network):
    """A network that creates each layer at its first use. Layers that are named "…head" start near 0."""

    rng: np.random.Generator = field(default_factory=np.random.default_rng)

    def apply_dense(self, name: str, x: Any, n_outputs: int) -> Any:
        scale = (0.02 if name.endswith("head") else 1.0) / np.sqrt(x.shape[-1])
        assert isinstance(self.weights, dict)
        self.weights.setdefault(f"{name}.kernel", self.rng.normal(0, scale, (x.shape[-1], n_outputs)))
        self.weights.setdefault(f"{name}.bias", np.zeros(n_outputs))
        return super().apply_dense(name, x, n_outputs)


def initialize_weights(episode: Episode, rng: np.random.Generator) -> Mapping[str, np.ndarray]:
    """Return random weights with the shapes that one `episode` requires."""
    network = _InitializingNetwork({}, rng=rng)
    mixture = fit_mixture(network, episode.task, episode.labelled, episode.labels).mixture
    mix_components(
        network, mixture, episode.queries, *predict_components(np, mixture, episode.queries, episode.labelled)
    )
    return network.weights
