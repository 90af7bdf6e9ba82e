"""Many sites with random intercepts, scales and slopes. The target is one or several new sites."""

import numpy as np
import pandas as pd

from ..task import Task
from .functions import draw_log_uniform, sample_function

N_TARGET_ROWS = 300


def sample_task(rng: np.random.Generator) -> Task:
    """Return a task with the column "site" as its ``domain_column``."""
    n_source_sites, n_target_sites = int(draw_log_uniform(rng, 3, 40)), rng.choice([1, 1, 3, 10])
    n_source, n_features = int(draw_log_uniform(rng, 400, 1000)), rng.integers(2, 9)
    n_sites = n_source_sites + n_target_sites
    sites = np.concatenate(
        [rng.integers(n_source_sites, size=n_source), rng.integers(n_source_sites, n_sites, N_TARGET_ROWS)]
    )
    values = (
        rng.normal(size=(len(sites), n_features)) + rng.normal(0, rng.uniform(0, 0.7), (n_sites, n_features))[sites]
    )
    shared = sample_function(values, rng)(values)
    basis = np.column_stack([np.ones(len(sites)), shared, values[:, 0], sample_function(values, rng)(values)])
    effect_std = np.array([1.5, 0.4, 0.5, 0.4]) * [draw_log_uniform(rng, 0.05, 1) for _ in range(4)]
    noise_std = draw_log_uniform(rng, 0.1, 0.7) * rng.lognormal(0, 0.25, n_sites)
    y = (
        shared
        + np.sum(basis * rng.normal(0, effect_std, (n_sites, 4))[sites], axis=1)
        + rng.normal(0, noise_std[sites])
    )
    X = pd.DataFrame(values).add_prefix("x").assign(site=[f"s{site}" for site in sites])
    description = f"{n_source_sites} source sites, {n_target_sites} target sites"
    return Task(X[:n_source], y[:n_source], X[n_source:], y[n_source:], description, domain_column="site")
