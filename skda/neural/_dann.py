"""DANN: hidden features from which a classifier cannot predict the domain."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ._aligning import AligningEstimator, compute_mse_and_features
from ._engine.batches import Batch
from ._engine.loop import Loss
from ._engine.network_groups import BoundNetwork, Network, NetworkSpec


def dann_loss(networks: Sequence[BoundNetwork], labelled: Batch, target: Batch, adversarial_weight: Any) -> Any:
    """Return the MSE minus `adversarial_weight` times the log loss of a linear domain classifier.

    `networks` is (task network, classifier). The classifier maximises the result.
    """
    from ._engine.backend import tf

    task_network, classifier = networks
    mse, features = compute_mse_and_features(task_network, labelled, target)
    logits = classifier(features.activations)[:, 0]
    log_losses = features.compute_domain_means(tf.nn.softplus(logits), tf.nn.softplus(-logits))
    return mse - adversarial_weight * sum(log_losses) / 2


@register_public("skda")
@with_parameters
class DANNRegressor(AligningEstimator):
    """Domain-adversarial network: the last hidden layer is trained to maximise a domain classifier's loss.

    Target labels are optional, and are used for training if given.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    Ganin et al., "Domain-Adversarial Training of Neural Networks", 2016.

    Examples
    --------
    >>> from skda import DANNRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, _ = make_shift()
    >>> DANNRegressor().fit(X, y, X_target=X_target).predict(X_target).shape
    (300,)
    """

    adversarial_weight: float = make_parameter(
        require_float(0), "λ: the weight of the domain classifier's reversed gradient.", default=0.003
    )

    def _get_loss(self) -> tuple[Loss, dict[str, float]]:
        """Return `dann_loss` and its keyword arguments."""
        return dann_loss, {"adversarial_weight": self.adversarial_weight}

    def _create_adversaries(self, task_network: Network, rng: np.random.Generator) -> list[NetworkSpec]:
        """Return the spec of the linear domain classifier."""
        return [self._create_linear_adversary(task_network, 1, rng)]
