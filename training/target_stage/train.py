"""Train the hypernetwork of the target stage on the training split, and write its weights into the package."""

import argparse
from pathlib import Path
from typing import Any

import jax
import joblib
import numpy as np

from skda.ensemble._target.correction import WEIGHTS_FILE

from .cached_task import CachedTask
from .optimization import train_weights
from .task_cache import extract_scenario

CACHE_DIRECTORY = Path(__file__).parents[2] / "build" / "training"


def load_tasks(n_scenarios: int, n_jobs: int, cache_directory: Path, refresh: bool) -> list[CachedTask]:
    """Return the tasks of the first `n_scenarios` scenarios. Unless `refresh`, an earlier result is reused."""
    path = cache_directory / f"target_stage_{n_scenarios}.joblib"
    if refresh or not path.exists():
        jobs = (joblib.delayed(extract_scenario)("training", index) for index in range(n_scenarios))
        cache_directory.mkdir(parents=True, exist_ok=True)
        joblib.dump([task for tasks in joblib.Parallel(n_jobs)(jobs) for task in tasks], path)
    return joblib.load(path)


def run_training(options: Any) -> None:
    """Train with the command-line `options`, and write the weights to ``options.output``."""
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # each thread computes its own task
    jax.config.update("jax_compilation_cache_dir", str(options.cache_directory / "jax"))
    tasks = load_tasks(options.scenarios, options.jobs, options.cache_directory, options.refresh)
    initial_weights = options.initial_weights and dict(np.load(options.initial_weights))
    weights: dict[str, Any] = train_weights(tasks, options.steps, options.seed, options.jobs, initial_weights)
    np.savez(options.output, **weights)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--steps", type=int, default=4000, help="the number of gradient steps")
    parser.add_argument("--scenarios", type=int, default=1500, help="the number of sources to fit")
    parser.add_argument("--seed", type=int, default=0, help="of the initial weights and of the episodes")
    parser.add_argument("--jobs", type=int, default=joblib.cpu_count(), help="the number of processes and threads")
    parser.add_argument("--initial-weights", type=Path, help="continue from this file instead of from random weights")
    parser.add_argument("--output", type=Path, default=Path(str(WEIGHTS_FILE)), help="the file to write")
    parser.add_argument("--cache-directory", type=Path, default=CACHE_DIRECTORY, help="for tasks and compiled code")
    parser.add_argument("--refresh", action="store_true", help="fit the sources again, as after a change to them")
    run_training(parser.parse_args())
