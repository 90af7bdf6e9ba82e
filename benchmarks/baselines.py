"""The strongest alternatives to skda, wrapped so that they have the `fit` or `adapt` signature of its estimators."""

import copy
import io
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
from scipy.optimize import nnls
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

ALPHAS = np.logspace(-3, 4, 15)
RIDGE = make_pipeline(StandardScaler(), RidgeCV(ALPHAS))
EXTRA_TREES = ExtraTreesRegressor(random_state=0)
GPBOOST_PARAMS = {"learning_rate": 0.02, "num_leaves": 16, "min_data_in_leaf": 5, "num_threads": 1, "verbose": -1}


class StandardizedRegressor(BaseEstimator):
    """Base class that standardises features and labels with the source's statistics. Subclasses set `model_`."""

    def fit_scaling(self, X, y):
        """Learn the means and standard deviations of `X` and `y`, and return both standardised."""
        self.scaler_, self.label_mean_, self.label_std_ = StandardScaler().fit(X), y.mean(), y.std()
        return self.apply_scaling(X, y)

    def apply_scaling(self, X, y):
        """Return `X` and `y`, standardised with the statistics from `fit_scaling`."""
        return self.scaler_.transform(X), (y - self.label_mean_) / self.label_std_

    def predict(self, X):
        return self.label_mean_ + self.label_std_ * np.ravel(self.predict_scaled(self.scaler_.transform(X)))

    def predict_scaled(self, Z):
        """Return standardised predictions for the standardised features `Z`."""
        return self.model_.predict(Z)


class CorrectedEnsemble(StandardizedRegressor):
    """A stacked ensemble of five source models, corrected on the target's labels: "the script" of doc/benchmarks.rst.

    `correction` is "line", for a slope and an intercept on the ensemble's prediction; or "ridge", for a ridge
    regression of its residuals on the features.
    """

    def __init__(self, correction):
        self.correction = correction

    def fit(self, X, y):
        Z, y_scaled = self.fit_scaling(X, y)
        Z_train, Z_valid, y_train, y_valid = train_test_split(Z, y_scaled, test_size=0.2, random_state=0)
        boosting, mlp = HistGradientBoostingRegressor(random_state=0), MLPRegressor(max_iter=500, random_state=0)
        self.members_ = [clone(member) for member in (RidgeCV(ALPHAS), EXTRA_TREES, boosting, mlp, SVR())]
        predictions = np.column_stack([member.fit(Z_train, y_train).predict(Z_valid) for member in self.members_])
        self.weights_ = nnls(predictions, y_valid)[0]
        for member in self.members_:
            member.fit(Z, y_scaled)
        return self

    def predict_ensemble(self, Z):
        """Return the weighted sum of the members' predictions for the standardised `Z`, without the correction."""
        return np.column_stack([member.predict(Z) for member in self.members_]) @ self.weights_

    def adapt(self, X_target, y_target):
        """Return a shallow copy whose correction is fitted on the labelled target rows."""
        adapted, (Z, y_scaled) = copy.copy(self), self.apply_scaling(X_target, y_target)
        if self.correction == "line":
            adapted.model_ = LinearRegression().fit(self.predict_ensemble(Z)[:, None], y_scaled)
        else:
            adapted.model_ = RidgeCV(ALPHAS).fit(Z, y_scaled - self.predict_ensemble(Z))
        return adapted

    def predict_scaled(self, Z):
        """Return corrected, standardised predictions for the standardised features `Z`."""
        if self.correction == "line":
            return self.model_.predict(self.predict_ensemble(Z)[:, None])
        return self.predict_ensemble(Z) + self.model_.predict(Z)


