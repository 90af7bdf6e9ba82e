"""Joint distribution optimal transport."""

from dataclasses import replace

import numpy as np

from .._compose.fitting import fit_weighted_clone, predict_2d
from .._data.domains import Domains, Sample
from .._data.scaling import Standardizer
from .._numerics.rbf import compute_squared_distances
from .._utils.arrays import Array
from .._utils.parameters import POSITIVE, make_parameter, require_float, require_int, with_parameters
from .._utils.public import register_public
from ._alignment import AligningRegressor
from ._transport import MAX_COUPLED_ROWS


def compute_transported_labels(cost: Array, source: Sample, target_weight: Array) -> Array:
    """Return, for each target row, the mean of ``source.y`` under the exact optimal transport coupling.

    `cost` has shape (n_source, n_target), and the marginals are ``source.weight`` and `target_weight`, normalised.
    """
    from ._pot import ot

    source_marginal, target_marginal = source.weight / source.weight.sum(), target_weight / target_weight.sum()
    return ot.emd(source_marginal, target_marginal, cost, numItermax=10**7).T @ source.y / target_marginal[:, None]


@register_public("skda")
@with_parameters
class JDOTRegressor(AligningRegressor):
    """JDOT: couple the source's rows and labels with the target's rows and predictions, and refit to the coupling.

    It minimises Σ P_ij (``alpha`` ‖x_i - x_j‖² + ‖y_i - f(x_j)‖²) alternately over the coupling P and ``estimator`` f.
    The first f is fitted on the labelled rows, and evaluated on target rows that are rescaled to the source's means
    and standard deviations. Up to 1,000 rows of each domain are coupled. It needs no target label, but trains on any
    that are given. The default ``estimator`` is `NeuralKernelRegressor`.

    Attributes
    ----------
    estimator_ : regressor
        The clone fitted on target rows.
    n_iter_ : int
        The number of couplings computed.

    References
    ----------
    Courty, Flamary, Habrard and Rakotomamonjy, "Joint Distribution Optimal Transportation for Domain Adaptation", 2017.

    Examples
    --------
    >>> from skda import JDOTRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, _, _ = make_shift(100)
    >>> new_instrument = 1.5 * X + 2
    >>> JDOTRegressor().fit(X, y, X_target=new_instrument).score(new_instrument, y) > 0.9
    True
    """

    alpha: float = make_parameter(
        POSITIVE, "The weight of the feature distance in the cost, for standardised features and labels.", default=1.0
    )
    max_iter: int = make_parameter(require_int(1), "The maximum number of couplings to compute.", default=3)
    tol: float = make_parameter(
        require_float(0),
        "Stop when the mean squared change of the transported labels is at most this fraction of the label variance.",
        default=0.01,
    )

    _max_features = 20_000
    _aligns_joint_distribution = True

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Fit ``estimator_`` on the labelled rows. If the domains need alignment, refit it on transported labels."""
        alignment_rng, rng = rng.spawn(2)
        moments = self._compute_moments_if_shifted(domains, alignment_rng) if domains.unlabelled.shape[0] else None
        labelled = replace(domains, source=moments[0].sample).pool_labelled() if moments else domains.pool_labelled()
        self.estimator_, self.n_iter_ = fit_weighted_clone(self._get_base_estimator(), labelled, rng), 1
        if not moments:
            return
        source_moments, target_moments = moments
        source = source_moments.draw_sample(MAX_COUPLED_ROWS, rng)
        target = target_moments.draw_sample(MAX_COUPLED_ROWS, rng)
        Z, Z_target = source_moments.feature_scaler(source.X), target_moments.feature_scaler(target.X)
        feature_cost = self.alpha * compute_squared_distances(Z, Z_target) / Z.shape[1]
        label_scaler = Standardizer.fit(source.y, source.weight)
        # The first model would extrapolate at the raw target rows, and later couplings would preserve its errors.
        X_query = source_moments.domain_scaler.inverse_transform(target_moments.domain_scaler(target.X))
        previous_labels = np.full((len(target), 1), np.inf)
        for iteration in range(1, self.max_iter + 1):
            predictions = label_scaler(predict_2d(self.estimator_, X_query))
            cost = feature_cost + compute_squared_distances(label_scaler(source.y), predictions) / predictions.shape[1]
            y, self.n_iter_ = compute_transported_labels(cost, source, target.weight), iteration
            if np.mean((label_scaler(y) - previous_labels) ** 2) <= self.tol:
                break
            self.estimator_ = fit_weighted_clone(self._get_base_estimator(), replace(target, y=y) + domains.target, rng)
            X_query, previous_labels = target.X, label_scaler(y)
