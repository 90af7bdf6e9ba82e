"""Evaluate AutoTransferRegressor with each data fault, with labels from the first weeks, and with active learning.

It gets 20 labelled rows, and the test rows without labels. The interval score is the 90% interval's width plus 20 times
the distance from the label to the interval, over the standard deviation of the labels.
"""

from dataclasses import replace

import numpy as np
from common import create_parser, print_row
from data_faults import DATA_FAULTS, rank_continuous_columns
from joblib import Parallel, delayed
from tasks import iter_temporal_cases, load_suites
from trials import Score, draw_trial, score_trials

from skda import AutoTransferRegressor

N_LABELS, MAX_POOL_ROWS = 20, 600


def score_data_faults(task, n_draws):
    """Return the scores on `task` with each data fault, of shape (len(DATA_FAULTS), n_draws, 4)."""
    columns = rank_continuous_columns(task)
    trials = [
        apply_fault(draw_trial(task, N_LABELS, seed), columns, np.random.default_rng([seed, len(task.y_target)]))
        for apply_fault in DATA_FAULTS.values()
        for seed in range(n_draws)
    ]
    scores = score_trials(AutoTransferRegressor(), task.X, task.y, trials, include_unlabelled=True)
    return np.reshape(scores, (len(DATA_FAULTS), n_draws, -1))


def score_active_learning(task, n_draws):
    """Return scores of shape (2, n_draws, 4): with random rows of each pool labelled, and with `rows_to_label`'s."""
    source_model, trials = AutoTransferRegressor().fit(task.X, task.y), []
    for seed in range(n_draws):
        pool = draw_trial(task, min(len(task.y_target) // 2, MAX_POOL_ROWS), seed)
        for indices in np.arange(N_LABELS), source_model.rows_to_label(pool.X_labelled, N_LABELS):
            trials.append(replace(pool, X_labelled=pool.X_labelled[indices], y_labelled=pool.y_labelled[indices]))
    scores = score_trials(source_model, task.X, task.y, trials, include_unlabelled=True)
    return np.array([scores[::2], scores[1::2]])


def print_scores(name, scores):
    """Print the aggregate error, coverage and interval score of `scores`, of shape (n_tasks, n_draws, 4)."""
    score = Score.aggregate_scores(scores)
    print_row(name, score.error, score.coverage, score.interval_score)


def main(options, parallel):
    """Print a row for each data fault, for the temporal splits, and for random and active selection on two suites."""
    print_row("", "error", "coverage", "interval")
    tasks = load_suites(options.data_directory, "field").values()
    results = parallel(delayed(score_data_faults)(task, options.draws) for task in tasks)
    for fault_name, scores in zip(DATA_FAULTS, np.swapaxes(results, 0, 1)):
        print_scores(fault_name, scores)
    jobs = (
        delayed(score_trials)(AutoTransferRegressor(), X, y, [trial], include_unlabelled=True)
        for X, y, trial in iter_temporal_cases(options.data_directory)
    )
    print_scores("temporal split", parallel(jobs))
    for suite_name in "field", "fourteen":
        tasks = [task for task in load_suites(options.data_directory, suite_name).values() if len(task.y_target) >= 100]
        results = parallel(delayed(score_active_learning)(task, options.draws) for task in tasks)
        for strategy, scores in zip(["random", "selected"], np.swapaxes(results, 0, 1)):
            print_scores(f"{suite_name}, {strategy} rows of a pool", scores)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--draws", type=int, default=10)
    options = parser.parse_args()
    with Parallel(options.jobs) as parallel:
        main(options, parallel)
