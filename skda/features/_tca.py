"""Transfer component analysis."""

import numpy as np
from scipy import linalg

from .._numerics.rbf import estimate_median_gamma, rbf_kernel
from .._utils.arrays import Array
from .._utils.parameters import NONE, POSITIVE, make_parameter, require_int, with_parameters
from .._utils.public import register_public
from .._utils.serialization import store_as
from ._alignment import make_min_outside_share_parameter
from ._domain_moments import DomainMoments
from ._eigendecomposition import normalize_signs
from ._mapping import FeatureMapRegressor

MAX_TRAINING_ROWS = 5000  # per domain, for fitting the components


def compute_transfer_components(
    K_source: Array, K_target: Array, row_weights: list[Array], penalty: float, n_components: int
) -> Array:
    """Return at most `n_components` leading eigenvectors w of C w = λ (δδ' + penalty I) w, as columns.

    `K_source` and `K_target` hold each domain's kernel values, of shape (n_rows, n_landmarks), and `row_weights` each
    domain's weights, which sum to 1. δ is the difference of the domains' mean rows, and C is their pooled covariance.
    """
    mean_difference = row_weights[0] @ K_source - row_weights[1] @ K_target
    n_source, n_target = len(K_source), len(K_target)
    K_pooled = np.vstack([K_source, K_target])
    pooled_weight = np.concatenate([row_weights[0] * n_source, row_weights[1] * n_target]) / (n_source + n_target)
    K_pooled -= pooled_weight @ K_pooled
    K_pooled *= np.sqrt(pooled_weight)[:, None]
    eigenvalues, eigenvectors = linalg.eigh(
        K_pooled.T @ K_pooled, np.outer(mean_difference, mean_difference) + penalty * np.eye(len(mean_difference))
    )
    n_components = np.clip(np.sum(eigenvalues > 1e-12 * eigenvalues[-1]), 1, n_components)
    return normalize_signs(eigenvectors[:, ::-1][:, :n_components]) * np.sqrt(penalty)


@register_public("skda")
@with_parameters
class TCARegressor(FeatureMapRegressor):
    """Transfer component analysis: kernel features with high variance and low MMD, then ``estimator``.

    The components are combinations of the RBF kernel at landmark rows of both domains (Nyström's method), and
    are the paper's when every row is a landmark. It needs no target label. The default ``estimator`` is
    `NeuralKernelRegressor`.

    Attributes
    ----------
    components_ : ndarray of shape (n_landmarks, n_components)
        W, the weight of each landmark. Absent if nothing is aligned.
    gamma_ : float
        The kernel's ``gamma``.
    estimator_ : regressor
        The clone fitted on the mapped source rows and labelled target rows.

    References
    ----------
    Pan, Tsang, Kwok and Yang, "Domain Adaptation via Transfer Component Analysis", 2011.

    Examples
    --------
    >>> from skda import TCARegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, _ = make_shift(feature_shift=2)
    >>> TCARegressor(n_components=3).fit(X, y, X_target=X_target).estimator_.n_features_in_
    3
    """

    n_components: int = make_parameter(
        require_int(1), "The maximum number of features passed to ``estimator``.", default=30
    )
    alpha: float | None = make_parameter(
        POSITIVE | NONE,
        """μ: the penalty on W. Smaller values shrink the components in which the domains' means differ more.
        None is 0.001, or 1 for the default ``estimator``, which standardises them again.""",
        default=None,
    )
    gamma: float | None = make_parameter(
        POSITIVE | NONE,
        "The RBF kernel's coefficient, on standardised features. None is 0.1 / the median squared distance.",
        default=None,
    )
    n_landmarks: int = make_parameter(
        require_int(2), "The number of landmark rows, half from each domain.", default=300
    )
    # The default is higher than for the other feature maps, which discard no information.
    min_outside_share: float = make_min_outside_share_parameter(0.5)

    _landmarks: Array = store_as("landmarks", init=False)

    def _fit_maps(self, source: DomainMoments, target: DomainMoments, rng: np.random.Generator) -> None:
        """Draw the landmarks from `source` and `target`, then set ``gamma_`` and ``components_``."""
        self._landmarks = np.vstack(
            [moments.draw_scaled_rows(self.n_landmarks // 2, rng)[:] for moments in (source, target)]
        )
        self.gamma_ = self.gamma or estimate_median_gamma(self._landmarks) / 10
        domain_rows = [moments.draw_scaled_rows(MAX_TRAINING_ROWS, rng) for moments in (source, target)]
        K_source, K_target = (rows.map(self._compute_landmark_kernel, self.n_landmarks) for rows in domain_rows)
        alpha = self.alpha or (1.0 if self.estimator is None else 0.001)
        row_weights = [rows.share for rows in domain_rows]
        self.components_ = compute_transfer_components(K_source, K_target, row_weights, alpha, self.n_components)

    def _compute_landmark_kernel(self, Z: Array) -> Array:
        """Return the RBF kernel between the standardised rows `Z` and the landmarks, of shape (n_rows, n_landmarks)."""
        return rbf_kernel(Z, self._landmarks, self.gamma_)

    def _map_target(self, Z: Array) -> Array:
        """Return the transfer components of the standardised rows `Z`. Both domains use this map."""
        return self._compute_landmark_kernel(Z) @ self.components_

    _map_source = _map_target
