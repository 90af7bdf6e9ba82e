"""Plot the distribution of the source weights."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._compose.wrappers import WrapperChain
from .._numerics.resampling import compute_effective_sample_size
from .._utils.arrays import Array
from .._utils.public import register_public
from ._axes import ensure_axes


@register_public("skda.inspection")
class SourceWeightsDisplay:
    """A histogram of the source weights, with their effective sample size. Create it with `from_estimator`.

    Parameters
    ----------
    weights : ndarray of shape (n_source,)
        The weight of each source row.

    Attributes
    ----------
    effective_sample_size : float
        (Σw)² / Σw².
    ax_, figure_ : matplotlib objects
        The axes and the figure of the plot.
    bars_ : matplotlib BarContainer
        The histogram.

    Examples
    --------
    >>> from skda.inspection import SourceWeightsDisplay
    >>> SourceWeightsDisplay([0, 0, 2, 2]).plot().effective_sample_size
    2.0
    """

    def __init__(self, weights: Array) -> None:
        self.weights = np.asarray(weights, float)
        self.effective_sample_size = compute_effective_sample_size(self.weights)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot a fitted reweighter's ``source_weights_``.

        Parameters
        ----------
        estimator : estimator
            A fitted reweighter, alone or inside a meta-estimator such as a Pipeline or a search.
        ax : matplotlib Axes, default=None
            The axes to plot on. None creates a figure.

        Returns
        -------
        SourceWeightsDisplay
            The display, already plotted.
        """
        estimator = WrapperChain.from_estimator(estimator).final_estimator
        check_is_fitted(estimator)
        if not hasattr(estimator, "source_weights_"):
            raise ValueError(
                f"estimator is a {type(estimator).__name__}, which has no source_weights_. "
                "Pass a fitted reweighting estimator, such as KMMRegressor."
            )
        return cls(estimator.source_weights_).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Plot the histogram of the weights on ``ax``, or on a new figure, and return ``self``."""
        self.ax_ = ensure_axes(ax)
        self.figure_ = self.ax_.figure
        _, _, self.bars_ = self.ax_.hist(self.weights, bins=40, range=(0, 1.02 * self.weights.max()))
        self.ax_.axvline(self.weights.mean(), color="black", linestyle="--", linewidth=1)
        title = f"Effective sample size: {self.effective_sample_size:,.0f} of {len(self.weights):,} rows"
        self.ax_.set(xlabel="Source weight (dashed: the mean)", ylabel="Rows", title=title)
        return self
