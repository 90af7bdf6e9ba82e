"""Searches and cross-validation score on held-out target labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
    cross_validate,
    learning_curve,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from skda import KMMRegressor, PooledRegressor
from skda.metrics import ImportanceWeightedScorer

TARGET_WEIGHTS = [0, 0.5, 1]


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("wrapper_type", ["bare", "pipeline", "labels"])
def test_search_ranks_on_target_rows(
    dataset, make_target_model, add_scaler, is_exact, make_target_params, n_jobs, wrapper_type
):
    model, name, prefix = {
        "bare": (make_target_model(), "", ""),
        "pipeline": (add_scaler(make_target_model()), "model__", "model__"),
        "labels": (TransformedTargetRegressor(make_target_model(), transformer=StandardScaler()), "regressor__", ""),
    }[wrapper_type]
    search = GridSearchCV(model, {f"{name}target_weight": TARGET_WEIGHTS}, n_jobs=n_jobs).fit(
        dataset.X, dataset.y, **make_target_params(prefix)
    )
    assert (search.best_index_, search.best_score_) == (2, pytest.approx(1))
    assert is_exact(search)


@pytest.mark.parametrize("n_target", [20, 60], ids=["fewer_than_source", "equal_to_source"])
@pytest.mark.parametrize("cv", [KFold(5), KFold(5, shuffle=True, random_state=0)])
def test_cross_validate_holds_out_and_scores_each_label_once(dataset, make_target_params, n_target, cv):
    rows, labels = np.arange(n_target)[:, None] + 1000.0, np.arange(n_target) ** 2.0
    nearest_neighbor_model = PooledRegressor(KNeighborsRegressor(1), 1)
    result = cross_validate(
        nearest_neighbor_model,
        dataset.X[:, :1],
        dataset.y,
        params=make_target_params("", rows, labels),
        cv=cv,
        return_estimator=True,
        return_train_score=True,
    )
    test_masks = [model.predict(rows) != labels for model in result["estimator"]]
    assert (np.sum(test_masks, axis=0) == 1).all()
    expected = [
        1 - np.mean((model.predict(rows[mask]) - labels[mask]) ** 2) / labels.var()
        for model, mask in zip(result["estimator"], test_masks)
    ]
    assert_allclose(result["test_score"], expected)
    assert_allclose(result["train_score"], 1)


def test_search_refit_uses_all_labels(dataset, make_target_model, make_target_params):
    y_noisy = dataset.y_target + np.random.default_rng(1).normal(size=20)
    search = GridSearchCV(make_target_model(), {"target_weight": [1]}).fit(
        dataset.X, dataset.y, **make_target_params(y_target=y_noisy)
    )
    assert_allclose(
        search.predict(dataset.X_test), LinearRegression().fit(dataset.X_target, y_noisy).predict(dataset.X_test)
    )


def test_cross_validation_functions_route_target_rows(dataset, make_target_model, add_scaler, make_target_params):
    model, params = add_scaler(make_target_model()), make_target_params("model__")
    assert_allclose(
        cross_val_score(model, dataset.X, dataset.y, params=params, cv=ShuffleSplit(8, test_size=2, random_state=0)), 1
    )
    assert_allclose(learning_curve(model, dataset.X, dataset.y, params=params, train_sizes=[20, 40])[2], 1)
    assert_allclose(cross_val_predict(model, dataset.X[:20], dataset.y[:20], params=params), 400 - dataset.y[:20])


@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize(
    "scoring",
    ["r2", "neg_mean_absolute_error", lambda model, X, y: -abs(model.predict(X) - y).max(), ["r2", "neg_max_error"]],
)
def test_search_ranks_on_target_rows_for_each_scoring_type(
    dataset, make_target_model, add_scaler, is_exact, make_target_params, scoring, n_jobs
):
    refit = "r2" if isinstance(scoring, list) else True
    search = GridSearchCV(
        add_scaler(make_target_model()), {"model__target_weight": TARGET_WEIGHTS}, scoring=scoring, refit=refit
    )
    assert is_exact(search.set_params(n_jobs=n_jobs).fit(dataset.X, dataset.y, **make_target_params("model__")))


def test_multimetric_scores_match_reference_and_ignore_source_weights(dataset, make_target_model):
    y_noisy = dataset.y_target + np.random.default_rng(1).normal(size=20)
    scoring = {"error": "neg_mean_absolute_error", "r2": "r2"}
    search = GridSearchCV(make_target_model(), {}, scoring=scoring, refit=False, return_train_score=True)
    actual = search.fit(
        dataset.X, dataset.y, sample_weight=np.arange(60.0), X_target=dataset.X_target, y_target=y_noisy
    ).cv_results_
    expected = cross_validate(LinearRegression(), dataset.X_target, y_noisy, scoring=scoring, return_train_score=True)
    for name in "test_error", "test_r2", "train_error", "train_r2":
        assert actual[f"mean_{name}"] == pytest.approx(expected[name].mean())


def test_r2_scoring_ranks_with_single_row_folds(dataset, make_target_model, is_exact):
    search = GridSearchCV(make_target_model(), {"target_weight": TARGET_WEIGHTS}, scoring="r2")
    assert is_exact(search.fit(dataset.X, dataset.y, X_target=dataset.X_target[:5], y_target=dataset.y_target[:5]))


def test_importance_weighted_scorer_uses_target_labels_if_present(dataset, make_target_model):
    scorer = ImportanceWeightedScorer(dataset.X, dataset.X_target)
    scores = cross_val_score(
        make_target_model(),
        dataset.X,
        dataset.y,
        params={"X_target": dataset.X_target, "y_target": dataset.y_target},
        scoring=scorer,
    )
    assert_allclose(scores, 0, atol=1e-12)


def test_cross_validated_search_retains_its_scorer(dataset, make_target_model):
    search = GridSearchCV(make_target_model(), {}, scoring=lambda model, X, y: len(y))
    assert_allclose(
        cross_val_score(
            search, dataset.X, dataset.y, params={"X_target": dataset.X_target, "y_target": dataset.y_target}, cv=4
        ),
        5,
    )


def test_score_call_inside_wrapper_fit_uses_source_rows(dataset, make_target_model):
    class SelfScoringPipeline(Pipeline):
        def fit(self, X, y, **params):
            self.source_score_ = super().fit(X, y, **params).score(X, y)
            return self

    params = {"model__X_target": dataset.X_target, "model__y_target": dataset.y_target}
    result = cross_validate(
        SelfScoringPipeline([("model", make_target_model())]),
        dataset.X,
        dataset.y,
        params=params,
        return_estimator=True,
    )
    assert_allclose(result["test_score"], 1)
    assert all(model.source_score_ < 0 for model in result["estimator"])


@pytest.mark.parametrize("options", [{}, {"n_jobs": 2}, {"refit": False}, {"cv": TimeSeriesSplit()}, {"scoring": "r2"}])
def test_search_without_labels_scores_source_rows_and_warns_once(dataset, options):
    search = GridSearchCV(KMMRegressor(LinearRegression()), {"gamma": [1, 2]}, **options)
    with pytest.warns(UserWarning, match="ImportanceWeightedScorer") as records:
        search.fit(dataset.X, dataset.y, X_target=dataset.X_target)
    assert (len(records), search.best_score_) == (1, pytest.approx(1))
