"""Optimal transport of the source's rows onto the target's."""

import numpy as np
from scipy.special import softmax

from .._data.scaling import ScaledRows, Standardizer
from .._numerics.linalg import compute_cholesky, invert_factor
from .._numerics.rbf import compute_squared_distances
from .._utils.arrays import Array
from .._utils.parameters import NONE, POSITIVE, make_parameter, require_float, require_one_of, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ._domain_moments import DomainMoments
from ._eigendecomposition import compute_matrix_power
from ._mapping import FeatureMapRegressor

MAX_COUPLED_ROWS = 1000  # per domain, in a discrete transport problem
MIN_COLUMN_STD = 1e-12  # a jointly standardised column with a smaller standard deviation in a domain is constant there


def compute_monge_map(source_covariance: Array, target_covariance: Array) -> Array:
    """Return the symmetric matrix A such that x A maps N(0, `source_covariance`) to N(0, `target_covariance`).

    It is the optimal transport map for the squared Euclidean distance.
    """
    factor = compute_cholesky(source_covariance)  # any square root of the source's covariance gives the same map
    inverse_factor = invert_factor(factor)
    return inverse_factor.T @ compute_matrix_power(factor.T @ target_covariance @ factor, 0.5) @ inverse_factor


def compute_shrunk_monge_map(source_covariance: Array, target_covariance: Array, shrinkage: float) -> Array:
    """Return the matrix A of the map x A, which is `compute_monge_map` of the rescaled and shrunk covariances.

    Each column is divided by the geometric mean of its two standard deviations. The logarithms of the rescaled
    standard deviations, and the correlations, are multiplied by 1 - `shrinkage`. A acts on the original columns.
    """
    stds = np.sqrt([source_covariance.diagonal(), target_covariance.diagonal()])
    geometric_mean_std, shrunk_covariances = np.sqrt(stds.prod(axis=0)), []
    for covariance, std in zip((source_covariance, target_covariance), stds):
        correlation = (1 - shrinkage) * covariance / np.outer(std, std) + (shrinkage + 1e-9) * np.eye(len(std))
        relative_std = (std / geometric_mean_std) ** (1 - shrinkage)
        shrunk_covariances.append(correlation * np.outer(relative_std, relative_std))
    return compute_monge_map(*shrunk_covariances) * geometric_mean_std / geometric_mean_std[:, None]


