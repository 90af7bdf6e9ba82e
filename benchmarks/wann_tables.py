"""Reproduce the WANN paper's Table 1 (superconductivity), Figure 3 (kin, kin-curve) and Table 2 (reviews).

The labelled target rows are drawn again on each repeat. Errors are MSE x 1000, and x 10,000 for kin.
"""

import warnings
from itertools import permutations

import numpy as np
from common import (
    KIN_PARAMS,
    PAPER_WANN_PARAMS,
    REVIEWS_PARAMS,
    SUPERCONDUCTIVITY_PARAMS,
    create_parser,
    print_row,
    time_call,
)
from joblib import Parallel, delayed
from sklearn.dummy import DummyRegressor
from sklearn.preprocessing import StandardScaler
from tasks import load_table

import skda

BOOSTING_PARAMS = {"paper": {}, "short": {"n_stages": 4, "n_estimators": 2, "cv": 2}}


def make_models(experiment, boosting):
    """Return the estimators of `experiment` by column name. `boosting` is a key of BOOSTING_PARAMS."""
    params, weighter_max_norm = {
        "superconductivity": (SUPERCONDUCTIVITY_PARAMS, 0.1),
        "kin": (KIN_PARAMS, 1),
        "reviews": (REVIEWS_PARAMS, 0.2),
    }[experiment]
    params = params | {"standardize": False}  # `run_trial` scales the data as the paper does
    network = skda.NetworkRegressor(**params)
    if experiment == "superconductivity":
        extra_models = {"Tgt Only": skda.PooledRegressor(network, 1), "Src Only": skda.PooledRegressor(network, 0)}
    else:
        extra_models = {
            "KLIEP": skda.KLIEPRegressor(network),
            "KMM": skda.KMMRegressor(network),
            "GDM": skda.GDMRegressor(),
        }
    return {
        "constant": skda.PooledRegressor(DummyRegressor(), 1),
        **extra_models,
        "No Re.": network,
        "DANN": skda.DANNRegressor(**params, adversarial_weight=0.03),
        "TrAdaB.": skda.TrAdaBoostR2Regressor(network, **BOOSTING_PARAMS[boosting]),
        "WANN": skda.WANNRegressor(**params, **PAPER_WANN_PARAMS, weighter_max_norm=weighter_max_norm),
        "NNGP": skda.NeuralKernelRegressor(),
        "DINO": skda.DINORegressor(),
        "Auto": skda.AutoTransferRegressor(),
    }


def load_experiment(data_directory, experiment):
    """Return the features, the labels and the domain name of each row of the table that `experiment` uses."""
    table = load_table(data_directory, {"kin": "kin8", "reviews": "amazon_reviews"}.get(experiment, experiment))
    return table["X"].to_numpy(), table["y"][:, 0], table["domain"]


def run_trial(data_directory, experiment, models, domain_pair, seed, n_labels=None, shared_labels=False):
    """Return (test MSE, fit seconds) for each of `models`, on one draw from the (source, target) `domain_pair`.

    `n_labels` defaults to the paper's. With `shared_labels`, the draw of the target does not depend on the source.
    """
    warnings.simplefilter("ignore")
    X, y, domains = load_experiment(data_directory, experiment)
    rng = np.random.default_rng([seed, *"".join(domain_pair).encode()])
    source, target = (rng.permutation(np.flatnonzero(domains == domain)) for domain in domain_pair)
    if shared_labels:
        target = np.random.default_rng([seed, *domain_pair[1].encode()]).permutation(np.sort(target))
    sizes = {"kin": (200, 10, 400), "reviews": (700, 50, 1000)}
    n_train, default_n_labels, n_test = sizes.get(experiment, (None, 10, None))
    n_labels = n_labels or default_n_labels
    # On superconductivity the test rows are the unlabelled target rows.
    source, train, test = source[:n_train], target[:n_train], target[n_train or n_labels :][:n_test]
    if experiment == "superconductivity":
        labelled = np.r_[source, train[:n_labels]]
        X, y = StandardScaler().fit(X[labelled]).transform(X), (y - y[labelled].mean()) / y[labelled].std()
    elif experiment == "reviews":
        y = (y - y[source].mean()) / y[source].std()
    labels, results = np.where(np.arange(len(train)) < n_labels, y[train], np.nan), []
    for model in models.values():
        model.set_params(random_state=seed)
        seconds = time_call(lambda model=model: model.fit(X[source], y[source], X_target=X[train], y_target=labels))
        results.append((np.mean((model.predict(X[test]) - y[test]) ** 2), seconds))
    return results


def configure_experiment(options):
    """Return the experiment's name, its models by name, and its cases as (domain pair, n_labels or None)."""
    experiment = options.experiment.removesuffix("-curve")
    models = make_models(experiment, options.boosting)
    models = {name: models[name] for name in options.methods or models}
    if options.experiment == "kin-curve":
        models = {name: models[name] for name in options.methods or ("constant", "No Re.", "WANN", "DINO", "Auto")}
        pairs = [("kin-8fm", "kin-8nh"), ("kin-8nh", "kin-8fm"), ("kin-8nh", "kin-8nm")]
        return experiment, models, [(pair, n_labels) for pair in pairs for n_labels in (3, 10, 30, 100)]
    domains = np.unique(load_experiment(options.data_directory, experiment)[2]).tolist()
    return experiment, models, [(pair, None) for pair in permutations(domains, 2)]


def print_results(experiment, models, cases, results):
    """Print errors by case and by repeat, then summary statistics. `results` are `run_trial`'s, by case and repeat."""
    errors, durations = np.reshape(results, (len(cases), -1, len(models), 2)).transpose(3, 0, 1, 2)
    errors, n_repeats = errors * (1e4 if experiment == "kin" else 1e3), errors.shape[1]
    print_row(f"{n_repeats} repeats", *models)
    for (pair, n_labels), case_errors in zip(cases, errors):
        suffix = f", {n_labels} labels" if n_labels else ""
        print_row(" > ".join(pair) + suffix, *map(round, case_errors.mean(axis=0)))
    print_row("mean", *map(round, errors.mean(axis=(0, 1))))
    for repeat, repeat_errors in enumerate(errors.mean(axis=0)):
        print_row(f"  repeat {repeat}", *map(round, repeat_errors))
    print_row("standard error", *map(round, errors.mean(axis=0).std(axis=0) / np.sqrt(max(n_repeats - 1, 1))))
    print_row("mean rank", *(errors.mean(axis=1).argsort().argsort() + 1.0).mean(axis=0))
    print_row("median fit on one core, s", *np.median(durations, axis=(0, 1)))


def main(options):
    """Run every case of `options.experiment` `options.repeats` times, and print the results."""
    experiment, models, cases = configure_experiment(options)
    jobs = (
        delayed(run_trial)(options.data_directory, experiment, models, pair, seed, n_labels, options.shared_labels)
        for pair, n_labels in cases
        for seed in range(options.repeats)
    )
    print_results(experiment, models, cases, Parallel(options.jobs)(jobs))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("experiment", choices=["superconductivity", "kin", "kin-curve", "reviews"])
    parser.add_argument("--methods", nargs="+", help="a subset of the table's columns, by name")
    parser.add_argument("--shared-labels", action="store_true", help="one draw per target, as in the authors' code")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument(
        "--boosting", choices=BOOSTING_PARAMS, default="paper", help="short: at most 21 networks, not 264"
    )
    main(parser.parse_args())
