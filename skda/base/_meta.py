"""The base class of meta-estimators, which delegate to a user-supplied regressor."""

from abc import abstractmethod
from dataclasses import field
from typing import Any

from sklearn.utils import Tags, get_tags

from .._compose.fitting import predict_2d
from .._utils.arrays import Array, Table
from .._utils.parameters import NONE, REGRESSOR, make_parameter, with_parameters
from ._estimator import TransferRegressor


@with_parameters
class MetaRegressor(TransferRegressor):
    """A regressor that fits clones of ``estimator``. If the user supplies one, it receives X without conversion."""

    estimator: Any = make_parameter(
        REGRESSOR | NONE,
        """Any scikit-learn regressor or Pipeline; None selects the default named above. It is cloned. If it
        does not accept ``sample_weight``, it is fitted on a weighted resample.""",
        default=None,
        kw_only=False,
    )

    estimator_: Any = field(init=False)

    @property
    def _requires_numeric_input(self) -> bool:  # type: ignore[override]
        """Whether X is converted to finite floats, which only the default estimator requires."""
        return self.estimator is None

    @abstractmethod
    def _make_default_estimator(self) -> Any:
        """Return the unfitted regressor to use if `estimator` is None."""

    def _get_base_estimator(self) -> Any:
        """Return the parameter `estimator`, not cloned, or the default estimator if it is None."""
        return self._make_default_estimator() if self.estimator is None else self.estimator

    def _predict(self, X: Table) -> Array:
        """Return the predictions of ``estimator_`` for `X`, of shape (n_rows, n_outputs)."""
        return predict_2d(self.estimator_, X)

    def __sklearn_tags__(self) -> Tags:
        tags, base_tags = super().__sklearn_tags__(), get_tags(self._get_base_estimator()).input_tags
        if not self._requires_numeric_input:
            tags.input_tags.sparse, tags.input_tags.allow_nan = base_tags.sparse, base_tags.allow_nan
        return tags
