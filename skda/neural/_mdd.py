"""Margin disparity discrepancy, for regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ._aligning import AligningEstimator, compute_mse_and_features
from ._engine.batches import Batch
from ._engine.loop import Loss
from ._engine.network_groups import BoundNetwork, Network, NetworkSpec


def mdd_loss(
    networks: Sequence[BoundNetwork], labelled: Batch, target: Batch, adversarial_weight: Any, margin: Any
) -> Any:
    """Return MSE + adversarial_weight · (mean_target |f' - f|² - margin · mean_source |f' - f|²).

    f is the output head, and an auxiliary head f' maximises the result. Both are linear, so `networks` is
    (task network, f' - f).
    """
    from ._engine.backend import tf

    task_network, head_difference = networks
    mse, features = compute_mse_and_features(task_network, labelled, target)
    disparity = tf.reduce_mean(tf.square(head_difference(features.activations)), axis=1)
    source_disparity, target_disparity = features.compute_domain_means(disparity, disparity)
    return mse + adversarial_weight * (target_disparity - margin * source_disparity)


@register_public("skda")
@with_parameters
class MDDRegressor(AligningEstimator):
    """MDD: a network on whose last hidden layer no two heads agree on the source and differ on the target.

    Target labels are optional, and are used for training if given.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    Zhang, Liu, Long and Jordan, "Bridging Theory and Algorithm for Domain Adaptation", 2019.

    Examples
    --------
    >>> from skda import MDDRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift(label_shift=0)
    >>> MDDRegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.8
    True
    """

    adversarial_weight: float = make_parameter(
        require_float(0), "λ: the weight of the disparity discrepancy.", default=0.01
    )
    margin: float = make_parameter(
        require_float(0), "The weight of the source disparity relative to the target disparity.", default=4.0
    )

    def _get_loss(self) -> tuple[Loss, dict[str, float]]:
        """Return `mdd_loss` and its keyword arguments."""
        return mdd_loss, {"adversarial_weight": self.adversarial_weight, "margin": self.margin}

    def _create_adversaries(self, task_network: Network, rng: np.random.Generator) -> list[NetworkSpec]:
        """Return the spec of the linear difference between the auxiliary head and the output head."""
        return [self._create_linear_adversary(task_network, len(self._label_scaler.columns), rng)]
