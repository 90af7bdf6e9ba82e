"""Compare AutoTransferRegressor with five simple baselines, on tables that were neither selected nor cleaned.

"regret" is its error over that of the baseline that is best for the task in hindsight. Both errors have 0.02 added,
since some labels are exact functions of their features. "corrected" is the fraction of fits that merge replicates,
down-weight a label or convert a unit. "too low" is the fraction of reports whose expected_error is under half of the
test RMSE, and "in range" of those whose expected_error_range contains it.
"""

import warnings
import zipfile
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import create_parser, print_row
from joblib import Parallel, delayed
from scipy.stats import gmean

from skda import AutoTransferRegressor

LABEL_COUNTS = (5, 20, 100)
ERROR_OFFSET = 0.02  # added to each MSE over variance before a ratio is taken
N_DRAWS = 4  # the baselines' errors in survey.csv are those of seeds 0 to 3


class SurveyScore(NamedTuple):
    """The test metrics of one adapted model, and the accuracy of its report."""

    error: float
    coverage: float
    corrects_data: bool
    underestimates_error: bool
    is_error_in_range: bool


def load_survey_tables(data_directory, *subsets):
    """Return the DataFrames in the directories `subsets` of survey.zip, by name. Each has "label" and "site"."""
    with zipfile.ZipFile(data_directory / "data" / "survey.zip") as archive:
        names = [name for name in archive.namelist() if name.startswith(tuple(f"{subset}/" for subset in subsets))]
        return {name.removesuffix(".csv"): pd.read_csv(archive.open(name)) for name in names}


def split_source_and_target(frame):
    """Yield X, y, X_target and y_target. The source is the rows of `frame` whose "site" is "source"."""
    for domain in frame[frame["site"] == "source"], frame[frame["site"] != "source"]:
        yield domain.drop(columns=["label", "site"])
        yield domain["label"].to_numpy(float)


def score_draw(source_model, X, y, n_labels, seed):
    """Adapt to all target rows `X`, with `n_labels` random labels of `y`, and return the SurveyScore.

    The test rows are those that are unlabelled under every one of LABEL_COUNTS.
    """
    order, labels = np.random.default_rng(seed).permutation(len(y)), np.full(len(y), np.nan)
    labels[order[:n_labels]], test = y[order[:n_labels]], order[max(LABEL_COUNTS) :]
    model = source_model.adapt(X, labels)
    report, (lower, upper) = model.report(), model.predict_interval(X.iloc[test]).T
    mse = np.mean((model.predict(X.iloc[test]) - y[test]) ** 2)
    return SurveyScore(
        error=mse / y.var(),
        coverage=np.mean((lower <= y[test]) & (y[test] <= upper)),
        corrects_data=any(finding.kind in ("units", "wrong label", "replicates") for finding in report.findings),
        underestimates_error=4 * (report.expected_error**2 + ERROR_OFFSET * y.var()) < mse + ERROR_OFFSET * y.var(),
        is_error_in_range=report.expected_error_range[0] <= np.sqrt(mse) <= report.expected_error_range[1],
    )


def score_table(frame, n_draws):
    """Return the mean SurveyScore on `frame` over `n_draws` draws, of shape (len(LABEL_COUNTS), 5)."""
    warnings.simplefilter("ignore")
    X, y, X_target, y_target = split_source_and_target(frame)
    source_model = AutoTransferRegressor().fit(X, y)
    scores = [
        [score_draw(source_model, X_target, y_target, n_labels, seed) for n_labels in LABEL_COUNTS]
        for seed in range(n_draws)
    ]
    return np.mean(scores, axis=0)


def main(options):
    """Print the regret and the means of the other metrics over all tables, for each of LABEL_COUNTS."""
    frames = load_survey_tables(options.data_directory, "continuous", "zeros")
    baseline_errors = pd.read_csv(options.data_directory / "data" / "survey.csv", index_col=["labels", "task"])
    best_errors = baseline_errors.min(axis=1)
    results = np.array(Parallel(options.jobs)(delayed(score_table)(frame, N_DRAWS) for frame in frames.values()))
    print_row(f"{len(frames)} tasks", "regret", "worst", "over 1.25", "coverage", "corrected", "too low", "in range")
    for n_labels, scores in zip(LABEL_COUNTS, results.swapaxes(0, 1)):
        regrets = (scores[:, 0] + ERROR_OFFSET) / (best_errors[n_labels][list(frames)].to_numpy() + ERROR_OFFSET)
        print_row(
            f"{n_labels} labels", gmean(regrets), regrets.max(), np.mean(regrets > 1.25), *scores.mean(axis=0)[1:]
        )


if __name__ == "__main__":
    main(create_parser(__doc__).parse_args())
