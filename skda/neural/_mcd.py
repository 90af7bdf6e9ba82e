"""Maximum classifier discrepancy, for regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ._aligning import AligningEstimator, compute_mse_and_features
from ._engine.batches import Batch
from ._engine.loop import Loss
from ._engine.network_groups import BoundNetwork, Network, NetworkSpec


def mcd_loss(networks: Sequence[BoundNetwork], labelled: Batch, target: Batch, adversarial_weight: Any) -> Any:
    """Return E + adversarial_weight · D, for two heads with mean MSE E and discrepancy D = mean_target |f₁ - f₂|.

    The heads are linear, so they are f ± δ, and E = MSE(f) + mean δ². `networks` is (task network f, adversary δ).
    The hidden layers minimise the result, whereas δ minimises E - adversarial_weight · D.
    """
    from ._engine.backend import tf

    task_network, delta = networks
    mse, features = compute_mse_and_features(task_network, labelled, target)
    n_labelled, activations = labelled.X.shape[0], features.activations

    def compute_excess_mse(deltas: Any) -> Any:
        return tf.reduce_sum(labelled.weight * tf.reduce_mean(tf.square(deltas[:n_labelled]), axis=1))

    absolute_deltas = tf.reduce_mean(tf.abs(delta(activations)[n_labelled:]), axis=1)
    discrepancy = 2 * tf.reduce_sum(features.target_weights * absolute_deltas)
    # δ is trained by gradient ascent but must minimise mean δ², so its gradient enters through a negated zero term.
    hidden_layer_term = compute_excess_mse(delta.call_frozen(activations))
    delta_term = compute_excess_mse(delta(tf.stop_gradient(activations)))
    return mse + hidden_layer_term - (delta_term - tf.stop_gradient(delta_term)) + adversarial_weight * discrepancy


@register_public("skda")
@with_parameters
class MCDRegressor(AligningEstimator):
    """MCD: a network whose two heads maximise their discrepancy on the target, while its hidden layers minimise it.

    It predicts the mean of the heads. Target labels are optional, and are used for training if given.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    Saito, Watanabe, Ushiku and Harada, "Maximum Classifier Discrepancy for Unsupervised Domain Adaptation", 2018.

    Examples
    --------
    >>> from skda import MCDRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift(label_shift=0)
    >>> MCDRegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.8
    True
    """

    adversarial_weight: float = make_parameter(
        require_float(0), "λ: the weight of the discrepancy between the heads.", default=0.01
    )

    def _get_loss(self) -> tuple[Loss, dict[str, float]]:
        """Return `mcd_loss` and its keyword arguments."""
        return mcd_loss, {"adversarial_weight": self.adversarial_weight}

    def _create_adversaries(self, task_network: Network, rng: np.random.Generator) -> list[NetworkSpec]:
        """Return the spec of δ, which is half the difference between the two linear heads."""
        return [self._create_linear_adversary(task_network, len(self._label_scaler.columns), rng)]
