"""Measure a deployed model's error months after its last label, and the alarm rates of `check`.

Air sensors are calibrated on 30 days, and tested from three to six months later; `adapt` sees no later row. For
`check`, a model adapts to half of each target of the survey, with 20 labels, and checks batches of the other half.
"""

import warnings

import numpy as np
import pandas as pd
from common import create_parser, print_row
from joblib import Parallel, delayed
from scipy.stats import gmean
from survey import load_survey_tables, split_source_and_target
from tasks import load_long_horizon_trials
from trials import Score

from skda import AutoTransferRegressor

BATCH_SIZES = (1, 10, 200)
COLUMN_FAULTS = {
    "a column times 10": lambda values: 10 * values,
    "a column in °F for °C": lambda values: 1.8 * values + 32,
    "a column stuck at its median": lambda values: values.median(),
    "a column at 0": lambda values: 0.0,
}


def compute_offset_baseline_error(source_model, trial):
    """Return the test MSE over variance of `source_model` plus its mean residual on the labelled rows of `trial`."""
    offset = np.mean(trial.y_labelled - source_model.predict(trial.X_labelled))
    return np.mean((source_model.predict(trial.X_test) + offset - trial.y_test) ** 2) / trial.y_test.var()


def report_long_horizon_errors(data_directory):
    """Print the error and coverage on the air sensors, with and without dates, and the offset baseline's error."""
    print_row("Months after a calibration", "error", "worst", "coverage", "minimum", "under 0.8")
    for name, include_dates in ("with dates", True), ("without dates", False):
        X, y, trials = load_long_horizon_trials(data_directory, include_dates)
        source_model = AutoTransferRegressor().fit(X, y)
        scores = [
            Score.from_model(source_model.adapt(**trial.get_target_arguments(include_unlabelled=False)), trial)
            for trial in trials
        ]
        errors, coverages, *_ = np.transpose(scores)
        print_row(f"  {name}", gmean(errors), errors.max(), coverages.mean(), coverages.min(), np.sum(coverages < 0.8))
        errors = [compute_offset_baseline_error(source_model, trial) for trial in trials]
        print_row("    the source model and an offset", gmean(errors), max(errors))


def collect_alarms(frame):
    """Return a boolean DataFrame for the survey table `frame`, with a row per scenario and a column per batch size.

    Without a fault, a value is whether `check` fails. With one of COLUMN_FAULTS, it is whether `check` lists the faulty
    column, which is the last numeric one with over 20 distinct values.
    """
    warnings.simplefilter("ignore")
    X, y, X_target, y_target = split_source_and_target(frame.sample(frac=1, random_state=0))
    n_train = len(y_target) // 2
    labels = np.where(np.arange(n_train) < 20, y_target[:n_train], np.nan)
    model = AutoTransferRegressor().fit(X, y, X_target=X_target[:n_train], y_target=labels)
    X_test, y_test = X_target[n_train:], y_target[n_train:]
    alarms = {
        "no fault": [not model.check(X_test[:size]).holds for size in BATCH_SIZES],
        "no fault, with labels": [not model.check(X_test[:size], y_test[:size]).holds for size in BATCH_SIZES],
    }
    for column in [name for name in X_target.select_dtypes("number") if X_target[name].nunique() > 20][-1:]:
        for fault_name, apply_fault in COLUMN_FAULTS.items():
            X_faulty = X_test.assign(**{column: apply_fault(X_test[column])})
            alarms[fault_name] = [column in model.check(X_faulty[:size]).columns for size in BATCH_SIZES]
    return pd.DataFrame(alarms).T


def main(options):
    """Print the long-horizon errors, and then the alarm rate for each scenario and batch size."""
    report_long_horizon_errors(options.data_directory)
    frames = load_survey_tables(options.data_directory, "continuous", "zeros").values()
    alarms = Parallel(options.jobs)(map(delayed(collect_alarms), frames))
    print_row("Alarm rate, by batch size", *BATCH_SIZES)
    for scenario, rates in pd.concat(alarms).groupby(level=0, sort=False).mean().iterrows():
        print_row(f"  {scenario}", *rates)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(create_parser(__doc__).parse_args())
