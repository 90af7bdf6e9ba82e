"""Subspace alignment."""

import numpy as np

from .._utils.arrays import Array
from .._utils.parameters import make_parameter, require_int, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ._domain_moments import DomainMoments
from ._eigendecomposition import compute_principal_axes
from ._mapping import FeatureMapRegressor


@register_public("skda")
@with_parameters
class SubspaceAlignmentRegressor(FeatureMapRegressor):
    """Project each domain on its principal components, map the source's to the target's, then fit ``estimator``.

    With P_s and P_t the leading components of the centred domains, a source row becomes x P_s P_s' P_t and a
    target row x P_t. It needs no target label. The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    alignment_ : ndarray of shape (n_components, n_components)
        P_s' P_t. Absent if nothing is aligned.
    estimator_ : regressor
        The clone fitted on the mapped source rows and labelled target rows.

    References
    ----------
    Fernando, Habrard, Sebban and Tuytelaars, "Unsupervised Visual Domain Adaptation Using Subspace Alignment", 2013.

    Examples
    --------
    >>> from skda import SubspaceAlignmentRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, _, _ = make_shift()
    >>> SubspaceAlignmentRegressor().fit(X, y, X_target=X + 2).score(X + 2, y) > 0.9
    True
    """

    n_components: int = make_parameter(
        require_int(1),
        "The dimension of the subspaces. It is capped at the rank of each domain's centred rows.",
        default=100,
    )

    _target_axes: Array = store_as("target_axes", init=False)
    _source_axes: Array = store_as("source_axes", init=False)
    _source_mean: Array = store_as("source_mean", init=False)
    _target_mean: Array = store_as("target_mean", init=False)

    def _fit_maps(self, source: DomainMoments, target: DomainMoments, rng: np.random.Generator) -> None:
        """Store each domain's mean, the target's principal axes P_t, and the aligned source axes P_s P_s' P_t."""
        source_axes = compute_principal_axes(source, self.n_components)
        self._target_axes = compute_principal_axes(target, self.n_components)
        self._source_mean, self._target_mean = source.mean, target.mean
        self.alignment_ = source_axes.T @ self._target_axes
        self._source_axes = source_axes @ self.alignment_

    def _map_source(self, Z: Array) -> Array:
        """Return the standardised source rows `Z`, centred and projected on the aligned source axes."""
        return Z @ self._source_axes - self._source_mean @ self._source_axes

    def _map_target(self, Z: Array) -> Array:
        """Return the standardised target rows `Z`, centred and projected on the target's principal axes."""
        return (Z - self._target_mean) @ self._target_axes
