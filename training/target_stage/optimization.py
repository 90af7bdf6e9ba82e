"""Stochastic gradient descent on episodes."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from jax.flatten_util import ravel_pytree

from .cached_task import CachedTask
from .episodes import Bucket, Episode, sample_episodes
from .jax_network import initialize_weights
from .loss import compute_task_loss

type Weights = Mapping[str, Any]

BATCH = (Bucket(25, 104),) * 4 + (Bucket(9, 24),) * 10 + (Bucket(1, 8),) * 6  # one task each, the slowest first
LEARNING_RATE, WEIGHT_DECAY = 6e-3, 0.05
MAX_GRADIENT_NORM = 20.0  # of one task
LOG_INTERVAL = 100
# A task is drawn with odds of 1, or as listed. Most of these families have only one task per scenario.
FAMILY_ODDS = {"time series": 2.5, "sites": 3.5, "wide": 2.5, "spectra": 2.5, "site": 1.5}


@jax.jit
def compute_gradient(weights: Weights, episodes: Episode) -> tuple[jax.Array, dict[str, jax.Array]]:
    """Return the clipped gradient of one task's loss as a vector, or 0 if it is not finite; and the task's scores."""
    gradient, scores = jax.grad(compute_task_loss, has_aux=True)(weights, episodes)
    vector = ravel_pytree(gradient)[0]
    norm = jnp.linalg.norm(vector)
    clipped = jnp.where(jnp.isfinite(norm), vector * jnp.minimum(1, MAX_GRADIENT_NORM / norm), 0)
    return clipped, scores | {"clipped": norm > MAX_GRADIENT_NORM, "not_finite": ~jnp.isfinite(norm)}


def make_optimizer(n_steps: int) -> optax.GradientTransformation:
    """Return Muon for the kernels and Adam for the biases, with a warm-up and then a linear decay to 0."""
    n_warmup = max(n_steps // 50, 1)
    schedules = [optax.linear_schedule(0, LEARNING_RATE, n_warmup), optax.linear_schedule(LEARNING_RATE, 0, n_steps)]
    return optax.contrib.muon(optax.join_schedules(schedules, [n_warmup]), weight_decay=WEIGHT_DECAY)


def train_weights(
    tasks: list[CachedTask],
    n_steps: int,
    seed: int = 0,
    n_threads: int | None = None,
    initial_weights: Weights | None = None,
    batch: tuple[Bucket, ...] = BATCH,
) -> dict[str, np.ndarray]:
    """Return the weights after `n_steps` steps on `tasks`, in float32. They do not depend on `n_threads`."""
    rng, optimizer = np.random.default_rng(seed), make_optimizer(n_steps)
    example = jax.tree.map(lambda values: values[0], sample_episodes(tasks[0], batch[0], rng))
    weights = {
        name: jnp.asarray(values, float)
        for name, values in (initial_weights or initialize_weights(example, rng)).items()
    }
    odds, unravel = np.array([FAMILY_ODDS.get(task.family, 1.0) for task in tasks]), ravel_pytree(weights)[1]

    @jax.jit
    def apply_gradient(weights: Weights, state: Any, gradient: jax.Array) -> tuple[Any, Any]:
        updates, state = optimizer.update(unravel(gradient), state, weights)
        return optax.apply_updates(weights, updates), state

    def differentiate_task(weights: Weights, index: int, bucket: Bucket, rng: np.random.Generator) -> Any:
        return jax.device_get(compute_gradient(weights, sample_episodes(tasks[index], bucket, rng)))

    state = optimizer.init(weights)
    history: list[dict[str, Any]] = []
    with ThreadPoolExecutor(n_threads) as executor:
        for step in range(1, n_steps + 1):
            indices = rng.choice(len(tasks), len(batch), p=odds / odds.sum())
            gradients, scores = zip(
                *executor.map(differentiate_task, repeat(weights), indices, batch, rng.spawn(len(batch)))
            )
            weights, state = apply_gradient(weights, state, sum(gradients) / len(batch))
            history += scores
            if step % LOG_INTERVAL == 0:
                means = pd.DataFrame(history).astype(float).mean()
                print(f"step {step}:", ", ".join(f"{name} {mean:.3f}" for name, mean in means.items()), flush=True)
                history.clear()
    return {name: np.asarray(values, np.float32) for name, values in weights.items()}
