"""Compare calibration transfer from eight standards with PLS and chemotools' transfers: MSE over test variance."""

from dataclasses import replace

import numpy as np
from chemotools.adaptation import DirectStandardization, PiecewiseDirectStandardization, SpectralSpaceTransform
from common import create_parser, print_row
from sklearn.base import BaseEstimator
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from tasks import iter_standards_cases
from trials import Score, score_trials

from skda import AutoTransferRegressor


class PLSTransferRegressor(BaseEstimator):
    """PLS on spectra that `transfer` maps to the source instrument; if it is None, PLS with slope/bias correction."""

    def __init__(self, transfer=None):
        self.transfer = transfer

    def fit(self, X, y, X_target, y_target, standards):
        search = GridSearchCV(
            PLSRegression(scale=False), {"n_components": range(2, 16)}, scoring="neg_mean_squared_error"
        )
        self.pls_, (on_source, on_target) = search.fit(np.asarray(X), y), map(np.asarray, standards)
        if self.transfer is None:
            self.correction_ = LinearRegression().fit(
                self.pls_.predict(on_target)[:, None], self.pls_.predict(on_source)
            )
        else:
            self.transfer.fit(on_target, X_source=on_source)
        return self

    def predict(self, X):
        if self.transfer is None:
            return self.correction_.predict(self.pls_.predict(np.asarray(X))[:, None])
        return self.pls_.predict(self.transfer.transform(np.asarray(X)))


def subsample_channels(trial):
    """Return `trial` with the target's spectra reduced to every third channel, after dropping 30 at each end."""
    on_source, on_target = trial.standards
    standards = on_source, on_target.iloc[:, 30:-30:3]
    return replace(trial.map_features(lambda X: X.iloc[:, 30:-30:3]), standards=standards)


def report_scores(name, model, cases_by_draw, transform_trial=lambda trial: trial):
    """Print the aggregate error and coverage of `model`. `cases_by_draw[draw][task]` is an (X, y, trial) tuple."""
    scores = [
        [score_trials(model, X, y, [transform_trial(trial)], include_unlabelled=True)[0] for X, y, trial in task_cases]
        for task_cases in zip(*cases_by_draw)
    ]
    print_row(name, *Score.aggregate_scores(scores)[:2])


if __name__ == "__main__":
    data_directory = create_parser(__doc__).parse_args().data_directory
    cases = [list(iter_standards_cases(data_directory, seed)) for seed in range(3)]
    print_row("", "error", "coverage")
    report_scores("AutoTransferRegressor", AutoTransferRegressor(), cases)
    report_scores("AutoTransferRegressor, another grid", AutoTransferRegressor(), cases, subsample_channels)
    for transfer in None, SpectralSpaceTransform(), DirectStandardization(), PiecewiseDirectStandardization():
        transfer_name = type(transfer).__name__ if transfer else "slope and bias"
        report_scores(f"PLS, {transfer_name}", PLSTransferRegressor(transfer), cases)
