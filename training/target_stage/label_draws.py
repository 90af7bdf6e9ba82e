"""Which rows of a task are labelled and which are tested, and the faults of those labels."""

import numpy as np

from skda.ensemble._target.recalibration import compute_wrong_label_limit

from ..families.functions import draw_log_uniform
from .cached_task import CachedTask

CORRUPTION_PROBABILITY = 0.08
MIN_CORRUPTED_LABELS = 6


def draw_rows(
    task: CachedTask, n_labels: int, n_queries: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of `n_labels` labelled rows, and of `n_queries` other rows, which may repeat."""
    n_rows = len(task.y)
    priority, is_testable = rng.random(n_rows), np.ones(n_rows, bool)
    if task.is_chronological and rng.random() < 0.85:  # the labels are from a window that precedes the test rows
        end = int(np.clip(rng.uniform(0.15, 0.8) * n_rows, n_labels, n_rows - 10))
        horizon = n_rows if rng.random() < 0.7 else max(end // 4, 10)
        priority[end:] += 1
        is_testable = (np.arange(n_rows) >= end) & (np.arange(n_rows) < end + horizon)
    elif task.groups is not None:
        priority = rng.random(task.groups.max() + 1)[task.groups]
    elif task.rows.sites is not None and rng.random() < 0.2:  # some sites have no label
        codes = np.unique(task.rows.sites, return_inverse=True)[1]
        priority += rng.random(codes.max() + 1)[codes] < 0.4
    elif task.is_labellable is not None:
        priority += ~task.is_labellable
    labelled = np.argsort(priority, kind="stable")[:n_labels]
    is_testable[labelled] = False
    return labelled, np.resize(rng.permutation(np.flatnonzero(is_testable)), n_queries)


def corrupt_labels(task: CachedTask, labelled: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels of the rows `labelled` as a user might record them, and the mask of the wrong ones."""
    y, order = task.y[labelled], rng.permutation(len(labelled))
    noise_std = np.std(
        task.y - task.prediction * task.y.std() / np.hypot(task.prediction.std(), task.rows.noise_std.mean())
    )
    if task.sample_weight is not None and task.bounds[0] != 0 and rng.random() < 0.8:
        relative_std = np.sqrt(task.sample_weight.min() / task.sample_weight[labelled])
        y = y + rng.normal(0, relative_std * draw_log_uniform(rng, noise_std / 2, 2 * task.y.std() + noise_std))
    if len(y) < MIN_CORRUPTED_LABELS or rng.random() > CORRUPTION_PROBABILITY:
        return y, np.zeros(len(y), bool)
    rows = order[: int(draw_log_uniform(rng, 1, compute_wrong_label_limit(len(y))))]
    swapped = order[: len(rows) + len(rows) % 2]
    rows, values = [
        (swapped, y[swapped[::-1]]),
        (swapped, y[swapped[::-1]]),
        (rows, y[rows] * 10.0 ** rng.choice([1, 1, -1, 2, 3])),
        (rows, np.zeros(len(rows))),
        (rows, task.y.mean() + task.y.std() * rng.normal(0, 3, rng.choice([1, len(rows)]))),
    ][rng.integers(5)]
    corrupted = y.copy()
    corrupted[rows] = np.maximum(values, min(task.bounds[0], y.min()))
    return corrupted, corrupted != y
