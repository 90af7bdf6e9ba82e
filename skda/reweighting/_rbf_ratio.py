"""The base class of KLIEP and uLSIF, which model the density ratio with RBFs centred on target rows."""

from dataclasses import field
from typing import Any

import numpy as np

from .._data.scaling import ScaledRows
from .._numerics.rbf import compute_squared_distances, estimate_median_gamma
from .._numerics.resampling import assign_folds
from .._utils.arrays import Array
from .._utils.parameters import NONE, POSITIVE, make_parameter, require_int, require_sequence_of, with_parameters
from .._utils.serialization import store_as
from ._importance import ImportanceWeightingRegressor

N_FOLDS = 3
MAX_TUNING_ROWS = 5000  # per domain, in the cross-validation of hyperparameters


def compute_rbf_basis(squared_distances: Array, gamma: float) -> Array:
    """Return a column of ones followed by exp(-gamma * `squared_distances`), of shape (n_rows, 1 + n_centres).

    The constant column represents a ratio without shift. Exponents are clipped below at -40.
    """
    exponents = np.empty((len(squared_distances), squared_distances.shape[1] + 1), squared_distances.dtype)
    exponents[:, 0] = 0
    np.multiply(squared_distances, -gamma, out=exponents[:, 1:])
    return np.exp(np.maximum(exponents, -40, out=exponents), out=exponents)


@with_parameters
class RBFRatioRegressor(ImportanceWeightingRegressor):
    """Base class for the density ratio w(x) = a_0 + Σ_l a_l exp(-gamma |x - c_l|²), with a ≥ 0 and target rows c_l."""

    gamma: Any = make_parameter(
        POSITIVE | require_sequence_of(POSITIVE) | NONE,
        """The coefficient of the RBF kernel on standardised features, or a sequence of candidates. None searches
        11 values, from 1/8 to 128 times the reciprocal of the median squared distance.""",
        default=None,
    )
    n_components: int = make_parameter(
        require_int(1), "The maximum number of target rows used as RBF centres.", default=200
    )

    gamma_: float = field(init=False)

    _centres: Array = store_as("centres", init=False)
    _coefficients: Array = store_as("coefficients", init=False)

    def _initialize_basis(self, source: ScaledRows, target: ScaledRows, rng: np.random.Generator) -> Array:
        """Draw the RBF centres from `target` into `_centres`, and return the candidate values of gamma."""
        self._centres = target.draw(self.n_components, rng)
        if self.gamma is not None:
            return np.atleast_1d(self.gamma).astype(float)
        return estimate_median_gamma(np.vstack([source.draw(100, rng), self._centres])) * 2.0 ** np.arange(-3, 8)

    def _compute_centre_distances(self, Z: Array) -> Array:
        """Return the squared distances from the standardised rows `Z` to the centres, of shape (n_rows, n_centres)."""
        return compute_squared_distances(Z, self._centres)

    def _assign_target_folds(self, squared_distances: Array) -> tuple[Array, Array]:
        """Return each target row's fold index, and a mask of usable basis columns of shape (N_FOLDS, 1 + n_centres).

        `squared_distances` are from the target rows to the centres. A fold cannot use a centre that is one of its
        own test rows.
        """
        row_folds = assign_folds(len(squared_distances), N_FOLDS)
        centre_folds = np.where(squared_distances.min(axis=0) < 1e-6, row_folds[squared_distances.argmin(axis=0)], -1)
        return row_folds, np.r_[-1, centre_folds] != np.arange(N_FOLDS)[:, None]

    def _compute_basis(self, Z: Array) -> Array:
        """Return the constant and RBF basis of the standardised rows `Z` at `gamma_`: shape (n_rows, 1 + n_centres)."""
        return compute_rbf_basis(self._compute_centre_distances(Z), self.gamma_)

    def ratio(self, Z: Array) -> Array:
        """Return the density ratio at the standardised rows `Z`: their RBF basis times the fitted coefficients."""
        return self._compute_basis(Z) @ self._coefficients
