"""Evaluate any method on the larger suites: MSE over variance on the unlabelled target rows, which it does not see.

The first number is a mean over draws of the labels, and a geometric mean over the tasks; each task's error follows.
"superconductivity" is the WANN paper's protocol: 12 pairs, 10 labels, and MSE over the training labels' variance.
"""

from itertools import permutations

import numpy as np
from baselines import BASELINES, RIDGE
from common import PAPER_WANN_PARAMS, SUPERCONDUCTIVITY_PARAMS, create_parser, print_row
from joblib import Parallel, delayed
from tasks import SUITES, load_suites, load_table
from trials import Score, draw_trial, make_fit_function, score_trials

import skda

METHODS = {name.removesuffix("Regressor"): getattr(skda, name)() for name in skda.__all__} | {
    "DINO-INIT": skda.DINORegressor(added_terms=False),
    "DINO-TRAIN": skda.DINORegressor("train"),
    "DINO-TRAIN-mu0": skda.DINORegressor("train", mmd_weight=0),
    "network-calibrated": skda.NetworkRegressor(calibrate=True),
    "source-ridge": skda.PooledRegressor(RIDGE, 0),
    "target-ridge": skda.PooledRegressor(RIDGE, 1),
    "WANN-paper": skda.WANNRegressor(**SUPERCONDUCTIVITY_PARAMS, **PAPER_WANN_PARAMS, weighter_max_norm=0.1),
    "network-paper": skda.NetworkRegressor(**SUPERCONDUCTIVITY_PARAMS),
    **{name.replace(",", "").replace(" ", "-"): model for name, model in BASELINES.items()},
}
SOURCE_LABEL_TRANSFORMS = {
    "real": lambda y: y,
    "noise": lambda y: np.random.default_rng(0).normal(y.mean(), y.std(), len(y)),
    "negated": lambda y: -y,
}


def run_suite(options, n_labels, parallel):
    """Print each method's error and coverage on the tasks of `options.suite` with `n_labels` + 15 rows or more."""
    tasks = load_suites(options.data_directory, options.suite)
    tasks = {name: task for name, task in tasks.items() if len(task.y_target) >= n_labels + 15}
    print(f"{n_labels} labels, {options.source} source:", *tasks, sep=" | ")
    for method_name in options.methods:
        jobs = (
            delayed(score_trials)(
                METHODS[method_name],
                task.X,
                SOURCE_LABEL_TRANSFORMS[options.source](task.y),
                [draw_trial(task, n_labels, seed) for seed in range(options.draws)],
            )
            for task in tasks.values()
        )
        scores = np.array(parallel(jobs))
        errors, coverages = scores.mean(axis=1).T[:2]
        print_row(method_name, Score.aggregate_scores(scores).error, " ".join(f"{error:.3f}" for error in errors))
        if not np.isnan(coverages).any():
            print_row("  coverage: mean, minimum", coverages.mean(), coverages.min())


def score_superconductivity_pair(data_directory, method_name, domain_pair, n_draws):
    """Return the test MSE over the training labels' variance, for each draw of 10 labels of `domain_pair[1]`."""
    table, errors = load_table(data_directory, "superconductivity"), []
    X, y = table["X"].to_numpy(), table["y"][:, 0]
    source, target = (np.flatnonzero(table["domain"] == domain) for domain in domain_pair)
    fit_target = make_fit_function(METHODS[method_name], X[source], y[source])
    for seed in range(n_draws):
        test, labelled = np.split(np.random.RandomState(seed).permutation(target), [-10])
        residuals = fit_target(X_target=X[labelled], y_target=y[labelled]).predict(X[test]) - y[test]
        errors.append(np.mean(residuals**2) / y[np.r_[source, labelled]].var())
    return errors


def run_superconductivity(options, parallel):
    """Print each method's mean error over all ordered pairs of domains, overall and for each draw."""
    pairs = list(permutations(np.unique(load_table(options.data_directory, "superconductivity")["domain"]), 2))
    for method_name in options.methods:
        errors = parallel(
            delayed(score_superconductivity_pair)(options.data_directory, method_name, pair, options.draws)
            for pair in pairs
        )
        print_row(f"{method_name}: mean, then each draw", np.mean(errors), *np.mean(errors, axis=0))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--suite", choices=[*SUITES, "superconductivity"], default="fourteen")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["AutoTransfer", "DINO", "WANN"])
    parser.add_argument("--labels", nargs="+", type=int, default=[20])
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--source", choices=SOURCE_LABEL_TRANSFORMS, default="real")
    options = parser.parse_args()
    with Parallel(options.jobs) as parallel:
        if options.suite == "superconductivity":
            run_superconductivity(options, parallel)
        else:
            for n_labels in options.labels:
                run_suite(options, n_labels, parallel)
