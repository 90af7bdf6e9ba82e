"""Synthetic datasets and assertions that the tests of the two-stage estimators share."""

from functools import cached_property

import numpy as np
import pandas as pd
import pytest

from skda import AutoTransferRegressor


class ShiftedDataset:
    """300 source rows, and 400 target rows whose labels are 1.5 higher. The noise variance is 0.09.

    The columns "heat" and "draft" are strongly correlated. Target rows from index 100 are the test set.
    """

    def __init__(self):
        rng = np.random.default_rng(0)
        self.X, self.X_target = self._draw_features(rng, 300), self._draw_features(rng, 400)
        self.y = self.compute_true_mean(self.X) + 0.3 * rng.normal(size=300)
        self.y_target = self.compute_true_mean(self.X_target) + 0.3 * rng.normal(size=400) + 1.5
        self.source_model = AutoTransferRegressor().fit(self.X, self.y)

    @staticmethod
    def _draw_features(rng, n_rows):
        """Return a frame of `n_rows` rows and four numeric columns."""
        common_factor = rng.normal(size=n_rows)
        return pd.DataFrame(
            {
                "flow": 10 + rng.normal(size=n_rows),
                "heat": 60 + 5 * common_factor,
                "load": 5 + rng.normal(size=n_rows),
                "draft": 3 + common_factor + 0.2 * rng.normal(size=n_rows),
            }
        )

    @staticmethod
    def compute_true_mean(X):
        """Return the noise-free source label of each row of `X`."""
        return (20 + 2 * (X["flow"] - 10) + np.sin(X["heat"] / 5) + (X["load"] - 5) ** 2 / 2).to_numpy()

    def _resolve_target(self, X, y):
        """Return `X` and `y`, with `X_target` or `y_target` substituted for None."""
        return self.X_target if X is None else X, self.y_target if y is None else y

    def adapt_model(self, X=None, y=None, n_labels=20, source_model=None):
        """Return `source_model` adapted to all rows of `X` and the first `n_labels` labels of `y`."""
        X, y = self._resolve_target(X, y)
        source_model = self.source_model if source_model is None else source_model
        return source_model.adapt(X, np.where(np.arange(len(y)) < n_labels, y, np.nan))

    def compute_mse(self, model, X=None, y=None):
        """Return the mean squared error of `model` on ``X[100:], y[100:]``."""
        X, y = self._resolve_target(X, y)
        return np.mean((model.predict(X[100:]) - y[100:]) ** 2)

    def compute_coverage(self, model, X=None, y=None):
        """Return the fraction of ``y[100:]`` inside the 90% prediction intervals of `model` for ``X[100:]``."""
        X, y = self._resolve_target(X, y)
        low, high = model.predict_interval(X[100:]).T
        return np.mean((low <= y[100:]) & (y[100:] <= high))

    @cached_property
    def X_target_dated(self):
        """`X_target` with a column "day" of consecutive dates from 2023-01-01."""
        return self.X_target.assign(day=pd.date_range("2023", periods=400))

    @cached_property
    def dated_source_model(self):
        """A model of the source rows with a column "day" of consecutive dates from 2020-01-01."""
        return AutoTransferRegressor().fit(self.X.assign(day=pd.date_range("2020", periods=300)), self.y)


class MultiSiteDataset:
    """12 source sites of 30 rows and 8 target sites of 40 rows, interleaved. The noise variance is 0.04.

    One random effect per site sets both its offset and its slope in the column "b".
    """

    def __init__(self):
        self.X, self.y = self._draw_sites([f"old {index}" for index in range(12)], 30, seed=0)
        self.X_target, self.y_target = self._draw_sites([f"new {index}" for index in range(8)], 40, seed=1)
        self.source_model = AutoTransferRegressor(domain_column="site").fit(self.X, self.y)

    @staticmethod
    def _draw_sites(names, rows_per_site, seed):
        """Return the features and the labels of `rows_per_site` rows for each site in `names`."""
        rng, n_rows = np.random.default_rng(seed), len(names) * rows_per_site
        site_codes, Z = np.arange(n_rows) % len(names), rng.normal(size=(n_rows, 3))
        site_effects = rng.permutation(np.linspace(-1.6, 1.6, len(names)))[site_codes]
        y = Z[:, 0] + np.cos(Z[:, 2]) + site_effects * (1 + Z[:, 1]) + 0.2 * rng.normal(size=n_rows)
        return pd.DataFrame(Z, columns=["a", "b", "c"]).assign(site=np.array(names)[site_codes]), y

    def mask_labels(self, labels_per_site):
        """Return `y_target` with NaN after the first `labels_per_site` rows of each site: one count, or eight."""
        n_rows = len(self.y_target)
        return np.where(np.arange(n_rows) // 8 < np.resize(labels_per_site, n_rows), self.y_target, np.nan)

    def adapt_model(self, labels_per_site):
        """Return `source_model` adapted to all target rows and `labels_per_site` labels at each site."""
        return self.source_model.adapt(self.X_target, self.mask_labels(labels_per_site))

    @staticmethod
    def compute_mse(model, X, y):
        """Return the mean squared error of `model` on all of `X` and `y`."""
        return np.mean((model.predict(X) - y) ** 2)

    @staticmethod
    def compute_coverage(model, X, y):
        """Return the fraction of `y` strictly inside the 90% prediction intervals of `model` for `X`."""
        low, high = model.predict_interval(X).T
        return np.mean((low < y) & (y < high))


@pytest.fixture(scope="session")
def dataset():
    """The `ShiftedDataset`. Tests must not modify it."""
    return ShiftedDataset()


@pytest.fixture(scope="session")
def multi_site():
    """The `MultiSiteDataset`. Tests must not modify it."""
    return MultiSiteDataset()


@pytest.fixture
def rng():
    """A generator with seed 1."""
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def input_changing_kinds():
    """The kinds of `Finding` that mean that the input was modified or down-weighted."""
    return {"units", "gap code", "wrong label", "replicates", "broken sensor"}


@pytest.fixture
def assert_warns_once():
    """A function that returns ``make_model()``, after asserting that it issues one warning that matches `pattern`.

    The first sentence of that warning must also be in the model's report.
    """

    def assert_warns_once(make_model, pattern):
        with pytest.warns(UserWarning, match=pattern) as records:
            model = make_model()
        assert len(records) == 1
        assert str(records[0].message).removesuffix(" See report().").split(". ")[0] in model.report()
        return model

    return assert_warns_once
