"""One adapted model for several target sites, identified by ``domain_column``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skda import AutoTransferRegressor, ResidualTransferRegressor


def test_adapted_model_predicts_source_labelled_and_unseen_sites(multi_site):
    X_target, y_target = multi_site.X_target, multi_site.y_target + 5
    model = multi_site.source_model.adapt(X_target, multi_site.mask_labels([6, 6, 6, 6, 6, 6, 0, 0]) + 5)
    has_labels = (X_target["site"] < "new 6").to_numpy()
    assert multi_site.compute_mse(model, X_target[has_labels], y_target[has_labels]) < 0.2
    assert multi_site.compute_mse(model, multi_site.X, multi_site.y) < 0.1
    X_unseen = X_target.assign(site="unseen")
    assert model.predict(X_unseen).mean() == pytest.approx(y_target.mean(), abs=0.7)
    assert multi_site.compute_coverage(model, X_unseen, y_target) > 0.8


def test_domain_column_in_target_only_with_and_without_groups(multi_site):
    source_model = AutoTransferRegressor(domain_column="site").fit(multi_site.X.drop(columns="site"), multi_site.y)
    rows = np.arange(len(multi_site.y_target))
    for groups in None, rows // 16 * 8 + rows % 8:
        model = source_model.adapt(multi_site.X_target, multi_site.mask_labels(10), target_groups=groups)
        assert multi_site.compute_mse(model, multi_site.X_target, multi_site.y_target) < 0.35


def test_domain_column_in_source_only(multi_site):
    X_site = multi_site.X_target[multi_site.X_target["site"] == "new 0"].drop(columns="site")
    y_site = multi_site.y_target[X_site.index]
    assert multi_site.compute_mse(multi_site.source_model.adapt(X_site[:4], y_site[:4]), X_site, y_site) < 0.3


def test_every_site_is_fitted_when_label_count_exceeds_limit(multi_site, monkeypatch):
    monkeypatch.setattr("skda.ensemble._target.output_fit.MAX_CONDITIONED_LABELS", 20)
    model, X_target, y_target = multi_site.adapt_model(8), multi_site.X_target, multi_site.y_target
    assert max(multi_site.compute_mse(model, X, y_target[X.index]) for _, X in X_target.groupby("site")) < 0.3
    assert multi_site.compute_coverage(model, X_target[64:], y_target[64:]) > 0.8


def test_predictions_invariant_to_container_and_domain_column_index(multi_site):
    def encode_sites(X):
        return X.assign(site=X["site"].str[4:].astype(int) + 100 * X["site"].str.startswith("new"))

    def fit_and_predict(container, domain_column):
        model = ResidualTransferRegressor(Ridge(), domain_column=domain_column)
        X, X_target = container(encode_sites(multi_site.X)), container(encode_sites(multi_site.X_target))
        return model.fit(X, multi_site.y, X_target=X_target, y_target=multi_site.mask_labels(4)).predict(X_target)

    expected = fit_and_predict(pd.DataFrame, "site")
    assert np.mean((expected - multi_site.y_target) ** 2) < 0.5
    assert_allclose(fit_and_predict(pl.from_pandas, "site"), expected)
    assert_allclose(fit_and_predict(np.asarray, -1), expected)


def test_domain_column_is_routed_through_pipeline_and_grid_search(multi_site):
    model = ResidualTransferRegressor(Ridge(), domain_column="site")
    pipeline = make_pipeline(FunctionTransformer(lambda X: X.assign(a=10 * X["a"])), model)
    search = GridSearchCV(pipeline, {"residualtransferregressor__estimator__alpha": [1, 10]}, cv=2)
    search.fit(
        multi_site.X,
        multi_site.y,
        residualtransferregressor__X_target=multi_site.X_target,
        residualtransferregressor__y_target=multi_site.mask_labels(6),
    )
    assert search.best_score_ > 0.7
    assert multi_site.compute_mse(search, multi_site.X_target, multi_site.y_target) < 0.4
