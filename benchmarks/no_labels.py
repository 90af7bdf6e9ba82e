"""Evaluate every method that needs no target label, on the 24 real tasks of the suites "fourteen" and "field".

A method gets all target rows, without labels, and is scored on them: MSE over their variance. The columns are the
geometric mean of that error; its ratio to that of the same learner with no adaptation; that ratio on the four tasks
whose inputs are spectra and on the twenty others; the number of tasks where it is under 0.9 and over 1.1; its maximum.
"""

import warnings

import numpy as np
from common import create_parser, print_row
from joblib import Parallel, delayed
from scipy.stats import gmean
from tasks import load_suites

import skda

SPECTRAL_TASKS = ["corn", "tablet", "cassava", "leaves"]
BASELINES = {
    "Gaussian process": skda.NeuralKernelRegressor(),
    "network": skda.NetworkRegressor(),
    "narrow network": skda.NetworkRegressor(hidden_layer_sizes=skda.DAREGRAMRegressor().hidden_layer_sizes),
    "kernel ridge": skda.PooledRegressor(skda.GDMRegressor()),
}
WRAPPERS = ["KMM", "KLIEP", "ULSIF", "ClassifierWeighting", "NeighborWeighting", "LabelShift", "IWN"]
WRAPPERS += ["CORAL", "SubspaceAlignment", "TCA", "OptimalTransport", "JDOT", "FeatureSelection"]
NETWORKS = ["DANN", "DeepCORAL", "MDD", "ADDA", "WDGRL", "MCD"]
# By name: the estimator, and the key in BASELINES of the same learner with no adaptation.
METHODS = {
    **{name: (getattr(skda, f"{name}Regressor")(), "Gaussian process") for name in WRAPPERS},
    "OptimalTransport-entropic": (skda.OptimalTransportRegressor(method="entropic"), "Gaussian process"),
    "AutoTransfer": (skda.AutoTransferRegressor(), "Gaussian process"),
    "DM": (skda.GDMRegressor(generalized=False), "kernel ridge"),
    "GDM": (skda.GDMRegressor(), "kernel ridge"),
    "GDM-zero": (skda.GDMRegressor(shrink_to="zero"), "kernel ridge"),
    **{name: (getattr(skda, f"{name}Regressor")(), "network") for name in NETWORKS},
    "DAREGRAM": (skda.DAREGRAMRegressor(), "narrow network"),
}


def compute_target_error(model, task):
    """Fit `model` on `task` without target labels, and return 1 - R² on the target."""
    warnings.simplefilter("ignore")
    return 1 - model.fit(task.X, task.y, X_target=task.X_target).score(task.X_target, task.y_target)


def main(options, parallel):
    """Print a row for each of `options.methods`, and one for each baseline before its first use."""
    tasks = load_suites(options.data_directory, "fourteen", "field")
    is_spectral = np.isin(list(tasks), SPECTRAL_TASKS)

    def compute_task_errors(model):
        return np.array(parallel(delayed(compute_target_error)(model, task) for task in tasks.values()))

    print_row("", "error", "ratio", "spectra", "others", "better", "worse", "worst")
    baseline_errors = {}
    for method_name in options.methods:
        model, baseline_name = METHODS[method_name]
        if baseline_name not in baseline_errors:
            baseline_errors[baseline_name] = compute_task_errors(BASELINES[baseline_name])
            print_row(f"No adaptation: {baseline_name}", gmean(baseline_errors[baseline_name]))
        errors = compute_task_errors(model)
        ratios = errors / baseline_errors[baseline_name]
        means = (gmean(values) for values in (errors, ratios, ratios[is_spectral], ratios[~is_spectral]))
        print_row(method_name, *means, np.sum(ratios < 0.9), np.sum(ratios > 1.1), ratios.max())


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    with Parallel(options.jobs) as parallel:
        main(options, parallel)
