"""Importance weights from nearest neighbours."""

import numpy as np

from .._data.scaling import ScaledRows
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, map_blocks
from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ._importance import ImportanceWeightingRegressor

MAX_CELLS = 5000  # the maximum number of source rows used as Voronoi centres


@register_public("skda")
@with_parameters
class NeighborWeightingRegressor(ImportanceWeightingRegressor):
    """Fit ``estimator`` with each source row weighted by the number of target rows in its Voronoi cell.

    It has no bandwidth and no solver. Above 5,000 source rows, 5,000 are drawn as cell centres, and the source rows
    in a cell share one weight. The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The weights times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    estimator_ : regressor
        The fitted clone.

    References
    ----------
    Loog, "Nearest Neighbor-Based Importance Weighting", 2012.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> from skda import NeighborWeightingRegressor
    >>> model = NeighborWeightingRegressor(Ridge(), smoothing=0, min_effective_share=0)
    >>> model.fit([[0], [5], [9]], [0, 1, 2], X_target=[[4], [6], [8]]).source_weights_
    array([0., 2., 1.])
    """

    smoothing: float = make_parameter(
        require_float(0),
        """The pseudo-count added to each cell, in units of the mean count, so that a cell without target rows keeps
        a positive weight.""",
        default=0.1,
    )

    _cell_centres: Array = store_as("cell_centres", init=False)
    _cell_ratios: Array = store_as("cell_ratios", init=False)

    def _estimate_weights(self, source: ScaledRows, y: Array, target: ScaledRows, rng: np.random.Generator) -> Array:
        """Fit the cell ratios and return that of each `source` row, with no search if every row is a cell centre."""
        self.fit_ratio(source, target, rng)
        has_cell_per_row = len(source) == len(self._cell_ratios)
        return self._cell_ratios if has_cell_per_row else self._compute_ratios(source.X)

    def fit_ratio(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> None:
        """Draw Voronoi centres from `source`, and store `smoothing` + target mass / source mass for each cell."""
        centre_indices = draw_stratified_indices(len(source), MAX_CELLS, rng)
        centres, n_cells = source[centre_indices], len(centre_indices)
        self._cell_centres = np.vstack([centres.T, -(centres**2).sum(axis=1) / 2]).astype(np.float32)
        source_cells = centre_indices if n_cells == len(source) else source.map(self._find_nearest_centres)
        source_mass = np.bincount(source_cells, source.share, n_cells)
        target_mass = np.bincount(target.map(self._find_nearest_centres), target.share, n_cells)
        self._cell_ratios = self.smoothing + target_mass / np.maximum(source_mass, 1e-3 / n_cells)

    def _find_nearest_centres(self, Z: Array) -> Array:
        """Return the index of the nearest centre c to each row z of `Z`, found by maximising z·c - |c|²/2."""
        Z = np.column_stack([Z, np.ones(len(Z))]).astype(np.float32)
        return map_blocks(lambda block: (block @ self._cell_centres).argmax(axis=1), Z, self._cell_centres.shape[1])

    def ratio(self, Z: Array) -> Array:
        """Return the density ratio of the Voronoi cell that contains each standardised row of `Z`."""
        return self._cell_ratios[self._find_nearest_centres(Z)]
