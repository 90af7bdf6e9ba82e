"""WDGRL: hidden features with a small Wasserstein distance between the domains."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ._aligning import AligningEstimator, compute_mse_and_features, create_critic
from ._engine.batches import Batch
from ._engine.loop import Loss
from ._engine.network_groups import BoundNetwork, Network, NetworkSpec

CRITIC_RATE_MULTIPLIER = 5  # replaces the paper's five critic steps per step of the task network


def wdgrl_loss(
    networks: Sequence[BoundNetwork], labelled: Batch, target: Batch, adversarial_weight: Any, gradient_penalty: Any
) -> Any:
    """Return MSE + adversarial_weight · (mean_source f - mean_target f - gradient_penalty · mean (|∇f| - 1)²).

    `networks` is (task network, critic f), and f maximises the result. ∇f is evaluated at points interpolated between
    the hidden features of pairs of source and target rows.
    """
    from ._engine.backend import tf

    task_network, critic = networks
    mse, features = compute_mse_and_features(task_network, labelled, target)
    scores = critic(features.activations)[:, 0]
    distance = tf.subtract(*features.compute_domain_means(scores, scores))
    (source_features, _), (target_features, _) = features.split_by_domain()
    fractions = np.linspace(0, 1, target_features.shape[0], dtype=np.float32)[:, None]
    interpolated = tf.stop_gradient(fractions * source_features[: len(fractions)] + (1 - fractions) * target_features)
    with tf.GradientTape() as tape:
        tape.watch(interpolated)
        interpolated_scores = critic(interpolated)
    gradient_norms = tf.sqrt(tf.reduce_sum(tf.square(tape.gradient(interpolated_scores, interpolated)), axis=1) + 1e-12)
    return mse + adversarial_weight * (distance - gradient_penalty * tf.reduce_mean(tf.square(gradient_norms - 1)))


@register_public("skda")
@with_parameters
class WDGRLRegressor(AligningEstimator):
    """WDGRL: a network whose last hidden layer has a small Wasserstein distance between the domains.

    A critic whose gradient norm is near 1 estimates the distance.
    Target labels are optional, and are used for training if given.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run.

    References
    ----------
    Shen, Qu, Zhang and Yu, "Wasserstein Distance Guided Representation Learning for Domain Adaptation", 2018.

    Examples
    --------
    >>> from skda import WDGRLRegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift(label_shift=0)
    >>> WDGRLRegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.8
    True
    """

    adversarial_weight: float = make_parameter(
        require_float(0), "λ: the weight of the Wasserstein distance.", default=0.003
    )
    gradient_penalty: float = make_parameter(
        require_float(0), "The weight of the penalty that keeps the critic's gradient norm near 1.", default=10.0
    )

    def _get_loss(self) -> tuple[Loss, dict[str, float]]:
        """Return `wdgrl_loss` and its keyword arguments."""
        return wdgrl_loss, {"adversarial_weight": self.adversarial_weight, "gradient_penalty": self.gradient_penalty}

    def _create_adversaries(self, task_network: Network, rng: np.random.Generator) -> list[NetworkSpec]:
        """Return the spec of the critic, which has no max-norm constraint and no weight decay."""
        critic = create_critic(task_network, rng)
        return [NetworkSpec(critic, maximize=True, learning_rate_multiplier=CRITIC_RATE_MULTIPLIER)]
