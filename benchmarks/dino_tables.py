"""Reproduce the DINO poster's tables on substitute data: mean absolute error, with labels scaled to [0, 1].

sprites: generated images that resemble dSprites, with 1,000 source images and 100 target labels.
plants: leaf, corn and tablet spectra, with 20 target labels. The other target rows are unlabelled.
DINO-INIT is the poster's method, DINO is the default with its added terms, and mu=0 is DINO-TRAIN without its MMD term.
"""

from itertools import permutations

import numpy as np
from common import create_parser, print_row
from joblib import Parallel, delayed
from tasks import load_suites

import skda
from skda.datasets import make_sprites

METHODS = {
    "NNGP": skda.NeuralKernelRegressor("nngp"),
    "NTKGP": skda.NeuralKernelRegressor("ntk"),
    "AT-GP": skda.ATGPRegressor(),
    "TL-NTK": skda.TLNTKRegressor(),
    "DINO-INIT": skda.DINORegressor(added_terms=False),
    "DINO": skda.DINORegressor(),
    "DINO-TRAIN": skda.DINORegressor("train"),
    "mu=0": skda.DINORegressor("train", mmd_weight=0),
}


def iter_sprite_cases():
    """Yield (name, task, n_labels) for each ordered pair of the three sprite styles."""
    for pair in permutations(["color", "noise", "texture"], 2):
        source, target = (make_sprites(1000, style, random_state=seed) for seed, style in enumerate(pair))
        yield " > ".join(pair), (*source, *target), 100


def iter_plant_cases(data_directory):
    """Yield (name, task, n_labels) for four tasks whose features are spectra."""
    tasks = load_suites(data_directory, "fourteen", "held_out")
    for name in "leaves", "corn", "tablet", "tablet 1":
        yield name, tasks[name], 20


def run_trial(task, n_labels, seed, method_names):
    """Return the test MAE of the mean target label and of each of `method_names`, given `n_labels` random labels."""
    X, y, X_target, y_target = task
    minimum, span = np.r_[y, y_target].min(axis=0), np.ptp(np.r_[y, y_target], axis=0)
    y, y_target = (y - minimum) / span, (y_target - minimum) / span
    labels, test = y_target.copy(), np.random.default_rng(seed).permutation(len(y_target))[n_labels:]
    labels[test] = np.nan
    models = (
        METHODS[name].set_params(random_state=seed).fit(X, y, X_target=X_target, y_target=labels)
        for name in method_names
    )
    predictions = [np.nanmean(labels, axis=0), *(model.predict(X_target[test]) for model in models)]
    return [abs(predicted - y_target[test]).mean() for predicted in predictions]


def main(options):
    """Print each method's MAE for each case of `options.table`, and its mean over the cases."""
    cases = list(iter_sprite_cases() if options.table == "sprites" else iter_plant_cases(options.data_directory))
    jobs = (
        delayed(run_trial)(task, n_labels, seed, options.methods)
        for _, task, n_labels in cases
        for seed in range(options.repeats)
    )
    errors = np.reshape(Parallel(options.jobs)(jobs), (len(cases), options.repeats, -1)).mean(axis=1)
    print_row(f"{options.repeats} repeats", "constant", *options.methods)
    for (name, _, _), case_errors in zip(cases, errors):
        print_row(name, *case_errors)
    print_row("mean", *errors.mean(axis=0))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("table", choices=["sprites", "plants"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    main(parser.parse_args())
