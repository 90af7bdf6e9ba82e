"""Fit ERROR_COEFFICIENTS: ``python -m training.fit_error_estimate``. Run it after retraining the target stage.

They are three linear quantile regressions of the log test RMSE, on the features that ``adapt`` computes.
"""

import argparse
import warnings
from unittest.mock import patch

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import QuantileRegressor

from skda import AutoTransferRegressor
from skda.ensemble._diagnostics import error_estimation

from .evaluate import add_task_options
from .families.functions import draw_log_uniform
from .target_stage.scenarios import sample_numbered_scenario
from .task import Task

QUANTILE_LEVELS = (0.5, 0.05, 0.95)
N_DRAWS = 3
MIN_TEST_ROWS = 30


def draw_records(source_model: AutoTransferRegressor, task: Task, rng: np.random.Generator) -> list[list[float]]:
    """Return, per draw of labels, the log of the test RMSE over the predicted one, followed by the features."""
    records, compute_features = [], error_estimation.compute_error_features
    for _ in range(N_DRAWS):
        is_labelled = rng.permutation(len(task.y_target)) < draw_log_uniform(rng, 1, 150)
        if np.sum(~is_labelled) < MIN_TEST_ROWS:
            continue
        rows = is_labelled | (rng.random() < 0.6)
        labels = np.where(is_labelled, task.y_target, np.nan)
        with patch.object(error_estimation, "compute_error_features", wraps=compute_features) as recorder:
            model = source_model.adapt(task.X_target[rows], labels[rows])
        rmse = np.sqrt(np.mean((model.predict(task.X_target) - task.y_target)[~is_labelled] ** 2))
        predicted_rmse, features = compute_features(*recorder.call_args.args)
        records.append([np.log((rmse + 1e-300) / predicted_rmse), *features])
    return records


def collect_records(split: str, index: int) -> list[list[float]]:
    """Return `draw_records` for the first task of the scenario numbered `index`; none if the default rejects it."""
    task = sample_numbered_scenario(split, index)[0]
    with warnings.catch_warnings(action="ignore"):
        try:
            source_model = AutoTransferRegressor(domain_column=task.domain_column, random_state=0).fit(task.X, task.y)
            return draw_records(source_model, task, np.random.default_rng(index))
        except ValueError:
            return []


def fit_coefficients(records: np.ndarray) -> np.ndarray:
    """Return one row of coefficients for each of QUANTILE_LEVELS."""
    models = (QuantileRegressor(quantile=level, alpha=0.002, fit_intercept=False) for level in QUANTILE_LEVELS)
    return np.array([model.fit(records[:, 1:], records[:, 0]).coef_ for model in models])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_task_options(parser)
    parser.set_defaults(split="training", tasks=700)
    options = parser.parse_args()
    results = Parallel(options.jobs)(delayed(collect_records)(options.split, index) for index in range(options.tasks))
    print(fit_coefficients(np.array([record for records in results for record in records])).round(2).tolist())
