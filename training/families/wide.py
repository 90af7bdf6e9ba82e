"""Wide tables: a few relevant columns among up to 400, with categorical columns of up to 60 categories."""

import numpy as np
import pandas as pd

from ..task import Task
from .functions import draw_log_uniform, sample_function, sample_shifted_function

N_TARGET_ROWS = 300


def sample_task(rng: np.random.Generator) -> Task:
    """Return a task in which one categorical column may shift the label and change one slope."""
    n_source, n_relevant = int(draw_log_uniform(rng, 300, 1500)), rng.integers(3, 9)
    n_numeric, n_categorical = int(draw_log_uniform(rng, 10, 400)), rng.choice([0, 1, 3, 15])
    n_rows, is_target = n_source + N_TARGET_ROWS, np.arange(n_source + N_TARGET_ROWS) >= n_source
    correlation = rng.choice([0, 0.3, 0.6])  # between the columns that share one of five factors
    factors = rng.normal(size=(n_rows, 5))[:, rng.integers(5, size=n_numeric)]
    values = np.sqrt(1 - correlation) * rng.normal(size=(n_rows, n_numeric)) + np.sqrt(correlation) * factors
    values[is_target] += rng.normal(0, rng.uniform(0, 0.4), n_numeric)
    relevant = values[:, rng.permutation(n_numeric)[:n_relevant]]
    function = sample_function(relevant[~is_target], rng)
    y = np.where(is_target, sample_shifted_function(function, relevant, rng)(relevant), function(relevant))
    categorical = {}
    for index in range(n_categorical):
        n_categories = int(draw_log_uniform(rng, 3, 60))
        codes = rng.choice(n_categories, n_rows, p=rng.dirichlet(np.full(n_categories, 5)))
        categorical[f"category_{index}"] = [f"c{code}" for code in codes]
        if index == 0:
            intercepts, slopes = rng.normal(size=(2, n_categories)) * rng.uniform(0, 0.8, (2, 1))
            y += intercepts[codes] + slopes[codes] * relevant[:, 0]
    y += rng.normal(0, draw_log_uniform(rng, 0.1, 0.8), n_rows)
    X = pd.concat([pd.DataFrame(values).add_prefix("x"), pd.DataFrame(categorical)], axis=1)
    description = f"{n_source} rows, {n_relevant} of {n_numeric} numeric columns, {n_categorical} categorical"
    return Task(X[:n_source], y[:n_source], X[n_source:], y[n_source:], description)
