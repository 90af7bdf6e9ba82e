"""Compare two versions of the default estimator on the same tasks: ``python -m training.compare BASELINE [CANDIDATE]``.

Each version is a git revision, and CANDIDATE defaults to the working tree. Results are cached in build/training/.
"""

import argparse
import hashlib
import io
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from .evaluate import add_task_options
from .summary import average_draws, compare_metrics, compute_fault_costs, find_worst_tasks

REPOSITORY = Path(__file__).parents[1]
CACHE_DIRECTORY = REPOSITORY / "build" / "training"
REPORTING_FILES = ("compare.py", "summary.py", "fit_*.py", "tests")  # changes to these do not invalidate the cache


def export_sources(revision: str | None, directory: Path) -> None:
    """Write skda/ at the git `revision`, or for None from the working tree, and training/ into `directory`."""
    ignore = shutil.ignore_patterns("__pycache__", *REPORTING_FILES)
    shutil.copytree(REPOSITORY / "training", directory / "training", ignore=ignore)
    if revision is None:
        shutil.copytree(REPOSITORY / "skda", directory / "skda", ignore=shutil.ignore_patterns("__pycache__"))
        return
    archive = subprocess.check_output(["git", "archive", revision, "skda"], cwd=REPOSITORY)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(directory)


def hash_directory(directory: Path) -> str:
    """Return a digest of the relative paths and the contents of all files in `directory`."""
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, directory.rglob("*"))):
        digest.update(path.relative_to(directory).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def evaluate_revision(revision: str | None, split: str, n_tasks: int, n_jobs: int) -> pd.DataFrame:
    """Return the results of training.evaluate for `revision`, which runs in a subprocess unless they are cached."""
    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as directory:
        export_sources(revision, Path(directory))
        output = CACHE_DIRECTORY / f"{split}_{n_tasks}_{hash_directory(Path(directory))}.csv"
        if not output.exists():
            arguments = [str(output), f"--split={split}", f"--tasks={n_tasks}", f"--jobs={n_jobs}"]
            command = [sys.executable, "-m", "training.evaluate", *arguments]
            subprocess.run(command, check=True, cwd=directory, env=os.environ | {"PYTHONPATH": directory})
    return pd.read_csv(output)


def print_comparison(results: dict[str, pd.DataFrame]) -> None:
    """Print the comparison of the `results` of "candidate" with those of "baseline"."""
    baseline, candidate = average_draws(results["baseline"]), average_draws(results["candidate"])
    print("Candidate over baseline (geometric mean ± standard error), and rates as baseline → candidate")
    print(compare_metrics(baseline, candidate).to_string())
    print("\nTasks with the highest error ratio")
    print(find_worst_tasks(baseline, candidate).to_string(index=False, float_format="{:.3g}".format))
    print("\nError ratios under injected faults, on real tables")
    print(pd.DataFrame({name: compute_fault_costs(result) for name, result in results.items()}).to_string())
    print()
    for name, result in results.items():
        tasks = result.drop_duplicates("task")
        rejected = tasks["task"][tasks["error"].isna()].tolist()
        print(f"{name}: mean source fit {tasks['fit_seconds'].mean():.2f} s; rejected tasks: {rejected or 'none'}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", help="a git revision")
    parser.add_argument("candidate", nargs="?", help="a git revision (default: the working tree)")
    add_task_options(parser)
    options = parser.parse_args()
    revisions = {"baseline": options.baseline, "candidate": options.candidate}
    print_comparison(
        {
            name: evaluate_revision(revision, options.split, options.tasks, options.jobs)
            for name, revision in revisions.items()
        }
    )