@register_public("skda")
@with_parameters
class OptimalTransportRegressor(FeatureMapRegressor):
    """Transport the source rows to the target's distribution at minimum squared distance, then fit ``estimator``.

    ``method="linear"`` is the exact map between two Gaussians. ``method="entropic"`` couples up to 1,000 rows of
    each domain by Sinkhorn's algorithm, and maps any source row to the mean of the target rows that it is coupled
    with. Each feature's unit of distance is the geometric mean of its standard deviations in the two domains. It needs
    no target label. The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    estimator_ : regressor
        The clone fitted on the transported source rows and the labelled target rows, both standardised.

    References
    ----------
    Courty, Flamary, Tuia and Rakotomamonjy, "Optimal Transport for Domain Adaptation", 2017. Flamary, Lounici and
    Ferrari, "Concentration Bounds for Linear Monge Mapping Estimation and Optimal Transport Domain Adaptation", 2019.

    Examples
    --------
    >>> from skda import OptimalTransportRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, _, _ = make_shift()
    >>> new_instrument = 1.5 * X + 2
    >>> OptimalTransportRegressor().fit(X, y, X_target=new_instrument).score(new_instrument, y) > 0.9
    True
    """

    method: str = make_parameter(require_one_of("linear", "entropic"), "The transport map.", default="linear")
    shrinkage: float | None = make_parameter(
        require_float(0, 1, "[]") | NONE,
        """For the linear map, the shrinkage of the correlations towards 0 and of the ratios of standard deviations
        towards 1. With 1, only the mean is shifted. None is d / (d + n), for d features and n rows in the smaller
        domain.""",
        default=None,
    )
    epsilon: float = make_parameter(
        POSITIVE, "For the entropic map, the entropy's weight, relative to the mean cost of a pair.", default=0.02
    )

    _transport_matrix: Array | None = store_as("transport_matrix", init=False)  # None for the entropic map
    _source_mean: Array = store_as("source_mean", init=False)
    _target_mean: Array = store_as("target_mean", init=False)
    _source_scaler: Standardizer = store_as("source_scaler", init=False)
    _target_scaler: Standardizer = store_as("target_scaler", init=False)
    _target_support: Array = store_as("target_support", init=False)
    _dual_potential: Array = store_as("dual_potential", init=False)
    _temperature: float = store_as("temperature", init=False)

    def _fit_maps(self, source: DomainMoments, target: DomainMoments, rng: np.random.Generator) -> None:
        """Fit the transport map from `source` to `target` that ``method`` names."""
        self._transport_matrix = None
        if self.method == "linear":
            self._fit_linear_map(source, target)
        else:
            self._fit_entropic_map(
                source.draw_scaled_rows(MAX_COUPLED_ROWS, rng), target.draw_scaled_rows(MAX_COUPLED_ROWS, rng)
            )

    def _fit_linear_map(self, source: DomainMoments, target: DomainMoments) -> None:
        """Store the means of `source` and `target`, and the shrunk Monge map between their covariances."""
        self._source_mean, self._target_mean = source.mean, target.mean
        n_features, n_rows = len(self._source_mean), min(len(source), len(target))
        shrinkage = n_features / (n_features + n_rows) if self.shrinkage is None else self.shrinkage
        self._transport_matrix = np.eye(n_features)  # a column that is constant in either domain is only shifted
        varies_in_both = np.minimum(source.covariance.diagonal(), target.covariance.diagonal()) > MIN_COLUMN_STD**2
        if varies_in_both.any():
            block = np.ix_(varies_in_both, varies_in_both)
            self._transport_matrix[block] = compute_shrunk_monge_map(
                source.covariance[block], target.covariance[block], shrinkage
            )

    def _fit_entropic_map(self, source: ScaledRows, target: ScaledRows) -> None:
        """Couple `source` and `target` by Sinkhorn's algorithm, and store the target rows and their dual potential."""
        from ._pot import ot

        # Standardising each domain separately gives the same coupling as dividing each column by the geometric mean of
        # its two standard deviations, and keeps the costs small.
        self._source_scaler, self._target_scaler = (Standardizer.fit(rows[:], rows.weight) for rows in (source, target))
        self._target_support = self._target_scaler(target[:])
        cost = compute_squared_distances(self._source_scaler(source[:]), self._target_support)
        self._temperature = self.epsilon * (source.share @ cost @ target.share) + 1e-12
        # With the row and column minima subtracted, no row or column of exp(-cost / temperature) underflows to 0.
        cost -= cost.min(axis=1, keepdims=True)
        column_minima = cost.min(axis=0)
        _, solver_log = ot.sinkhorn(
            source.share, target.share, cost - column_minima, self._temperature, stopThr=1e-5, log=True, warn=False
        )
        self._dual_potential = np.log(solver_log["v"]) + column_minima / self._temperature

    def _map_source(self, Z: Array) -> Array:
        """Return the standardised source rows `Z` after the affine map, or their entropic barycentric projection."""
        if self._transport_matrix is not None:
            transported = Z @ self._transport_matrix
            transported += self._target_mean - self._source_mean @ self._transport_matrix
            return transported
        cost = compute_squared_distances(self._source_scaler(Z), self._target_support)
        return self._target_scaler.inverse_transform(
            softmax(self._dual_potential - cost / self._temperature, axis=1) @ self._target_support
        )

    def _map_target(self, Z: Array) -> Array:
        """Return the standardised target rows `Z` unchanged: only the source is transported."""
        return Z
