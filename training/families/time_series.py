"""Dated rows with trends, seasons and steps. The target is the period that follows the source."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from ..task import Task
from .functions import draw_log_uniform, sample_function, sample_shifted_function

N_TARGET_ROWS = 360
PERIODS_IN_DAYS = {"daily cycle": 1, "weekly cycle": 7, "annual cycle": 365.25}


def sample_task(rng: np.random.Generator) -> Task:
    """Return a chronological task. It may have a second date column, before the time axis, that is unrelated to it."""
    n_source, n_features = int(draw_log_uniform(rng, 300, 1500)), rng.integers(2, 7)
    n_rows, step_hours = n_source + N_TARGET_ROWS, rng.choice([5, 24, 24, 48])
    days, is_target = np.arange(n_rows) * step_hours / 24, np.arange(n_rows) >= n_source
    autocorrelation = rng.choice([0, 0.7, 0.95])
    values = lfilter(
        [np.sqrt(1 - autocorrelation**2)], [1, -autocorrelation], rng.normal(size=(n_rows, n_features)), axis=0
    )
    function = sample_function(values, rng)
    target_function = sample_shifted_function(function, values, rng) if rng.random() < 0.5 else function
    y = np.where(is_target, target_function(values), function(values))

    def draw_step(first_row: float, last_row: float) -> np.ndarray:
        return 1.0 * (np.arange(n_rows) > rng.uniform(first_row, last_row))

    components = {  # each with its probability
        "trend": (0.4, 2 * days / days[n_source]),
        "random walk": (0.25, np.cumsum(rng.normal(size=n_rows)) / np.sqrt(n_source)),
        "source step": (0.25, 2 * draw_step(0.1 * n_source, 0.9 * n_source)),
        "target step": (0.1, 2 * draw_step(n_source + 20, n_source + 100)),
    } | {
        name: (0.35, np.sin(2 * np.pi * (days / period + rng.random())))
        for name, period in PERIODS_IN_DAYS.items()
        if period > step_hours / 12 and days[n_source] > period
    }
    present = [name for name, (probability, _) in components.items() if rng.random() < probability]
    for name in present:
        y += rng.choice([-1, 1]) * draw_log_uniform(rng, 0.3, 2) * components[name][1]
    y += rng.normal(0, draw_log_uniform(rng, 0.1, 0.7), n_rows)
    start = pd.Timestamp("2015") + pd.Timedelta(days=int(rng.integers(2000)))
    X = pd.DataFrame(values).add_prefix("x").assign(date=start + pd.to_timedelta(np.arange(n_rows) * step_hours, "h"))
    if rng.random() < 0.2:
        X.insert(0, "installed", start - pd.to_timedelta(rng.integers(3000, size=n_rows), "D"))
        present.append("second date")
    description = ", ".join([f"{n_source} rows every {step_hours} h", *present])
    return Task(X[:n_source], y[:n_source], X[n_source:], y[n_source:], description, is_chronological=True)
