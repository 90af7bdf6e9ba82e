"""Tasks, their random splits into labelled and test rows (trials), and the scores of a model on those trials."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone

MAX_ROWS_PER_DOMAIN = 2000


class Task(NamedTuple):
    """The features and labels of a source domain and of a fully labelled target domain."""

    X: np.ndarray
    y: np.ndarray
    X_target: np.ndarray
    y_target: np.ndarray

    @classmethod
    def from_domains(cls, X, y, X_target, y_target):
        """Return a task of float arrays, with each domain shuffled and truncated to MAX_ROWS_PER_DOMAIN rows."""
        rng, arrays = np.random.default_rng(0), []
        for features, labels in (X, y), (X_target, y_target):
            indices = rng.permutation(len(labels))[:MAX_ROWS_PER_DOMAIN]
            arrays += [np.asarray(features, float)[indices], np.asarray(labels, float)[indices]]
        return cls(*arrays)


@dataclass(frozen=True)
class Trial:
    """A split of the target into labelled training rows and test rows, with optional transfer standards."""

    X_labelled: Any
    y_labelled: np.ndarray
    X_test: Any
    y_test: np.ndarray
    standards: tuple | None = None

    def map_features(self, transform):
        """Return a copy with `transform` applied to `X_labelled` and then to `X_test`."""
        return replace(self, X_labelled=transform(self.X_labelled), X_test=transform(self.X_test))

    def get_target_arguments(self, include_unlabelled):
        """Return the keyword arguments for `fit` or `adapt`. `include_unlabelled` appends `X_test`, with NaN labels."""
        X, y = self.X_labelled, self.y_labelled
        if include_unlabelled:
            X = np.vstack([X, self.X_test]) if isinstance(X, np.ndarray) else pd.concat([X, self.X_test])
            y = np.pad(y, (0, len(self.y_test)), constant_values=np.nan)
        return {"X_target": X, "y_target": y} | ({"standards": self.standards} if self.standards else {})


def draw_trial(task, n_labels, seed):
    """Return a Trial in which `n_labels` random target rows of `task` are labelled, and the others are test rows."""
    order = np.random.default_rng(seed).permutation(len(task.y_target))
    labelled, test = order[:n_labels], order[n_labels:]
    return Trial(task.X_target[labelled], task.y_target[labelled], task.X_target[test], task.y_target[test])


class Score(NamedTuple):
    """Test metrics. Those of the prediction interval are NaN for a model without `predict_interval`."""

    error: float  # MSE divided by the variance of the test labels
    coverage: float  # of the 90% prediction interval
    interval_width: float  # the mean width, divided by the standard deviation of the test labels
    interval_score: float  # the same, after adding 20 times the distance from each label to its interval

    @classmethod
    def from_model(cls, model, trial):
        """Return the metrics of the fitted `model` on the test rows of `trial`."""
        y, lower, upper = trial.y_test, np.nan, np.nan
        if hasattr(model, "predict_interval"):
            lower, upper = model.predict_interval(trial.X_test).T
        distances = abs(y - np.clip(y, lower, upper))
        width = np.mean(upper - lower) / y.std()
        error = np.mean((model.predict(trial.X_test) - y) ** 2) / y.var()
        return cls(error, 1 - np.sign(distances).mean(), width, width + 20 * distances.mean() / y.std())

    @classmethod
    def aggregate_scores(cls, scores):
        """Average `scores` (n_tasks, n_draws, 4) over draws, then over tasks: geometrically, except for coverage."""
        error, coverage, interval_width, interval_score = np.mean(scores, axis=1).T
        return cls(gmean(error), coverage.mean(), gmean(interval_width), gmean(interval_score))


def make_fit_function(model, X, y):
    """Return a function from target arguments to a clone of `model` fitted on them and on the source `X`, `y`.

    If `model` has `adapt`, the source is fitted only once. All warnings of the process are disabled.
    """
    warnings.simplefilter("ignore")
    if hasattr(model, "adapt"):
        return clone(model).fit(X, y).adapt
    return lambda **target_arguments: clone(model).fit(X, y, **target_arguments)


def score_trials(model, X, y, trials, include_unlabelled=False):
    """Return a Score for each of `trials`, of `model` fitted on the source `X`, `y` and on that trial's target."""
    fit_target = make_fit_function(model, X, y)
    return [Score.from_model(fit_target(**trial.get_target_arguments(include_unlabelled)), trial) for trial in trials]
