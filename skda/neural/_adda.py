"""ADDA: a target encoder whose features a discriminator cannot distinguish from those of the source encoder."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._data.domains import TARGET, Domains, Sample
from .._utils.parameters import make_parameter, require_float, with_parameters
from .._utils.public import register_public
from ._aligning import HiddenFeatures, create_critic
from ._engine.batches import Batch
from ._engine.network_groups import BoundNetwork, NetworkSpec
from ._estimator import NeuralEstimator, Schedule, compute_batch_mse

ADAPTATION_FRACTION = 1 / 3  # the adaptation phase gets this fraction of the epochs and of the learning rate


def adda_loss(
    networks: Sequence[BoundNetwork], labelled: Batch, target: Batch, adversarial_weight: Any, source_weight: Any
) -> Any:
    """Return the sum of the losses of the target network and the discriminator. Each has a gradient in its own only.

    `networks` is (target network, frozen source network, discriminator). The target network's loss is its MSE, with
    source rows weighted by `source_weight`, plus `adversarial_weight` times the log loss of classifying its target
    features as source. The discriminator's is the log loss of separating the two networks' features on their domains.
    """
    from ._engine.backend import tf

    target_network, source_network, discriminator = networks
    X, n_labelled = tf.concat([labelled.X, target.X], 0), labelled.X.shape[0]
    row_weights = tf.where(tf.equal(labelled.domain, TARGET), 1.0, source_weight)
    mse = compute_batch_mse(labelled, target_network(X)[:n_labelled], row_weights)
    source_network(X)  # sets source_network.hidden
    activations = tf.concat([source_network.hidden[:n_labelled], target_network.hidden[n_labelled:]], 0)
    features = HiddenFeatures.from_batches(activations, labelled, target)
    logits = discriminator(tf.stop_gradient(activations))[:, 0]
    discriminator_loss = sum(features.compute_domain_means(tf.nn.softplus(-logits), tf.nn.softplus(logits))) / 2
    target_logits = discriminator.call_frozen(target_network.hidden[n_labelled:])[:, 0]
    confusion_loss = tf.reduce_sum(features.target_weights * tf.nn.softplus(-target_logits))
    return mse + adversarial_weight * confusion_loss + discriminator_loss


@register_public("skda")
@with_parameters
class ADDARegressor(NeuralEstimator):
    """ADDA: a copy of the source network is trained adversarially, so that its target features match the source's.

    The source network is trained first, and is then frozen. Target labels are optional, and are used for training if
    given. The paper's method is ``source_weight=0``.

    Attributes
    ----------
    loss_curve_ : ndarray of shape (n_epochs,)
        The mean of the objective in each epoch, on standardised labels.
    n_iter_ : int
        The number of epochs run, in both phases together.

    References
    ----------
    Tzeng, Hoffman, Saenko and Darrell, "Adversarial Discriminative Domain Adaptation", 2017.

    Examples
    --------
    >>> from skda import ADDARegressor
    >>> from skda.datasets import make_shift
    >>> X, y, X_target, y_target = make_shift(label_shift=0)
    >>> ADDARegressor().fit(X, y, X_target=X_target).score(X_target, y_target) > 0.8
    True
    """

    adversarial_weight: float = make_parameter(
        require_float(0), "λ: the weight of the domain confusion loss.", default=0.003
    )
    source_weight: float = make_parameter(
        require_float(0),
        """The weight of the source rows in the copy's squared error. At 0 and without target labels, its last layer
        is not updated, and nothing prevents it from removing a real difference between the domains.""",
        default=1.0,
    )

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Train a network on the labelled rows, then adapt a copy with `adda_loss` if there are target rows."""
        training, validation = self._split_validation(self._prepare_training(domains), rng)
        labelled = training.pool_labelled()
        if not domains.has_target:
            return self._train_single_network(labelled, validation, rng)
        n_epochs, learning_rate = self._choose_schedule(labelled)
        adaptation = Schedule(max(int(ADAPTATION_FRACTION * n_epochs), 1), ADAPTATION_FRACTION * learning_rate)
        pretraining = Schedule(max(n_epochs - adaptation.n_epochs, 1), learning_rate)
        self._train_single_network(labelled, validation, rng, pretraining)
        network = self._networks[0]
        specs = [
            self._make_spec(network, weight_decay=self.weight_decay * min(self.source_weight, 1)),
            NetworkSpec(network, learning_rate_multiplier=0, shares_input=True),
            self._make_spec(create_critic(network, rng), learning_rate_multiplier=1 / ADAPTATION_FRACTION),
        ]
        samples = [labelled, Sample.from_arrays(domains.X_target).to_canonical()]
        loss_parameters = {"adversarial_weight": self.adversarial_weight, "source_weight": self.source_weight}
        self._train_networks(adda_loss, specs, samples, validation, rng, adaptation, **loss_parameters)
