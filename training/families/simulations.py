"""Multi-fidelity simulations: smooth functions without noise, on a uniform design."""

import numpy as np
import pandas as pd

from ..task import Task
from .functions import draw_log_uniform, sample_function, sample_shifted_function

N_TARGET_ROWS = 300


def sample_task(rng: np.random.Generator) -> Task:
    """Return a task whose low fidelity, the source, may also evaluate the function at displaced inputs."""
    n_source, n_inputs = int(draw_log_uniform(rng, 100, 800)), rng.integers(2, 9)
    inputs = rng.uniform(-np.sqrt(3), np.sqrt(3), (n_source + N_TARGET_ROWS, n_inputs))
    function = sample_function(inputs, rng, smooth=True)
    distortion = rng.choice([0, 0.05, 0.2])
    distorted = inputs * np.exp(rng.normal(0, distortion, n_inputs)) + rng.normal(0, distortion, n_inputs)
    y = np.concatenate(
        [function(distorted[:n_source]), sample_shifted_function(function, inputs, rng, smooth=True)(inputs[n_source:])]
    )
    y = np.exp(y / 2) if rng.random() < 0.3 else y + rng.uniform(-5, 5)
    X = pd.DataFrame((inputs + rng.uniform(1, 6, n_inputs)) * 10 ** rng.uniform(-2, 3, n_inputs)).add_prefix("x")
    description = f"{n_source} rows, {n_inputs} inputs, distortion {distortion}"
    return Task(X[:n_source], y[:n_source], X[n_source:], y[n_source:], description)