class AdaptLibraryRegressor(StandardizedRegressor):
    """The ADAPT library's class `class_name` around `estimator`, with its default parameters."""

    def __init__(self, class_name, estimator):
        self.class_name, self.estimator = class_name, estimator

    def fit(self, X, y, X_target, y_target):
        import skda.neural._engine.backend  # noqa: F401, I001  (imported first, to silence TensorFlow's logging)
        from adapt import feature_based, instance_based, parameter_based

        source, target = self.fit_scaling(X, y), self.apply_scaling(X_target, y_target)
        estimator = clone(self.estimator)
        if self.class_name == "RegularTransferLR":
            self.model_ = parameter_based.RegularTransferLR(estimator.fit(*source), verbose=0).fit(*target)
        else:
            model_class = getattr(feature_based, self.class_name, None) or getattr(instance_based, self.class_name)
            with redirect_stdout(io.StringIO()):
                self.model_ = model_class(estimator, verbose=0, random_state=0).fit(*source, *target)
        return self


class DomainGPBoost(StandardizedRegressor):
    """GPBoost: boosted trees with a random intercept per domain, and early stopping on every fifth row."""

    def fit(self, X, y, X_target, y_target):
        import gpboost

        Z, y_scaled = map(np.concatenate, zip(self.fit_scaling(X, y), self.apply_scaling(X_target, y_target)))
        domain, is_validation = np.repeat([0, 1], [len(y), len(y_target)]), np.arange(len(y_scaled)) % 5 == 0

        def train_booster(rows, n_rounds, **options):
            effects = gpboost.GPModel(group_data=domain[rows], num_parallel_threads=1)
            effects.set_prediction_data(group_data_pred=domain[is_validation])
            data = gpboost.Dataset(Z[rows], y_scaled[rows])
            valid_sets = [data.create_valid(Z[is_validation], y_scaled[is_validation])] if options else None
            return gpboost.train(
                GPBOOST_PARAMS, data, n_rounds, effects, valid_sets=valid_sets, verbose_eval=False, **options
            )

        n_rounds = train_booster(~is_validation, 1000, early_stopping_rounds=20).best_iteration
        self.model_ = train_booster(slice(None), n_rounds)
        return self

    def predict_scaled(self, Z):
        """Return standardised predictions for the standardised features `Z`, with the target's random intercept."""
        return self.model_.predict(Z, group_data_pred=np.ones(len(Z), int), pred_latent=False)["response_mean"]


