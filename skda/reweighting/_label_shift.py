"""Importance weights for label shift, a change in the distribution of y."""

import numpy as np

from .._data.scaling import ScaledRows, Standardizer
from .._numerics.rbf import KernelFeatures, estimate_median_gamma
from .._numerics.resampling import draw_stratified_indices
from .._utils.arrays import Array, make_block_slices
from .._utils.parameters import NONE, POSITIVE, make_parameter, require_float, require_int, with_parameters
from .._utils.public import register_public
from ._kmm import fit_target_mean_embedding, solve_mean_matching
from ._weighting import WeightingRegressor

N_LABEL_LANDMARKS = 50
EMBEDDING_PENALTY = 1e-3  # the ridge penalty of the conditional mean embedding


@register_public("skda")
@with_parameters
class LabelShiftRegressor(WeightingRegressor):
    """Fit ``estimator`` with weights p_target(y) / p_source(y), from kernel mean matching without target labels.

    It assumes that p(x | y) is the same in both domains and that p(y) differs. That suits labels that cause the
    features, such as a concentration and its spectrum. With μ(y) the source's mean of the kernel features of x
    given y, it minimises
    ‖mean_source w(y) μ(y) - mean_target features‖² + ``weight_penalty`` · mean((w - 1)²). The default ``estimator``
    is `NeuralKernelRegressor`.

    Attributes
    ----------
    source_weights_ : ndarray of shape (n_source,)
        The weights times ``sample_weight``, with mean 1.
    effective_sample_size_ : float
        (Σw)² / Σw² of those weights.
    n_iter_ : int
        The number of Newton iterations run.
    estimator_ : regressor
        The fitted clone.

    References
    ----------
    Zhang, Schölkopf, Muandet and Wang, "Domain Adaptation under Target and Conditional Shift", 2013.

    Examples
    --------
    >>> import numpy as np
    >>> from skda import LabelShiftRegressor
    >>> rng = np.random.default_rng(0)
    >>> y, y_target = rng.normal(0, 1, 500), rng.normal(0.8, 0.6, 500)
    >>> X, X_target = (labels[:, None] + rng.normal(size=(500, 2)) for labels in (y, y_target))
    >>> weights = LabelShiftRegressor().fit(X, y, X_target=X_target).source_weights_
    >>> bool(abs(np.average(y, weights=weights) - y_target.mean()) < 0.2)
    True
    """

    gamma: float | None = make_parameter(
        POSITIVE | NONE,
        """The coefficient of the RBF kernel on standardised features. None uses the reciprocal of the median
        squared distance.""",
        default=None,
    )
    weight_penalty: float | None = make_parameter(
        POSITIVE | NONE,
        "The L2 penalty that shrinks the weights towards 1. None uses 1/m + 1/u, for m source and u target rows.",
        default=None,
    )
    max_weight: float = make_parameter(
        require_float(1, brackets="()"), "The upper bound B on each weight.", default=10.0
    )
    n_components: int = make_parameter(require_int(1), "The rank of the kernel's Nyström approximation.", default=200)
    max_iter: int = make_parameter(require_int(1), "The maximum number of Newton iterations.", default=100)

    _weights_depend_on_labels = True

    def _estimate_weights(self, source: ScaledRows, y: Array, target: ScaledRows, rng: np.random.Generator) -> Array:
        """Return w(y) for each source label in `y`, such that the weighted mean of μ(y) matches that of `target`."""
        kernel, target_mean = fit_target_mean_embedding(source, target, self.n_components, self.gamma, rng)
        probabilities = source.share
        y = Standardizer.fit(y, probabilities)(y)
        label_landmarks = y[draw_stratified_indices(len(y), N_LABEL_LANDMARKS, rng)]
        label_kernel = KernelFeatures.fit(label_landmarks, estimate_median_gamma(label_landmarks) / 2)
        label_features = np.column_stack([label_kernel(y), np.ones(len(y))])
        # Ridge regression gives μ(y) = label_features @ embedding. Only the row space of embedding can be matched.
        cross_moment = np.sum(
            [
                (probabilities[block, None] * label_features[block]).T @ kernel.compute_similarities(source[block])
                for block in make_block_slices(len(y), sum(kernel.landmarks.shape), min_rows=256)
            ],
            axis=0,
        )
        ridge = np.diag([*[EMBEDDING_PENALTY] * (label_features.shape[1] - 1), 0])  # the intercept is not penalised
        gram = label_features.T @ (probabilities[:, None] * label_features)
        embedding = np.linalg.solve(gram + ridge, cross_moment @ kernel.whitener)
        row_space_basis, coordinates = np.linalg.qr(embedding.T)
        features = label_features @ coordinates.T
        penalty = self.weight_penalty or 1 / len(source) + 1 / len(target)
        coefficients, intercept, self.n_iter_ = solve_mean_matching(
            features, probabilities, target_mean @ row_space_basis, penalty, self.max_weight, self.max_iter
        )
        return np.clip(features @ coefficients + intercept, 0, self.max_weight)
