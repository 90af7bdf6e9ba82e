"""Plot the distribution shift of each feature."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.stats import kstwobign

from .._data.columns import get_column, is_categorical, to_float_array, to_string_array
from .._data.joint_scaling import check_table_pair
from .._data.tables import get_column_names, stack_rows, take_rows
from .._data.validation import check_weights
from .._numerics.resampling import compute_effective_sample_size, draw_stratified_indices
from .._utils.arrays import Array, Table
from .._utils.parameters import require_int
from .._utils.public import register_public
from ._axes import ensure_axes

MAX_ROWS = 20_000  # per domain; the sampling error of a distance is then about 0.01


def _compute_column_distance(column: Any, signed_weights: Array) -> float:
    """Return the Kolmogorov-Smirnov distance between the domains in `column`, or total variation if it is categorical.

    `signed_weights` sum to 1 over the source rows and to -1 over the target rows. NaN sorts as the largest number.
    """
    categorical = is_categorical(column)
    codes = np.unique(to_string_array(column) if categorical else to_float_array(column), return_inverse=True)[1]
    mass_differences = np.bincount(codes, signed_weights)
    return float(abs(mass_differences).sum() / 2 if categorical else abs(mass_differences.cumsum()).max())


@register_public("skda.inspection")
class FeatureShiftDisplay:
    """A bar chart of the distance between the source and target distributions of each feature.

    The distance is the Kolmogorov-Smirnov statistic for numeric features and the total variation distance for
    categorical ones: 0 for equal distributions, 1 for disjoint ones. Create it with `from_data`.

    Parameters
    ----------
    shifts : ndarray of shape (n_features,)
        The distance of each feature.
    feature_names : sequence of str
        The name of each feature.
    chance : float, default=None
        The critical value: a numeric feature without shift exceeds it with probability 0.05. It is plotted as a
        dashed line.

    Attributes
    ----------
    ax_, figure_ : matplotlib objects
        The axes and the figure of the plot.
    bars_ : matplotlib BarContainer
        The bars, largest first.

    Examples
    --------
    >>> from skda.inspection import FeatureShiftDisplay
    >>> FeatureShiftDisplay.from_data([[0, 0], [1, 1]], [[0, 5], [1, 6]]).shifts
    array([0., 1.])
    """

    def __init__(self, shifts: Array, feature_names: Sequence[str], chance: float | None = None) -> None:
        self.shifts, self.feature_names, self.chance = shifts, feature_names, chance

    @classmethod
    def from_data(
        cls, X: Table, X_target: Table, *, sample_weight: Any = None, max_features: int = 20, ax: Any = None
    ) -> Self:
        """Compute and plot the distance between ``X`` and ``X_target`` in each feature.

        Parameters
        ----------
        X, X_target : {array-like, sparse matrix, DataFrame}
            The two samples. Up to 20,000 rows of each are used.
        sample_weight : array-like of shape (n_source,), default=None
            Weights of the rows of ``X``. Pass ``source_weights_`` to see the shift that remains after reweighting.
        max_features : int, default=20
            The number of features to plot, starting from the largest shift.
        ax : matplotlib Axes, default=None
            The axes to plot on. None creates a figure.

        Returns
        -------
        FeatureShiftDisplay
            The display, already plotted.
        """
        X, X_target = check_table_pair(X, X_target)
        weights, rng = check_weights(sample_weight, X.shape[0]), np.random.default_rng(0)
        nonzero_indices = np.flatnonzero(weights)
        source_indices = nonzero_indices[draw_stratified_indices(len(nonzero_indices), MAX_ROWS, rng)]
        target_indices = draw_stratified_indices(X_target.shape[0], MAX_ROWS, rng)
        X, X_target = take_rows(X, source_indices), take_rows(X_target, target_indices)
        weights, n_target = weights[source_indices], len(target_indices)
        stacked = stack_rows(X, X_target)
        signed_weights = np.r_[weights / weights.sum(), np.full(n_target, -1 / n_target)]
        column_indices = range(stacked.shape[1])
        if sparse.issparse(stacked):
            stacked, shifts = stacked.tocsc(), []
            for column in (stacked[:, [index]] for index in column_indices):
                # The implicit zeros form one entry, whose weight makes the signed weights sum to 0.
                entry_weights = np.r_[-signed_weights[column.indices].sum(), signed_weights[column.indices]]
                shifts.append(_compute_column_distance(np.r_[0, column.data], entry_weights))
        else:
            shifts = [_compute_column_distance(get_column(stacked, index), signed_weights) for index in column_indices]
        feature_names = [str(name) for name in get_column_names(X)] or [f"x{index}" for index in range(X.shape[1])]
        critical_value = kstwobign.isf(0.05) * np.sqrt(1 / compute_effective_sample_size(weights) + 1 / n_target)
        return cls(np.array(shifts), feature_names, critical_value).plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int = 20) -> Self:
        """Plot the ``max_features`` largest shifts on ``ax``, or on a new figure, and return ``self``."""
        require_int(1).check("max_features", max_features)
        self.ax_, order = ensure_axes(ax), np.argsort(-self.shifts, kind="stable")[:max_features]
        self.figure_, self.bars_ = self.ax_.figure, self.ax_.barh(range(len(order)), self.shifts[order])
        tick_labels = [self.feature_names[index] for index in order]
        self.ax_.set_yticks(range(len(order)), tick_labels, parse_math=False, usetex=False)
        self.ax_.set(
            xlim=(0, 1), ylim=(len(order) - 0.4, -0.6), xlabel="Shift from source to target (0 equal, 1 disjoint)"
        )
        if self.chance is not None:
            self.ax_.axvline(self.chance, color="black", linestyle="--", linewidth=1, label="5% significance threshold")
            self.ax_.legend(loc="lower right")
        return self
