"""Run independent fits on the active joblib backend."""

from collections.abc import Sequence
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel
from tqdm.auto import tqdm


def run_jobs(jobs: Sequence[Any], n_jobs: int | None, verbose: bool = False) -> list[Any]:
    """Return the results of the ``delayed`` calls `jobs`, in order, from `n_jobs` workers. `verbose` shows progress."""
    use_generator = verbose and get_active_backend()[0].supports_return_generator
    results = Parallel(n_jobs, return_as="generator" if use_generator else "list")(jobs)
    return list(tqdm(results, total=len(jobs), unit="fit", disable=not verbose))
