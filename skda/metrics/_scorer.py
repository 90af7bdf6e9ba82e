"""Importance-weighted cross-validation."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.metrics import get_scorer

from .._data.joint_scaling import check_table_pair
from .._data.validation import check_weights
from .._utils.arrays import Table
from .._utils.public import register_public
from ..reweighting._classifier import ClassifierWeightingRegressor


@register_public("skda.metrics")
class ImportanceWeightedScorer:
    """Score held-out source rows, each weighted by the estimated density ratio p_target(x) / p_source(x).

    Pass it as ``scoring`` when the target has no label. It estimates the target's score under covariate shift:
    p(x) differs between the domains, and p(y | x) does not.

    Parameters
    ----------
    X, X_target : {array-like, sparse matrix, DataFrame}
        Rows of each domain, in the form that the search receives.
    scoring : str or scorer, default="neg_mean_squared_error"
        A scorer that takes ``sample_weight``.
    reweighter : reweighter, default=None
        The estimator whose ``predict_weights`` gives the weights. None uses
        `~skda.ClassifierWeightingRegressor`.

    References
    ----------
    Sugiyama, Krauledat and Müller, "Covariate Shift Adaptation by Importance Weighted Cross
    Validation", 2007.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV
    >>> from skda.datasets import make_shift
    >>> from skda.metrics import ImportanceWeightedScorer
    >>> X, y, X_target, _ = make_shift()
    >>> scoring = ImportanceWeightedScorer(X, X_target)
    >>> GridSearchCV(Ridge(), {"alpha": [1, 1e4]}, scoring=scoring).fit(X, y).best_params_
    {'alpha': 1}
    """

    def __init__(
        self, X: Table, X_target: Table, *, scoring: Any = "neg_mean_squared_error", reweighter: Any = None
    ) -> None:
        X, X_target = check_table_pair(X, X_target)
        self.scorer = get_scorer(scoring)
        self.reweighter = clone(ClassifierWeightingRegressor() if reweighter is None else reweighter)
        self.reweighter.set_params(estimator=DummyRegressor()).fit(X, np.zeros(X.shape[0]), X_target=X_target)

    @property
    def unweighted(self) -> Any:
        """The scorer without the weights. A search uses it on held-out target rows, when those have labels."""
        return self.scorer

    def __call__(self, estimator: Any, X: Table, y: Any, sample_weight: Any = None) -> float:
        """Return the importance-weighted score of the fitted ``estimator`` on the source rows ``X`` and ``y``."""
        weights = self.reweighter.predict_weights(X)
        with config_context(enable_metadata_routing=False):
            return self.scorer(estimator, X, y, sample_weight=weights * check_weights(sample_weight, len(weights)))
