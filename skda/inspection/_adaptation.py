"""Compare an adapted model with the source model that it was adapted from."""

from typing import Any, Self

import numpy as np

from .._compose.wrappers import TargetArguments, unwrap_estimator
from .._data.tables import permute_column, take_rows
from .._data.validation import as_table, warn_if_index_reordered
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, Table, flatten_single_output
from .._utils.parameters import ParameterConstraint, make_rng
from .._utils.public import register_public
from ..ensemble._arguments import parse_labels
from ._axes import ensure_axes

MIN_PERMUTED_ROWS, MAX_PERMUTED_ROWS = 16, 500
MAX_PERMUTED_ELEMENTS = 10_000  # rows times columns, unless that leaves under MIN_PERMUTED_ROWS


@register_public("skda.inspection")
class AdaptationDisplay:
    """Predicted against actual target labels, before and after adapting. Create it with `from_estimator`.

    Parameters
    ----------
    y_true : ndarray of shape (n_labels,)
        The labels.
    y_source_only, y_adapted : ndarray of shape (n_labels,)
        Their out-of-sample predictions by the unadapted and by the adapted model.

    Attributes
    ----------
    ax_, figure_ : matplotlib objects
        The axes and the figure of the plot.
    scatters_ : list of matplotlib PathCollection
        The points of the unadapted and of the adapted model.

    Examples
    --------
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.inspection import AdaptationDisplay
    >>> X, y, X_target, y_target = make_shift(100, 20)
    >>> model = AutoTransferRegressor().fit(X, y, X_target=X_target, y_target=y_target)
    >>> AdaptationDisplay.from_estimator(model, X_target, y_target).y_adapted.shape
    (20,)
    """

    def __init__(self, y_true: Array, y_source_only: Array, y_adapted: Array) -> None:
        self.y_true, self.y_source_only, self.y_adapted = y_true, y_source_only, y_adapted

    @classmethod
    def from_estimator(cls, estimator: Any, X_target: Table, y_target: Any, *, output: int = 0, ax: Any = None) -> Self:
        """Predict the labelled rows with and without adaptation, and plot both.

        A row that ``estimator`` was adapted to gets its leave-one-out prediction, and any other its ordinary one.

        Parameters
        ----------
        estimator : fitted estimator
            An adapted `~skda.AutoTransferRegressor` or `~skda.ResidualTransferRegressor`, or a wrapper around one.
        X_target : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
            Target rows.
        y_target : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Their labels, with NaN where there is none.
        output : int, default=0
            The index of the output to plot.
        ax : matplotlib Axes, default=None
            The axes to plot on. None creates a figure.

        Returns
        -------
        AdaptationDisplay
            The display, already plotted.
        """
        chain = unwrap_estimator(estimator, "adapt")
        warn_if_index_reordered(X_target, y_target, "X_target", "y_target")
        model, target = chain.final_estimator, chain.transform_target(TargetArguments(X_target, y_target))
        X = model._check_rows(target.X, "X_target")
        ParameterConstraint(f"int below {model.n_outputs_}", range(model.n_outputs_).__contains__).check(
            "output", output
        )
        y = parse_labels(model._reorder_outputs(target.y, "y_target"), "y_target", X.shape[0], model.n_outputs_)
        if not len(rows := np.flatnonzero(~np.isnan(y[:, output]))):
            raise ValueError(f"y_target has no label for output {output}, so there is nothing to plot. Pass labels.")
        predictions = model._predict_before_and_after(take_rows(X, rows), y[rows])
        arrays = (np.where(np.isnan(y[rows]), predictions[0], y[rows]), *predictions)
        return cls(*(chain.inverse_transform_labels(values)[:, output] for values in arrays)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Plot both models' predictions on ``ax``, or on a new figure, and return ``self``."""
        self.ax_, self.scatters_ = ensure_axes(ax), []
        self.figure_ = self.ax_.figure
        for name, marker, predicted in ("source only", "x", self.y_source_only), ("adapted", "o", self.y_adapted):
            label = f"{name}: RMSE {np.sqrt(np.mean((predicted - self.y_true) ** 2)):.3g}"
            self.scatters_.append(self.ax_.scatter(self.y_true, predicted, marker=marker, alpha=0.7, label=label))
        self.ax_.axline((self.y_true[0],) * 2, slope=1, color="black", linestyle="--", linewidth=1)
        self.ax_.set(xlabel="Actual label", ylabel="Out-of-sample prediction")
        self.ax_.legend()
        return self


def correction_importance(estimator: Any, X_target: Table, *, random_state: Any = 0) -> Array:
    """Return how much the correction, the adapted minus the unadapted prediction, depends on each column.

    The importance of a column is the root mean square change in the correction when that column is permuted, over √2.
    If the correction is a sum of one function per column, that is the standard deviation of the column's function. A
    constant offset gives 0. Correlated columns may share an effect in any proportion.

    Parameters
    ----------
    estimator : fitted estimator
        An adapted `~skda.AutoTransferRegressor` or `~skda.ResidualTransferRegressor`, or a wrapper around one.
    X_target : {array-like, sparse matrix, DataFrame} of shape (n_rows, n_features)
        Target rows, labelled or not. Up to 500 are used, and fewer if there are over 20 columns.
    random_state : int, RandomState or None, default=0
        Seeds the choice of rows and the permutation.

    Returns
    -------
    ndarray of shape (n_features,) or (n_features, n_outputs)
        In label units, in the order of the columns of ``X_target``.

    Examples
    --------
    >>> from skda import AutoTransferRegressor
    >>> from skda.datasets import make_shift
    >>> from skda.inspection import correction_importance
    >>> X, y, _, _ = make_shift(200)
    >>> model = AutoTransferRegressor().fit(X[:150], y[:150]).adapt(X[150:], y[150:] + 2 * X[150:, 1])
    >>> int(correction_importance(model, X).argmax())
    1
    """
    chain, rng = unwrap_estimator(estimator, "adapt"), make_rng(random_state)
    model, X = chain.final_estimator, as_table(X_target, "X_target", numeric=False)
    if X.shape[0] < 2:
        raise ValueError(f"X_target has {X.shape[0]} row, and a permutation needs at least 2. Pass more target rows.")
    n_rows = int(np.clip(MAX_PERMUTED_ELEMENTS // X.shape[1], MIN_PERMUTED_ROWS, MAX_PERMUTED_ROWS))
    X = take_rows(X, rng.permutation(draw_stratified_indices(X.shape[0], n_rows, rng)))

    def compute_corrections(X: Table) -> Array:
        predictions = model._predict_before_and_after(model._check_rows(chain.transform_features(X), "X_target"))
        unadapted, adapted = map(chain.inverse_transform_labels, predictions)
        return adapted - unadapted

    corrections, order = compute_corrections(X), np.roll(np.arange(X.shape[0]), 1)
    changes = [compute_corrections(permute_column(X, column, order)) - corrections for column in range(X.shape[1])]
    return flatten_single_output(np.sqrt(np.mean(np.square(changes), axis=1) / 2))
