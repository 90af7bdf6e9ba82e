"""The base class of the estimators that model the density ratio p_target(x) / p_source(x)."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._data.scaling import ScaledRows
from .._utils.arrays import Array, Table, map_blocks
from .._utils.parameters import with_parameters
from .._utils.public import register_public
from ._weighting import WeightingRegressor


@register_public("skda.reweighting")
@with_parameters
class ImportanceWeightingRegressor(WeightingRegressor):
    """Base class of the density-ratio estimators: a subclass implements `fit_ratio` and `ratio`.

    Both receive standardised numeric features, for any input type of ``X``. The default ``estimator`` is
    `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The ratio times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    estimator_ : regressor
        The clone fitted with those weights, and with weight 1 on each labelled target row.
    """

    @abstractmethod
    def fit_ratio(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> None:
        """Estimate the density ratio of ``target`` to ``source``, and store its parameters on ``self``.

        Parameters
        ----------
        source, target : ScaledRows
            The distinct rows of each domain. ``source[indices]`` returns standardised rows as a dense array,
            ``source[:]`` returns all rows, and ``source.share`` holds the row weights, which sum to 1.
        rng : numpy.random.Generator
            The only source of randomness to use.
        """

    @abstractmethod
    def ratio(self, Z: Array) -> Array:
        """Return the density ratio at the rows of ``Z``, up to a constant factor.

        Parameters
        ----------
        Z : ndarray of shape (n_rows, n_features)
            A block of standardised rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            Finite, non-negative ratios.
        """

    def _estimate_weights(self, source: ScaledRows, y: Array, target: ScaledRows, rng: np.random.Generator) -> Array:
        """Fit the density ratio of `target` to `source`, and return its value at each source row. `y` is unused."""
        self.fit_ratio(source, target, rng)
        return self._compute_ratios(source.X)

    def _compute_ratios(self, X: Table) -> Array:
        """Return `ratio` for the encoded, unscaled rows `X`. Raise ValueError if a ratio is negative or non-finite."""
        ratios = map_blocks(
            lambda block: self.ratio(self._feature_scaler(block)), X, elements_per_row=512, min_rows=256
        )
        if not (is_valid := np.isfinite(ratios) & (ratios >= 0)).all():
            raise ValueError(
                f"{type(self).__name__}.ratio returned negative or non-finite weights, such as {ratios[~is_valid][0]}; "
                "expected finite values >= 0. Check X for extreme values."
            )
        return ratios

    def predict_weights(self, X: Table) -> Array:
        """Return the importance weight of each row of ``X``, normalised to mean 1 on the source.

        Parameters
        ----------
        X : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            Rows of either domain.

        Returns
        -------
        ndarray of shape (n_rows,)
            Non-negative weights.
        """
        return self._predict_weights(self._check_rows(X))

    def _predict_weights(self, X: Any) -> Array:
        """Return the normalised ratios of the validated rows `X`, mixed with uniform weights as in `fit`."""
        if not self._weight_scale:
            return np.ones(X.shape[0])
        return self._uniform_fraction + self._weight_scale * self._compute_ratios(self._encoder(X))
