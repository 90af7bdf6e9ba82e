"""Measure `skda.export.distill`: the distilled Pipeline's test MSE over AutoTransferRegressor's, with 20 labels.

Half of the unlabelled target rows are the distillation pool. The rest are the test rows, which neither model sees.
"""

import pickle
import time
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
from common import create_parser, print_row, time_call
from joblib import Memory
from tasks import load_suites

from skda import AutoTransferRegressor
from skda.export import distill, to_onnx

N_LABELS = 20


def fit_teacher(X, y, X_target, y_target):
    """Return the fitted AutoTransferRegressor that is to be distilled."""
    return AutoTransferRegressor().fit(X, y, X_target=X_target, y_target=y_target)


def measure_onnx(student, X):
    """Convert the Pipeline `student` to ONNX, and return its latency and its deviation from `student` on `X`.

    The latency is in microseconds, for one row on one thread. The deviation is the maximum absolute difference between
    the predictions, divided by their standard deviation.
    """
    options, X = onnxruntime.SessionOptions(), X.astype(float)
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(student, X).SerializeToString(), options)
    expected, one_row_input = student.predict(X), {"X": X[:1]}
    difference = abs(session.run(None, {"X": X})[0].ravel() - expected).max() / expected.std()
    return 1e6 * time_call(lambda: session.run(None, one_row_input), n_repeats=200), float(difference)


def main(options):
    """Print each task's MSE ratio, distillation time, pickle size and ONNX metrics, and then a summary."""
    fit_cached, ratios, n_rejected = Memory(options.cache, verbose=0).cache(fit_teacher), [], 0
    print_row("", "ratio", "seconds", "kB", "ONNX us", "ONNX diff")
    for name, task in load_suites(options.data_directory, "fourteen", "field").items():
        if options.tasks and name not in options.tasks:
            continue
        X_target, y_target = np.asarray(task.X_target), task.y_target
        order = np.random.default_rng(0).permutation(len(y_target))
        pool, test = np.split(order, [(len(order) + N_LABELS) // 2])
        labels = np.where(np.arange(len(pool)) < N_LABELS, y_target[pool], np.nan)
        teacher = fit_cached(np.asarray(task.X), task.y, X_target[pool], labels)
        start = time.perf_counter()
        try:
            student = distill(teacher, X_target[pool])
        except ValueError as error:
            n_rejected += 1
            print_row(name, str(error))
            continue
        duration = time.perf_counter() - start
        student_mse, teacher_mse = (
            np.mean((model.predict(X_target[test]) - y_target[test]) ** 2) for model in (student, teacher)
        )
        ratios.append(student_mse / teacher_mse)
        print_row(
            name, ratios[-1], duration, len(pickle.dumps(student)) // 1000, *measure_onnx(student, X_target[test])
        )
    print_row("geometric mean, worst, rejected", np.exp(np.mean(np.log(ratios))), max(ratios), n_rejected)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = create_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="a directory that caches the fitted models between runs")
    parser.add_argument("--tasks", nargs="+", help="run only the tasks with these names")
    main(parser.parse_args())
