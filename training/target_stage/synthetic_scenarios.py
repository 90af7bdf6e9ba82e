"""Synthetic scenarios that only the target stage trains on: label distributions, and physical laws."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..families.functions import draw_log_uniform, sample_function, sample_shifted_function
from ..task import Task
from .real_scenarios import MAX_TARGET_ROWS, perturb_features

# Each draws labels from a signal of unit variance, and a noise level between 0.03 and 1.
LABEL_SAMPLERS: dict[str, Callable[[np.ndarray, float, np.random.Generator], np.ndarray]] = {
    "normal": lambda signal, noise, rng: rng.normal(signal + 0.5 / noise, noise),
    "centred": lambda signal, noise, rng: rng.normal(signal, noise),
    "heavy-tailed": lambda signal, noise, rng: signal + 5 + noise * rng.standard_t(4, len(signal)),
    "counts": lambda signal, noise, rng: rng.poisson(np.exp(signal.clip(-4, 4) / 2) / noise),
    "skewed": lambda signal, noise, rng: rng.lognormal(signal.clip(-4, 4) * 0.7, noise**0.6),
    "zero-inflated": lambda signal, noise, rng: (rng.logistic(signal) > 1.6) * rng.gamma(1 / noise, 1, len(signal)),
    "claims": lambda signal, noise, rng: (rng.random(len(signal)) < 0.18) * rng.lognormal(signal / 2, noise**0.4),
    "binary": lambda signal, noise, rng: rng.logistic(signal, noise**0.5) > 0,
}
LABEL_PROBABILITIES = [0.27, 0.13, 0.06, 0.08, 0.15, 0.13, 0.12, 0.06]


def sample_distribution_scenario(rng: np.random.Generator) -> list[Task]:
    """Return three targets with labels from one of LABEL_SAMPLERS, and the same, a shifted or an unrelated signal."""
    n_source, n_features = int(draw_log_uniform(rng, 150, 800)), int(draw_log_uniform(rng, 1.5, 30))
    name, noise = str(rng.choice(list(LABEL_SAMPLERS), p=LABEL_PROBABILITIES)), draw_log_uniform(rng, 0.03, 1)
    values = rng.normal(size=(n_source, n_features))
    function, tasks = sample_function(values, rng), []
    X, y = pd.DataFrame(values + 10).add_prefix("x"), LABEL_SAMPLERS[name](function(values), noise, rng)
    for _ in range(3):
        shift = rng.choice([0, 0, 0.3, 0.8])
        rows = rng.normal(
            rng.normal(0, shift, n_features), np.exp(-shift * rng.random()), (MAX_TARGET_ROWS, n_features)
        )
        options = [function, sample_shifted_function(function, values, rng), sample_function(values, rng)]
        signal = options[rng.choice(3, p=[0.45, 0.45, 0.1])](rows)
        X_target, y_target = pd.DataFrame(rows + 10).add_prefix("x"), LABEL_SAMPLERS[name](signal, noise, rng)
        tasks.append(perturb_features(Task(X, y.astype(float), X_target, y_target.astype(float), name), rng))
    return tasks


def sample_physical_law_scenario(rng: np.random.Generator) -> list[Task]:
    """Return noise-free ratios of sums of monomials. Each target perturbs the source's coefficients and exponents."""
    n_source, n_inputs = int(draw_log_uniform(rng, 100, 400)), rng.integers(1, 11)
    log_range = rng.uniform(0.1, 1.2, n_inputs)
    exponents = rng.choice([-2, -1, -0.5, 0.5, 1, 1, 2], (n_inputs, 5)) * (rng.random((n_inputs, 5)) < 0.45)
    exponents[0, 0], coefficients = 1, rng.lognormal(0, 1, 5) * [1, *(rng.random(4) < 0.6)]

    def draw_sample(n_rows: int, change: float) -> tuple[pd.DataFrame, np.ndarray]:
        inputs = rng.uniform(np.exp(-log_range / 2), np.exp(log_range / 2), (n_rows, n_inputs))
        powers = exponents + rng.normal(0, change, exponents.shape) * (rng.random(exponents.shape) < 0.2)
        terms = np.exp(np.log(inputs) @ powers) * coefficients * rng.lognormal(0, change, 5)
        y = terms[:, :3].sum(axis=1) / (1 + terms[:, 3:].sum(axis=1))
        polynomial = rng.normal(size=n_inputs) * (rng.random(n_inputs) < 0.3) @ (inputs ** rng.integers(1, 3)).T
        return pd.DataFrame(inputs).add_prefix("x"), y + change * y.std() * polynomial

    source = draw_sample(n_source, 0)
    return [
        Task(*source, *draw_sample(MAX_TARGET_ROWS, draw_log_uniform(rng, 0.05, 0.7)), "physical law") for _ in range(2)
    ]
