"""The base class of estimators that align the source and target distributions of the last hidden layer."""

from abc import abstractmethod
from typing import Any, NamedTuple

import numpy as np

from .._data.domains import TARGET, Domains, Sample
from .._utils.parameters import with_parameters
from ._engine.batches import Batch
from ._engine.dense import DenseNetwork
from ._engine.loop import Loss
from ._engine.network_groups import BoundNetwork, Network, NetworkSpec
from ._estimator import NeuralEstimator, compute_batch_mse

CRITIC_HIDDEN_UNITS = 32


class HiddenFeatures(NamedTuple):
    """The activations of the last hidden layer on a labelled batch followed by a target batch."""

    activations: Any  # (n_labelled + n_target, n_hidden_units)
    source_weights: Any  # (n_labelled,), summing to 1, and 0 for the labelled rows that are from the target
    target_weights: Any  # (n_target,), summing to 1

    @classmethod
    def from_batches(cls, activations: Any, labelled: Batch, target: Batch) -> HiddenFeatures:
        """Combine `activations` with the normalised row weights of the batches `labelled` and `target`."""
        from ._engine.backend import tf

        source_weights = labelled.weight * tf.cast(tf.not_equal(labelled.domain, TARGET), tf.float32)
        normalized = (weights / (tf.reduce_sum(weights) + 1e-12) for weights in (source_weights, target.weight))
        return cls(activations, *normalized)

    def split_by_domain(self) -> list[tuple[Any, Any]]:
        """Return (activations, row weights) for the source and for the target."""
        n_labelled = self.source_weights.shape[0]
        return [
            (self.activations[:n_labelled], self.source_weights),
            (self.activations[n_labelled:], self.target_weights),
        ]

    def compute_domain_means(self, source_values: Any, target_values: Any) -> tuple[Any, Any]:
        """Return the weighted means of `source_values` over the source rows and `target_values` over the target rows.

        Both arguments have one entry per row of `activations`.
        """
        from ._engine.backend import tf

        n_labelled = self.source_weights.shape[0]
        source_mean = tf.reduce_sum(self.source_weights * source_values[:n_labelled])
        return source_mean, tf.reduce_sum(self.target_weights * target_values[n_labelled:])


def compute_mse_and_features(task_network: BoundNetwork, labelled: Batch, target: Batch) -> tuple[Any, HiddenFeatures]:
    """Return the MSE of `task_network` on `labelled` and its hidden features on both batches, from one forward pass."""
    from ._engine.backend import tf

    predictions = task_network(tf.concat([labelled.X, target.X], 0))[: labelled.X.shape[0]]
    return compute_batch_mse(labelled, predictions), HiddenFeatures.from_batches(task_network.hidden, labelled, target)


def create_critic(task_network: Network, rng: np.random.Generator) -> DenseNetwork:
    """Return a new network with one hidden layer, from the last hidden layer of `task_network` to a scalar score."""
    n_inputs = task_network.n_hidden_units
    return DenseNetwork.create_glorot_uniform([n_inputs, CRITIC_HIDDEN_UNITS, 1], rng, input_width=n_inputs)


@with_parameters
class AligningEstimator(NeuralEstimator):
    """A network estimator whose subclass defines a loss of (networks, labelled batch, target batch)."""

    @abstractmethod
    def _get_loss(self) -> tuple[Loss, dict[str, float]]:
        """Return the loss function and its keyword arguments."""

    def _create_adversaries(self, task_network: Network, rng: np.random.Generator) -> list[NetworkSpec]:
        """Return the specs of the networks that the loss receives after `task_network`; none by default."""
        return []

    def _create_linear_adversary(self, task_network: Network, n_outputs: int, rng: np.random.Generator) -> NetworkSpec:
        """Return the spec of a new linear head on the last hidden layer of `task_network` that maximises the loss."""
        n_inputs = task_network.n_hidden_units
        return self._make_spec(
            DenseNetwork.create_glorot_uniform([n_inputs, n_outputs], rng, input_width=n_inputs), maximize=True
        )

    def _fit(self, domains: Domains, rng: np.random.Generator) -> None:
        """Train the task network and its adversaries on `_get_loss`, or on the squared error without target rows."""
        training, validation = self._split_validation(self._prepare_training(domains), rng)
        labelled = training.pool_labelled()
        if not domains.has_target:
            return self._train_single_network(labelled, validation, rng)
        task_network = self._create_network(labelled.y.shape[1], rng)
        loss, loss_parameters = self._get_loss()
        specs = [self._make_spec(task_network), *self._create_adversaries(task_network, rng)]
        samples = [labelled, Sample.from_arrays(domains.X_target).to_canonical()]
        self._train_networks(loss, specs, samples, validation, rng, None, **loss_parameters)