class MultiSiteGPBoost(BaseEstimator):
    """GPBoost on a DataFrame with a "site" column: boosted trees, with a random intercept and random slopes per site.

    It is fitted to the residuals of a ridge regression, since the random slopes would otherwise absorb the shared ones.
    The number of rounds minimises the MSE on a quarter of the source's sites, given three labels of each.
    """

    def fit(self, X, y):
        Z = self.encode_features(X, reset=True)
        self.ridge_ = RidgeCV(ALPHAS).fit(Z, y)
        self.X_, self.y_ = X, y
        self.slope_columns_ = np.argsort(-abs((y - y.mean()) @ Z))[:8]
        is_validation = (X["site"].factorize()[0] % 4 == 0) & (X.groupby("site").cumcount() >= 3).to_numpy()
        validation_data = X[is_validation], y[is_validation]
        self.model_ = self.train_booster(X[~is_validation], y[~is_validation], 1000, validation_data)
        self.n_rounds_ = max(self.model_.best_iteration, 1)
        self.model_ = self.train_booster(X, y, self.n_rounds_)
        return self

    def encode_features(self, X, reset=False):
        """Return `X` without "site", one-hot encoded and standardised, with 0 for NaN. `reset` refits the scaling."""
        Z = pd.get_dummies(X.drop(columns="site")).astype(float)
        if reset:
            self.mean_, self.std_ = Z.mean(), Z.std().replace(0, 1)
        return ((Z.reindex(columns=self.mean_.index, fill_value=0) - self.mean_) / self.std_).fillna(0).to_numpy()

    def compute_residuals(self, X, y):
        """Return `y` minus the ridge regression's predictions for `X`."""
        return y - self.ridge_.predict(self.encode_features(X))

    def get_random_effect_inputs(self, X):
        """Return the site of each row of `X`, and the covariates of the random slopes, clipped to [-4, 4]."""
        return X["site"].to_numpy(str), self.encode_features(X)[:, self.slope_columns_].clip(-4, 4)

    def train_booster(self, X, y, n_rounds, validation_data=None):
        """Return a booster fitted to the ridge residuals, with early stopping on `validation_data`, an (X, y) pair."""
        import gpboost

        sites, covariates = self.get_random_effect_inputs(X)
        effects = gpboost.GPModel(
            group_data=sites,
            group_rand_coef_data=covariates,
            ind_effect_group_rand_coef=[1] * covariates.shape[1],
            matrix_inversion_method="cholesky",
            num_parallel_threads=1,
        )
        data, options = gpboost.Dataset(self.encode_features(X), self.compute_residuals(X, y)), {}
        if validation_data:
            X_valid, y_valid = validation_data
            sites, covariates = self.get_random_effect_inputs(X_valid)
            effects.set_prediction_data(group_data_pred=sites, group_rand_coef_data_pred=covariates)
            valid_set = data.create_valid(self.encode_features(X_valid), self.compute_residuals(X_valid, y_valid))
            options = {"valid_sets": [valid_set], "early_stopping_rounds": 30}
        return gpboost.train(GPBOOST_PARAMS | {"metric": "mse"}, data, n_rounds, effects, verbose_eval=False, **options)

    def adapt(self, X_target, y_target):
        """Return a shallow copy whose booster is refitted on the source and the target rows with a non-NaN label."""
        adapted, is_labelled = copy.copy(self), ~np.isnan(y_target)
        if is_labelled.any():
            X, y = pd.concat([self.X_, X_target[is_labelled]]), np.r_[self.y_, y_target[is_labelled]]
            adapted.model_ = self.train_booster(X, y, self.n_rounds_)
        return adapted

    def predict_mean_and_std(self, X):
        """Return the mean and the standard deviation of the predictive distribution for each row of `X`."""
        sites, covariates = self.get_random_effect_inputs(X)
        options = {"group_data_pred": sites, "group_rand_coef_data_pred": covariates, "predict_var": True}
        Z = self.encode_features(X)
        posterior = self.model_.predict(Z, pred_latent=False, **options)
        return self.ridge_.predict(Z) + posterior["response_mean"], np.sqrt(posterior["response_var"])

    def predict(self, X):
        return self.predict_mean_and_std(X)[0]

    def predict_interval(self, X):
        """Return the bounds of the Gaussian 90% prediction interval, of shape (n_rows, 2)."""
        mean, std = self.predict_mean_and_std(X)
        return mean[:, None] + np.outer(std, [-1.645, 1.645])


class DomainIndicatorRegressor(BaseEstimator):
    """`estimator` fitted on the pooled rows, with an extra column that is 0 in the source and 1 in the target."""

    def __init__(self, estimator):
        self.estimator = estimator

    def fit(self, X, y, X_target, y_target):
        indicator = np.repeat([0, 1], [len(y), len(y_target)])
        self.model_ = clone(self.estimator).fit(np.c_[np.r_[X, X_target], indicator], np.r_[y, y_target])
        return self

    def predict(self, X):
        return self.model_.predict(np.c_[X, np.ones(len(X))])


BASELINES = {
    "script, line": CorrectedEnsemble("line"),
    "script, ridge": CorrectedEnsemble("ridge"),
    "GPBoost": DomainGPBoost(),
    "trees with a flag": DomainIndicatorRegressor(EXTRA_TREES),
    **{
        f"ADAPT {class_name}, {learner_name}": AdaptLibraryRegressor(class_name, estimator)
        for class_name in ("BalancedWeighting", "PRED")
        for learner_name, estimator in {"ridge": RidgeCV(ALPHAS), "trees": EXTRA_TREES}.items()
    },
    "ADAPT RegularTransferLR": AdaptLibraryRegressor("RegularTransferLR", Ridge()),
    "ADAPT two-stage TrAdaBoost, ridge": AdaptLibraryRegressor("TwoStageTrAdaBoostR2", Ridge()),
}
