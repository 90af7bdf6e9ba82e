"""Importance weights from a domain classifier."""

from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from .._compose.fitting import clone_with_seeds, fit_in_place
from .._data.joint_scaling import draw_from_both_domains
from .._data.scaling import ScaledRows
from .._numerics.rbf import KernelFeatures, estimate_median_gamma
from .._utils.arrays import Array
from .._utils.parameters import NONE, ParameterConstraint, make_parameter, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from .._utils.threads import limit_blas_threads
from ._importance import ImportanceWeightingRegressor

N_FOLDS = 5
MAX_ROWS = 20_000  # per domain


@register_public("skda")
@with_parameters
class ClassifierWeightingRegressor(ImportanceWeightingRegressor):
    """Fit ``estimator`` with each source row weighted by a domain classifier's calibrated odds for the target.

    The odds are out of fold: a hash of its features assigns each row to one of five folds, and the row is scored
    by the classifier trained on the other four. The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The weights times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    classifiers_ : list of classifiers
        The fitted classifier of each fold.
    estimator_ : regressor
        The fitted clone.

    References
    ----------
    Bickel, Brückner and Scheffer, "Discriminative Learning for Differing Training and Test
    Distributions", 2007.

    Examples
    --------
    >>> from skda import ClassifierWeightingRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, _ = make_shift()
    >>> model = ClassifierWeightingRegressor().fit(X, y, X_target=X_target)
    >>> bool(model.predict_weights(X_target).mean() > model.predict_weights(X).mean())
    True
    """

    classifier: Any = make_parameter(
        ParameterConstraint("classifier with predict_proba", lambda value: hasattr(value, "predict_proba")) | NONE,
        """The domain classifier, trained on the standardised features of up to 20,000 rows per domain. None uses
        logistic regression on those and on RBF features, which detects a shift in variance as well as in mean.""",
        default=None,
    )

    _kernel_features: KernelFeatures = store_as("kernel_features", init=False)
    _fold_projection: Array = store_as("fold_projection", init=False)
    _platt_slope: float = store_as("platt_slope", init=False)

    def fit_ratio(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> None:
        """Fit one classifier of `source` against `target` per fold, and a Platt slope on the out-of-fold log-odds."""
        max_rows = min(MAX_ROWS, 10**7 // source.X.shape[1])
        source, target = source.subset(max_rows, rng), target.subset(max_rows, rng)
        Z, is_target = np.vstack([source[:], target[:]]), np.repeat([0, 1], [len(source), len(target)])
        # Both domains have the same total weight, so the odds equal the density ratio.
        weight = np.r_[source.share, target.share] * min(len(source), len(target))
        landmarks = draw_from_both_domains(source, target, 50, rng)
        self._kernel_features = KernelFeatures.fit(landmarks, estimate_median_gamma(landmarks))
        self._fold_projection, self.classifiers_ = rng.normal(size=Z.shape[1:]), []
        row_folds, features = self._hash_to_folds(Z), self._compute_features(Z)
        if min(len(set(row_folds[is_target == domain])) for domain in (0, 1)) < 2:
            return  # a training split would lack one of the domains, so the ratio is constant
        classifier = LogisticRegression(max_iter=1000, tol=1e-3) if self.classifier is None else self.classifier
        with limit_blas_threads():
            for is_train in (row_folds != fold for fold in range(N_FOLDS)):
                fold_classifier = clone_with_seeds(classifier, rng)
                self.classifiers_.append(
                    fit_in_place(fold_classifier, features[is_train], is_target[is_train], weight[is_train], rng)
                )
            log_odds = self._predict_log_odds(row_folds, features)
            calibrator = LogisticRegression().fit(log_odds[:, None], is_target, sample_weight=weight)
        self._platt_slope = max(float(calibrator.coef_[0, 0]), 0.0)

    def _hash_to_folds(self, Z: Array) -> Array:
        """Return a fold index per row of `Z`, hashed from a random projection, so that equal rows share a fold."""
        return (1000 * (Z * self._fold_projection).sum(axis=1) + 0.5).astype(np.int64) % N_FOLDS

    def _compute_features(self, Z: Array) -> Array:
        """Return the classifier's input: `Z` / √n_features and RBF features, or `Z` itself for a user's classifier."""
        return np.hstack([Z / np.sqrt(Z.shape[1]), self._kernel_features(Z)]) if self.classifier is None else Z

    def _predict_log_odds(self, row_folds: Array, features: Array) -> Array:
        """Return the uncalibrated target log-odds of each row of `features`, by the classifier of its `row_folds`."""
        probabilities = np.empty(len(row_folds))
        for fold in np.unique(row_folds):
            is_in_fold = row_folds == fold
            probabilities[is_in_fold] = self.classifiers_[fold].predict_proba(features[is_in_fold])[:, 1]
        return logit(np.clip(probabilities, 1e-4, 1 - 1e-4))

    def ratio(self, Z: Array) -> Array:
        """Return the calibrated out-of-fold odds of the standardised rows `Z`, or ones if no classifier was fitted."""
        if not self.classifiers_:
            return np.ones(len(Z))
        return np.exp(self._platt_slope * self._predict_log_odds(self._hash_to_folds(Z), self._compute_features(Z)))
