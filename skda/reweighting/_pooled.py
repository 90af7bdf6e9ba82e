"""The baseline that pools the labelled rows of both domains without importance weights."""

from typing import Any

import numpy as np

from .._compose.fitting import fit_weighted_clone
from .._data.domains import Domains
from .._utils.parameters import NONE, make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ..base._meta import MetaRegressor
from ..gaussian_process._neural_kernel import NeuralKernelRegressor


@register_public("skda")
@with_parameters
class PooledRegressor(MetaRegressor):
    """Fit one regressor on the source rows and the labelled target rows together.

    The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    estimator_ : regressor
        The fitted clone.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skda import PooledRegressor
    >>> X, y, X_target, y_target = [[0], [1]], [0, 0], [[0], [1]], [4, 4]
    >>> PooledRegressor(Ridge(), 0.75).fit(X, y, X_target=X_target, y_target=y_target).predict([[0]])
    array([3.])
    """

    target_weight: float | None = make_parameter(
        require_float(0, 1, "[]") | NONE,
        """The fraction of the total weight on the labelled target rows: 0 is source only, 1 is target only. None
        weights each of them like one source row.""",
        default=None,
        kw_only=False,
    )

    @property
    def _needs_target_labels(self) -> bool:  # type: ignore[override]
        """Whether `target_weight` is positive, so that `fit` requires target labels."""
        return bool(self.target_weight)

    def _make_default_estimator(self) -> Any:
        """Return the regressor to use when `estimator` is None."""
        return NeuralKernelRegressor()

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit `estimator_` on the labelled rows of `domains`, with `target_weight` on those of the target."""
        self.estimator_ = fit_weighted_clone(self._get_base_estimator(), domains.pool_labelled(self.target_weight), rng)
