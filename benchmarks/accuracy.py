"""Compare AutoTransferRegressor with the strongest baselines, on ten real tasks that it was not tuned on. Runs offline.

Each method gets the source and 20 labelled target rows. The error is MSE over variance on the other target rows,
averaged over draws of the 20; "all" is its geometric mean over the tasks. "min" and "max" are the extremes of that
geometric mean for a single draw. "wins" is the fraction of (task, draw) pairs in which AutoTransferRegressor has the
lower error.
"""

from pkgutil import resolve_name

import numpy as np
from baselines import BASELINES, RIDGE, DomainIndicatorRegressor
from bundled import TASK_LOADERS
from common import create_parser, print_row
from joblib import Parallel, delayed
from scipy.stats import gmean
from trials import Score, draw_trial, score_trials

from skda import AutoTransferRegressor, NeuralKernelRegressor, PooledRegressor

METHODS = {
    "AutoTransferRegressor": AutoTransferRegressor(),
    "pooled Gaussian process": NeuralKernelRegressor(),
    **BASELINES,
    "ridge, target only": PooledRegressor(RIDGE, target_weight=1),
}


def main(options):
    """Print a row of errors for each method, and then the interval coverage of AutoTransferRegressor."""
    methods = METHODS | {path: DomainIndicatorRegressor(resolve_name(path)()) for path in options.add}
    tasks, scores = [load_task() for load_task in TASK_LOADERS.values()], {}
    trials_by_task = [[draw_trial(task, options.labels, seed) for seed in range(options.draws)] for task in tasks]
    print_row("", "all", "min", "max", "wins", *(name[:9] for name in TASK_LOADERS))
    with Parallel(options.jobs) as parallel:
        for name, model in methods.items():
            jobs = (delayed(score_trials)(model, task.X, task.y, trials) for task, trials in zip(tasks, trials_by_task))
            scores[name] = np.array(parallel(jobs))
            errors, auto_errors = scores[name][:, :, 0], scores["AutoTransferRegressor"][:, :, 0]
            by_task, by_draw, win_rate = errors.mean(axis=1), gmean(errors, axis=0), np.mean(auto_errors < errors)
            print_row(name, gmean(by_task), by_draw.min(), by_draw.max(), f"{win_rate:.0%}", *by_task)
    auto_scores = scores["AutoTransferRegressor"]
    coverage, task_coverages = Score.aggregate_scores(auto_scores).coverage, auto_scores[:, :, 1].mean(axis=1)
    print_row("coverage of its 90% intervals", coverage, "", "", "", *task_coverages)


if __name__ == "__main__":
    parser = create_parser(__doc__, needs_data=False)
    parser.add_argument(
        "--add",
        nargs="+",
        default=[],
        metavar="CLASS",
        help="more regressors by import path, such as tabpfn.TabPFNRegressor; each is pooled with a domain indicator",
    )
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--jobs", type=int, default=2)
    main(parser.parse_args())
