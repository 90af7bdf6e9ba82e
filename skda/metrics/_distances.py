"""Distances between a source sample and a target sample."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

from .._compose.fitting import clone_with_seeds
from .._data.joint_scaling import scale_table_pair
from .._data.scaling import ScaledRows
from .._numerics.rbf import KernelFeatures, estimate_median_gamma, rbf_kernel
from .._utils.arrays import Table
from .._utils.parameters import NONE, POSITIVE, draw_seed, make_rng

MAX_EXACT_ROWS = 10_000
MAX_FEATURES = 5000


def mmd(
    X: Table, X_target: Table, *, sample_weight: Any = None, gamma: float | None = None, standardize: bool = True
) -> float:
    """Return the squared maximum mean discrepancy ‖mean_source k(x, ·) - mean_target k(x, ·)‖² for the RBF kernel.

    It is exact up to 10,000 rows in total. Above that, both means are projected on 1,000 landmark rows, which
    takes time linear in the number of rows and gives a lower bound.

    Parameters
    ----------
    X, X_target : {array-like, sparse matrix, DataFrame}
        The two samples.
    sample_weight : array-like of shape (n_source,), default=None
        Weights of the rows of ``X``, such as ``source_weights_``.
    gamma : float, default=None
        The coefficient of the RBF kernel. None uses the reciprocal of the median squared distance.
    standardize : bool, default=True
        Whether to standardise the features first, over both samples.

    Returns
    -------
    float
        MMD², 0 for equal samples. Two samples of one distribution, of m and u rows, give about (1/m + 1/u) / 2.

    Examples
    --------
    >>> from skda.metrics import mmd
    >>> round(mmd([[0.0]], [[1.0]], gamma=1, standardize=False), 4)  # 2 - 2/e
    1.2642
    """
    (POSITIVE | NONE).check("gamma", gamma)
    source, target = scale_table_pair(X, X_target, sample_weight, standardize)
    rng = np.random.default_rng(0)
    landmarks = np.vstack([source.draw(500, rng), target.draw(500, rng)])
    centre, gamma = landmarks.mean(axis=0), gamma or estimate_median_gamma(landmarks - landmarks.mean(axis=0))
    if len(source) + len(target) > MAX_EXACT_ROWS:
        kernel = KernelFeatures.fit(landmarks - centre, gamma)
        source_mean, target_mean = (
            rows.mean(lambda Z: kernel.compute_similarities(Z - centre), 1000) for rows in (source, target)
        )
        return float((((source_mean - target_mean) @ kernel.whitener) ** 2).sum())

    def average_kernel(left: ScaledRows, right: ScaledRows) -> float:
        """Return the weighted mean of k(a, b) over all pairs of a row a of `left` and a row b of `right`."""
        return float(left.mean(lambda A: right.mean(lambda B: rbf_kernel(B - centre, A - centre, gamma), len(A)), 1000))

    return max(
        average_kernel(source, source) + average_kernel(target, target) - 2 * average_kernel(source, target), 0.0
    )


def linear_discrepancy(X: Table, X_target: Table, *, sample_weight: Any = None, standardize: bool = True) -> float:
    """Return the spectral norm of mean_target xx' - mean_source xx'.

    It is the maximum difference between the samples in the mean square of a linear function of unit norm.
    It supports at most 5,000 features.

    Parameters
    ----------
    X, X_target : {array-like, sparse matrix, DataFrame}
        The two samples.
    sample_weight : array-like of shape (n_source,), default=None
        Weights of the rows of ``X``.
    standardize : bool, default=True
        Whether to standardise the features first, over both samples.

    Returns
    -------
    float
        The discrepancy, 0 for equal samples.

    Examples
    --------
    >>> from skda.metrics import linear_discrepancy
    >>> linear_discrepancy([[1.0]], [[3.0]], standardize=False)
    8.0
    """
    source, target = scale_table_pair(X, X_target, sample_weight, standardize)
    if (n_features := source.X.shape[1]) > MAX_FEATURES:
        raise ValueError(
            f"linear_discrepancy supports at most {MAX_FEATURES:,} features; X has {n_features:,} after encoding. "
            "Use mmd."
        )
    return float(abs(np.linalg.eigvalsh(target.second_moment() - source.second_moment())).max())


def domain_classifier_score(X: Table, X_target: Table, *, classifier: Any = None, random_state: Any = 0) -> float:
    """Return the 3-fold cross-validated ROC AUC of a classifier that separates ``X`` from ``X_target``.

    Parameters
    ----------
    X, X_target : {array-like, sparse matrix, DataFrame}
        The two samples. Up to 2,000 rows of each are used.
    classifier : classifier, default=None
        The domain classifier, trained on standardised features. None uses gradient-boosted trees.
    random_state : int, RandomState or None, default=0
        Seeds the subsampling, the folds and the classifier.

    Returns
    -------
    float
        About 0.5 when the samples have the same distribution, 1 when they do not overlap.

    Examples
    --------
    >>> from skda.datasets import make_shift
    >>> from skda.metrics import domain_classifier_score
    >>> X, _, X_target, _ = make_shift(feature_shift=3)
    >>> domain_classifier_score(X, X_target) > 0.95
    True
    """
    rng = make_rng(random_state)
    source, target = (rows.draw(2000, rng) for rows in scale_table_pair(X, X_target, None, True))
    if min(len(source), len(target)) < 3:
        name, n_rows = ("X", len(source)) if len(source) < 3 else ("X_target", len(target))
        raise ValueError(
            f"domain_classifier_score requires at least 3 rows in each of X and X_target; {name} has {n_rows}. "
            "Add rows, or use mmd."
        )
    if classifier is None:
        feature_fraction = min(1.0, 50 / source.shape[1])
        classifier = HistGradientBoostingClassifier(
            max_iter=30,
            max_depth=3,
            min_samples_leaf=3,
            l2_regularization=1.0,
            max_features=feature_fraction,
            max_bins=31,
            learning_rate=0.2,
        )
    is_target = np.repeat([0, 1], [len(source), len(target)])
    splitter = StratifiedKFold(3, shuffle=True, random_state=draw_seed(rng))
    scores = cross_val_score(
        clone_with_seeds(classifier, rng), np.vstack([source, target]), is_target, cv=splitter, scoring="roc_auc"
    )
    return float(scores.mean())
